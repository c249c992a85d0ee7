"""Enrolling, revoking, doctoring and guarding a network of real processes."""

import os
import socket
import threading
import time
from contextlib import closing, suppress

import numpy as np
import pytest
import soundfile
import zmq

from hydrofix import load_site
from hydrofix.core import sockets, wire
from hydrofix.core.dialler import Dialler
from hydrofix.core.frames import RECORD, Flag
from hydrofix.core.keys import Keys
from support.audio import frames
from support.network import Feed, query, stored_frames
from support.processes import checks, refusal, results, run, wait_until
from support.sites import edited, extended


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "sea.wav"
    soundfile.write(path, np.random.default_rng(0).normal(0, 1e-3, 16_000 * 120), 16_000)
    return path


def node_is(node_id, state, words=""):
    def condition(health):
        node = health["nodes"][node_id]
        return node["state"] == state and words in (node["fault"] or "")

    return condition


def test_a_bundle_holds_one_secret_and_a_revoked_key_is_refused_at_once(
    site, start, feed, sound, tmp_path
):
    site = extended(site, '[[zone]]\nname = "private"\ncorners_m = [[0, 0], [1, 0], [0, 1]]')
    bundle, enroll = (
        tmp_path / "bundle",
        ("enroll", site.folder, "--id", "h3", "--server", "localhost"),
    )
    results(*enroll, "-o", bundle)
    files = {str(path.relative_to(bundle)): path for path in bundle.rglob("*") if path.is_file()}
    assert set(files) == {"site.toml", "ids", "keys/fusion.key", "keys/nodes/h3.key_secret"}
    assert [path.stat().st_mode & 0o77 for path in (bundle, files["keys/nodes/h3.key_secret"])] == [
        0,
        0,
    ]
    assert (load_site(bundle).network.host, load_site(bundle).zones) == ("localhost", [])
    assert "already exists" in refusal(*enroll, "-o", bundle)
    results(*enroll[:-1], "relay.example:7000", "-o", tmp_path / "relayed")
    relayed = load_site(tmp_path / "relayed").network
    assert (relayed.host, relayed.port) == ("relay.example", 7000)
    assert "on the fusion center" in refusal("revoke", bundle, "--id", "h1")

    fusion = start("fusion", site.folder)
    node = start("node", bundle, "--id", "h3", "--file", sound)
    feed.until("health", node_is("h3", "healthy"))
    secret = Keys(site).pair("h3")[1].decode()
    results("revoke", site.folder, "--id", "h3")
    counted = feed.until("health", node_is("h3", "failed", "revoked"))["nodes"]["h3"]["frames"]
    node.await_log("unknown or revoked")
    assert feed.until("health")["nodes"]["h3"]["frames"] == counted
    assert "The key of h3 is revoked" in fusion.log
    assert secret not in fusion.log + node.log
    assert checks("doctor", bundle, exit_code=1)["link of h3"]["verdict"] == "failed"

    results("init", site.folder)
    assert Keys(site).is_revoked("h3")
    results(*enroll, "-o", tmp_path / "second")
    start("node", tmp_path / "second", "--id", "h3", "--file", sound)
    feed.until("health", node_is("h3", "healthy"))


def test_a_killed_node_delivers_its_spool_and_a_healthy_one_writes_nothing(
    site, start, feed, sound
):
    command = ("node", site.folder, "--id", "h1", "--file", sound, "--record", site.folder / "flac")
    node, spool = start(*command), site.folder / "state/file/h1"
    wait_until(lambda: sum(path.stat().st_size for path in spool.glob("*")) > 50 * 39)
    node.process.kill()
    spooled = sum(path.stat().st_size for path in spool.glob("*")) // 39
    assert len(results("levels", site.folder / "flac")) > 25
    fusion = start("fusion", site.folder).await_log("Listening")
    start(*command[:-2])
    feed.until("health", lambda health: health["nodes"]["h1"]["gaps"] == 1)
    wait_until(lambda: not any(spool.iterdir()))

    database = site.folder / "hydrofix.sqlite"
    numbers = wait_until(lambda: (found := stored_frames(database, "h1"))[spooled + 10 :] and found)
    (hole,) = np.flatnonzero(np.diff(numbers) != 1) + 1
    sql = "SELECT records FROM features WHERE second = ? ORDER BY rowid"
    rows = [np.frombuffer(blob, RECORD) for (blob,) in query(database, sql, numbers[hole] // 25)]
    assert hole >= spooled
    assert any(row["flags"][numbers[hole] % 25] & Flag.GAP for row in rows)

    def a_second_passes_untouched():
        before = spool.stat().st_mtime_ns
        feed.until("health")
        feed.until("health")
        return not any(spool.iterdir()) and spool.stat().st_mtime_ns == before

    wait_until(a_second_passes_untouched)
    fusion.interrupt()


def test_a_flood_under_anothers_routing_id_neither_starves_nor_impersonates(
    site, start, feed, sound
):
    start("fusion", site.folder)
    start("node", site.folder, "--id", "h1", "--file", sound)
    feed.until("health", node_is("h1", "healthy"))
    stop = threading.Event()

    def flood():
        with sockets.new_socket(zmq.DEALER) as dealer:
            for option, value in Keys(site).credentials("h2").items():
                dealer.set(option, value)
            dealer.routing_id, dealer.sndtimeo = b"h1", 100
            sockets.connect(dealer, site.network.host, site.network.port)
            data = wire.encode(
                wire.Features(1, 0, 25 * int(time.time()), frames(0, 250, 170).records.tobytes())
            )
            while not stop.is_set():
                with suppress(zmq.Again):
                    dealer.send(data)

    (flooder := threading.Thread(target=flood)).start()
    try:
        feed.until("health", node_is("h2", "failed", "far too much"))
        before = feed.until("health")["nodes"]["h1"]
        after = feed.until(
            "health", lambda one: one["nodes"]["h1"]["frames"] > before["frames"] + 75
        )
    finally:
        stop.set()
        flooder.join()
    honest = after["nodes"]["h1"]
    assert (honest["state"], honest["loss"], honest["level_db"] < 130) == ("healthy", 0, True)


def test_an_oversized_message_ends_only_its_own_connection(site, start, feed):
    start("fusion", site.folder)
    with closing(Dialler(site, "h1")) as dialler:
        dialler.socket.send(bytes(2 * wire.MAX_MESSAGE_BYTES))

        def is_answered():
            dialler.offer(wire.Probe(1.0))
            return dialler.socket.poll(200)

        wait_until(is_answered)
    node = feed.until("health")["nodes"]["h1"]
    assert (node["malformed"], node["last_heard"]) == (0, None)


def test_a_feed_beyond_loopback_asks_for_the_token(site, start):
    site = edited(site, "[network]", '[network]\nfeed_host = "0.0.0.0"')
    start("fusion", site.folder).await_log("Listening")
    strangers = [
        sockets.subscribe("127.0.0.1", site.network.feed_port, b""),
        sockets.new_socket(zmq.SUB),
    ]
    strangers[1].plain_username, strangers[1].plain_password = b"hydrofix", b"0123456789abcdef"
    strangers[1].subscribe(b"")
    sockets.connect(strangers[1], "127.0.0.1", site.network.feed_port)
    with Feed(site) as feed, strangers[0], strangers[1]:
        feed.until("health")
        feed.until("health")
        assert not any(stranger.poll(0) for stranger in strangers)


def test_both_daemons_tell_systemd_that_they_are_up_and_alive(site, start, sound, tmp_path):
    for number, command in enumerate([("fusion",), ("node", "--id", "h1", "--file", sound)]):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            name = f"hydrofix-test-{os.getpid()}-{number}"
            manager.bind(f"\0{name}")
            manager.settimeout(30)
            start(
                command[0],
                site.folder,
                *command[1:],
                env=os.environ | {"NOTIFY_SOCKET": f"@{name}"},
            )
            assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]


def test_the_doctor_says_what_is_wrong_with_a_fusion_center(site, start):
    extended(site, "[storage]\nmax_gb = 2")
    (site.folder / "keys/nodes/h2.key_secret").chmod(0o644)
    (site.folder / "tracker.onnx").write_text("not a model")
    found = checks("doctor", site.folder, exit_code=1)
    assert "chmod 600" in found["keys"]["detail"]
    assert "hydrofix train" in found["model"]["detail"]
    assert "about 5 days" in found["store"]["detail"]
    assert "GB a month" in found["data"]["detail"]

    (site.folder / "keys/nodes/h2.key_secret").chmod(0o600)
    (site.folder / "tracker.onnx").unlink()
    start("fusion", site.folder).await_log("Listening")
    found = checks("doctor", site.folder, exit_code=None)
    assert [found[name]["verdict"] for name in ("keys", "model", "link")] == ["ok"] * 3
    assert "Check its power" in found["node h7"]["detail"]


def test_the_doctor_listens_to_a_card_and_devices_lists_it(site, start, pulse):
    assert "pulse" in [device["name"] for device in results("devices", env=pulse.env)]
    start("fusion", site.folder)
    doctor = ("doctor", site.folder, "--id", "h1", "--device", "pulse")
    assert (
        "digital silence" in checks(*doctor, env=pulse.env, exit_code=1)["levels of h1"]["detail"]
    )
    start("sim", site.folder, "--device", "pulse", "--seed", 1, env=pulse.env).await_log("Playing")
    found = checks(*doctor, env=pulse.env)
    for name in ("device", "mixer", "levels of h1", "keys", "link of h1", "clock of h1", "disk"):
        assert found[name]["verdict"] == "ok", found[name]
    assert run(*doctor[:-1], "Scarlett", env=pulse.env).returncode == 1

"""Nodes, a bridge and a fusion center as real processes on loopback."""

import shutil
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile

import hydrofix
from hydrofix.core import wire
from hydrofix.core.dialler import Dialler
from hydrofix.core.keys import Keys
from hydrofix.core.new_site import create_site
from hydrofix.core.times import format_time
from hydrofix.sim_bridge.processes import free_ports
from support.audio import audio_of, simulation
from support.network import query, stored_frames
from support.processes import results, wait_until
from support.sites import edited

TEN = ",".join(f"h{number}" for number in range(1, 11))


def tracking_with(nodes):
    return lambda fix: (fix["status"], fix["nodes"]) == ("tracking", nodes)


@pytest.fixture
def loud_vessel(tmp_path):
    path = tmp_path / "scenario.toml"
    path.write_text("rate_hz = 16000\n[[vessel]]\nlevel_db = 160\nroute_m = [[0, 90], [90, 0]]")
    return path


def test_the_same_recordings_give_the_same_fixes_live_and_offline(site, start, tmp_path):
    audio = tmp_path / "audio"
    results("sim", site.folder, "--render", audio, "--duration", 5, "--seed", 3)
    fusion = start("fusion", site.folder).await_log("Listening")
    watch = start("watch", site.folder)
    groups = ["h1", "h2,h3", "h10,h9,h8,h7,h6,h5,h4"]
    for node in [start("node", site.folder, "--id", ids, "--file", audio) for ids in groups]:
        assert node.process.wait(60) == 0
    for daemon in (watch, fusion):
        daemon.interrupt()

    offline = [fix.as_json() for fix in hydrofix.track(site, audio)]
    live = [fix for fix in watch.results if fix["nodes"]]
    assert [fix["status"] for fix in live] == ["tracking"] * 5
    assert [fix | {"time": ""} for fix in live] == [fix | {"time": ""} for fix in offline]
    database = site.folder / "hydrofix.sqlite"
    stored = query(database, "SELECT time_s, east_m FROM fixes WHERE status = 'tracking'")
    assert [(format_time(time_s), east_m) for time_s, east_m in stored] == [
        (fix["time"], fix["position_m"][0]) for fix in live
    ]
    assert {len(stored_frames(database, node_id)) for node_id in site.node_ids} == {125}
    assert results("track", site.folder, database) == live


def test_a_site_too_large_for_a_tracker_is_stored(start, tmp_path):
    nodes, ports = tmp_path / "nodes.csv", free_ports("port", "feed_port", "bridge_port")
    nodes.write_text("id,x,y,z\n" + "".join(f"n{n},{n % 9},{n // 9},-5\n" for n in range(70)))
    site = create_site(tmp_path / "large", "harbour", nodes, **ports)
    Keys(site).make_missing()
    soundfile.write(tmp_path / "sea.wav", np.random.default_rng(0).normal(0, 0.01, 8000), 8000)
    fusion = start("fusion", site.folder).await_log("split the site").await_log("Listening")
    source = "--file", tmp_path / "sea.wav", "--start", int(time.time())
    results("node", site.folder, "--id", "n69", *source)
    fusion.interrupt()
    assert len(stored_frames(site.folder / "hydrofix.sqlite", "n69")) == 25


def test_everything_may_start_in_any_order_die_and_return(site, start, feed, loud_vessel):
    steady = start("node", site.folder, "--id", "h2,h6", "--sim")
    rest = ("node", site.folder, "--id", "h1,h3,h4,h5,h7,h8,h9,h10", "--sim")
    others = start(*rest)
    start("sim", site.folder, "--scenario", loud_vessel).await_log("Playing to 10")
    fusion = start("fusion", site.folder)
    feed.until("fix", tracking_with(10))

    others.process.kill()
    assert feed.until("fix", lambda fix: fix["nodes"] == 2)["status"] == "too_few_nodes"
    feed.until("health", lambda health: "not heard" in (health["nodes"]["h1"]["fault"] or ""))
    start(*rest)
    feed.until("fix", tracking_with(10))

    fusion.process.kill()
    fusion.process.wait()
    killed_frame = 25 * time.time()
    start("fusion", site.folder).await_log("Listening")
    returned = format_time(time.time())
    feed.until("fix", lambda fix: fix["time"] > returned and tracking_with(10)(fix))

    def nothing_is_missing():
        frames = stored_frames(site.folder / "hydrofix.sqlite", "h2")
        return frames[-1] > killed_frame + 50 and frames == list(range(frames[0], frames[-1] + 1))

    wait_until(nothing_is_missing)
    steady.interrupt()
    assert "never stored" not in steady.log


def test_the_bridge_plays_faster_than_real_time(site, start, loud_vessel):
    fusion = start("fusion", site.folder, "--sim").await_log("Listening")
    start("node", site.folder, "--id", TEN, "--sim").await_log("h10 is connected")
    truths = results("sim", site.folder, "--scenario", loud_vessel, "--speed", 4, "--duration", 24)
    assert truths[-1]["time"] > format_time(time.time() + 5)
    sql = "SELECT time_s, east_m, north_m FROM fixes WHERE status = 'tracking'"
    database = site.folder / "simulation.sqlite"
    wait_until(lambda: format_time(query(database, sql)[-1][0]) == truths[-1]["time"])
    fusion.interrupt()
    assert len(query(database, sql)) >= 20
    _, *position_m = query(database, sql)[-1]
    assert position_m == pytest.approx(truths[-1]["position_m"][:2], abs=60)


@pytest.mark.parametrize("encrypt", ["true", "false"])
def test_malformed_messages_are_counted_and_the_rest_still_pass(site, start, feed, encrypt):
    site = edited(site, "[network]", f"[network]\nencrypt = {encrypt}")
    start("fusion", site.folder).await_log("Listening")
    with closing(Dialler(site, "h3")) as link:
        for parts in ([b""], [b"\xc1junk"], [b"two", b"parts"]):
            link.socket.send_multipart(parts)
        link.offer(wire.Status(time.time(), None, None, "testing"))
        health = feed.until("health", lambda health: health["nodes"]["h3"]["fault"] == "testing")
    assert [node["malformed"] for node in health["nodes"].values()] == [0, 0, 3] + [0] * 7


def test_a_node_with_an_unknown_key_is_refused_and_both_ends_say_so(site, start, feed, tmp_path):
    stranger = hydrofix.load_site(shutil.copytree(site.folder, tmp_path / "stranger"))
    for path in stranger.folder.glob("keys/nodes/h1.*"):
        path.unlink()
    Keys(stranger).make_missing()
    sound = np.tile(audio_of(simulation(site, duration_s=1))[:, 0], 30)
    soundfile.write(tmp_path / "sound.wav", sound, 16_000)
    fusion = start("fusion", site.folder).await_log("Listening")
    node = start("node", stranger.folder, "--id", "h1", "--file", tmp_path / "sound.wav")
    node.await_log("it refuses this node")
    assert "Refused a connection" in fusion.log
    assert feed.until("health")["nodes"]["h1"]["last_heard"] is None
    assert stored_frames(site.folder / "hydrofix.sqlite", "h1") == []

"""The bridge plays into a PulseAudio null sink, and nodes record from it through PortAudio."""

import math
import signal
import statistics
import subprocess
from pathlib import Path

from support.processes import HYDROFIX, refusal, results, run, wait_until

STILL_AT_M = (60, -70)


def test_a_vessel_is_tracked_through_a_sound_card_that_dies_and_returns(
    site, pulse, start, feed, tmp_path
):
    scenario = tmp_path / "scenario.toml"
    scenario.write_text(f"seed = 1\n[[vessel]]\nlevel_db = 160\nroute_m = [{list(STILL_AT_M)}]")
    play = ("sim", site.folder, "--scenario", scenario, "--device", "pulse")
    record = ("node", site.folder, "--device", "pulse", "--id")
    start("fusion", site.folder)
    nodes = [
        start(*record, "h1,h2,h3,h4,h5,h6,h7", env=pulse.env),
        start(*record, "h10,h8,h9", "--channels", "10,8,9", env=pulse.env),
    ]

    def faults_hold(words):
        return lambda health: all(words in (n["fault"] or "") for n in health["nodes"].values())

    def next_error_m():
        fix = feed.until("fix", lambda fix: (fix["status"], fix["nodes"]) == ("tracking", 10))
        return math.dist(fix["position_m"][:2], STILL_AT_M)

    feed.until("health", faults_hold("digital silence"))
    bridge = start(*play, env=pulse.env)
    assert statistics.median(next_error_m() for _ in range(5)) < 40

    pulse.kill()
    feed.until("health", faults_hold("the sound card has stopped"))
    assert wait_until(bridge.process.poll) == 2
    pulse.start()
    start(*play, env=pulse.env)
    assert statistics.median(next_error_m() for _ in range(3)) < 40
    for node in nodes:
        node.interrupt()


def test_capture_resumes_unaided_after_the_audio_server_freezes(site, pulse, start, feed):
    def fault(health):
        return health["nodes"]["h1"]["fault"] or ""

    def resumes():
        feed.until("health", lambda health: "digital silence" in fault(health), 60)

    start("fusion", site.folder)
    node = start("node", site.folder, "--id", "h1", "--device", "pulse", env=pulse.env)
    resumes()
    for lasts_until in ("card has stopped", "Starting afresh"):
        pulse.send_signal(signal.SIGSTOP)
        node.await_log(lasts_until)
        feed.until("health", lambda health: fault(health) and "silence" not in fault(health))
        pulse.send_signal(signal.SIGCONT)
        resumes()
    node.interrupt()


def test_a_missing_device_is_named_beside_those_found(harbour, pulse):
    message = refusal("node", harbour.folder, "--id", "h1", "--device", "Scarlett", env=pulse.env)
    assert "No input device matches 'Scarlett'" in message
    assert "'pulse'" in message


def test_a_card_is_found_by_name_in_any_order_and_a_doubtful_name_lists_them(harbour, pulse):
    cards, orders = ["port_hydrophone", "starboard_hydrophone"], []
    for order in (cards, cards[::-1]):
        listed = "".join(f"pcm.{card} {{ type pulse }}\n" for card in order)
        (Path(pulse.env["HOME"]) / ".asoundrc").write_text(listed)
        orders.append([d["name"] for d in results("devices", env=pulse.env) if d["name"] in cards])
        doctor = "doctor", harbour.folder, "--id", "h1", "--device", "starboard"
        with subprocess.Popen([*HYDROFIX, *doctor], stdout=subprocess.PIPE, env=pulse.env) as child:
            assert "'starboard_hydrophone' records" in child.stdout.readline().decode()
            child.kill()
    assert orders == [cards, cards[::-1]]
    done = run("node", harbour.folder, "--id", "h1", "--device", "hydrophone", env=pulse.env)
    assert (done.returncode, *(card in done.stderr for card in cards)) == (2, True, True)


def test_a_service_that_boots_without_its_card_tells_the_shore_and_then_finds_it(
    site, pulse, start, feed
):
    pulse.kill()
    start("fusion", site.folder)
    env = pulse.env | {"NOTIFY_SOCKET": "@hydrofix-test-nobody"}
    start("node", site.folder, "--id", "h1", "--device", "pulse", env=env)
    feed.until("health", lambda health: "No input device" in health["nodes"]["h1"]["fault"])
    pulse.start()
    feed.until("health", lambda health: "digital silence" in (health["nodes"]["h1"]["fault"] or ""))

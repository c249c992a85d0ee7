"""Walls, through real processes and through PortAudio."""

import base64
import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from PIL import Image

from hydrofix.cli import pings
from hydrofix.cli.demo_network import site_on_free_ports
from hydrofix.core.errors import UserError
from hydrofix.fusion_center import control
from support.audio import audio_of, simulation
from support.network import Feed, query
from support.processes import Daemons, refusal, results, run
from support.sites import edited, extended

TEN = ",".join(f"h{number}" for number in range(1, 11))
TRUE_M = [3, 6, 6.5, 7]


def ranges_m(result):
    return sorted(wall["range_m"] for wall in result["boundaries"])


def streaming(count):
    return lambda health: sum(n["frames"] > 5 for n in health["nodes"].values()) >= count


def test_a_ping_is_answered_published_and_stored_and_outlives_its_worker(tank, start):
    fusion = start("fusion", tank.folder).await_log("Listening")
    assert "there are 0" in refusal("ping", tank.folder)
    start("node", tank.folder, "--id", TEN.removesuffix(",h10"), "--sim")
    with Feed(tank) as feed:
        start("sim", tank.folder)
        feed.until("health", streaming(9))
        worker = fusion.child("worker")
        worker.kill()
        (result,) = results("ping", tank.folder)
        published = feed.until("boundaries")
    assert ranges_m(result) == pytest.approx(TRUE_M, abs=0.04)
    assert result["left_out"] == {"h10": "missing"}

    pngs = {name: base64.b64decode(text) for name, text in published.pop("images").items()}
    echoes = published.pop("echoes")
    assert published == result
    assert list(echoes) == TEN.split(",")[:9]
    for channel in echoes.values():
        is_loud = np.greater(channel["snr_db"], max(channel["snr_db"]) - 6)
        first_loud_m = channel["first_m"] + channel["step_m"] * is_loud.argmax()
        assert first_loud_m == pytest.approx(channel["direct_m"], abs=3 * channel["step_m"])
        assert np.abs(np.subtract.outer(channel["sage_m"], channel["walls_m"])).min() < 0.05
    assert [Image.open(io.BytesIO(png)).size for png in pngs.values()] == [(360, 101)] * 3
    worker = fusion.child("worker")
    fusion.interrupt()
    assert not worker.is_running()
    failed, stored = query(tank.folder / "hydrofix.sqlite", "SELECT result, network_png FROM pings")
    assert json.loads(failed[0])["type"] == "ping_failed"
    assert (json.loads(stored[0]), stored[1]) == (result, pngs["network"])


class TestAProjectorThatHasMoved:
    @pytest.fixture(scope="class")
    @staticmethod
    def network(tmp_path_factory):
        """A running tank that has pinged once, from away from its `emitter_m`."""
        folder = tmp_path_factory.mktemp("moved")
        tank = site_on_free_ports(folder / "tank", "tank")
        with Daemons(folder) as start, Feed(tank) as feed:
            fusion = start("fusion", tank.folder)
            start("node", tank.folder, "--id", TEN, "--sim")
            start("sim", tank.folder, "--seed", 0)
            feed.until("health", streaming(10))
            (first,) = results("ping", tank.folder, "--at", "2,0,-2")
            announced = feed.until("ping")
            yield SimpleNamespace(
                tank=tank, start=start, fusion=fusion, first=first, announced=announced
            )

    def test_a_ping_is_sounded_and_searched_from_where_it_is(self, network):
        assert network.announced["emitter_m"] == network.first["emitter_m"] == [2, 0, -2]
        assert ranges_m(network.first) == pytest.approx(TRUE_M, abs=0.04)
        assert "is no position" in refusal("ping", network.tank.folder, "--at", "2,0")

    def test_the_map_goes_on_counting_pings_after_a_restart(self, network):
        tank, first = network.tank, network.first
        network.fusion.interrupt()
        with Feed(tank) as feed:
            network.start("fusion", tank.folder)
            feed.until("health", streaming(10))
        (second,) = results("ping", tank.folder)
        assert second["emitter_m"] == list(tank.required_emitter_m)
        assert second["map_basis"] == first["map_basis"]
        assert [wall["pings"] for wall in first["map"] + second["map"]] == [1] * 4 + [2] * 4
        mapped_m = sorted(wall["range_m"] for wall in second["map"])
        assert mapped_m == pytest.approx(TRUE_M, abs=0.04)


def test_a_ping_under_way_from_elsewhere_does_not_pass_for_the_one_asked_for(tank, monkeypatch):
    under_way = {"type": "boundaries", "boundaries": [], "emitter_m": [3.5, 0.5, -2.0]}
    monkeypatch.setattr(control, "ping", lambda *_: under_way)
    with pytest.raises(UserError, match=r"taken to be at 3\.5,0\.5,-2\. Ping again"):
        pings.ping(tank.folder, at="2,0,-2")


def test_fixes_flow_while_the_search_for_walls_is_frozen(site, start, feed):
    walled = edited(site, "[sea]", "[sea]\nwalls = [{ theta_deg = 90, range_m = 260 }]")
    file = extended(
        walled, "[ping]\nemitter_m = [20, 30, -5]\nmax_range_m = 300\nlevel_db = 185"
    ).file
    fusion = start("fusion", file).await_log("Listening")
    start("node", file, "--id", TEN, "--sim")
    start("sim", file, "--seed", 2)
    feed.until("health", streaming(10))
    worker = fusion.child("worker")
    worker.suspend()
    try:
        ping = start("ping", file)
        feed.until("ping")
        assert [feed.until("fix")["status"] for _ in range(6)] == ["tracking"] * 6
    finally:
        worker.resume()
    assert ping.process.wait(30) == 0
    assert ranges_m(ping.results[0]) == pytest.approx([260], abs=0.5)


@pytest.mark.parametrize("projector", ["pulse", "default"], ids=["same card", "another card"])
def test_a_node_pings_through_portaudio(tank, pulse, start, projector):
    water = [sys.executable, "-P", Path(__file__).parents[1] / "support/water.py", tank.folder]
    env = pulse.env | {"PULSE_SOURCE": "projector.monitor"}
    with subprocess.Popen(water, stdin=subprocess.PIPE, env=env), Feed(tank) as feed:
        start("fusion", tank.folder)
        card = ("--device", "pulse", "--projector", projector)
        node = start(
            "node", tank.folder, "--id", TEN, *card, env=pulse.env | {"PULSE_SINK": "projector"}
        )
        feed.until("health", lambda health: not any(n["fault"] for n in health["nodes"].values()))
        # On a busy machine, PulseAudio may tear or drop a ping.
        printed = (run("ping", tank.folder).stdout for _ in range(5))
        found_m = (ranges_m(json.loads(text)) for text in printed if text)
        assert pytest.approx(TRUE_M, abs=0.02) in found_m
        node.interrupt()


def test_a_ping_above_the_cards_nyquist_frequency_is_refused(tank, pulse):
    card = ("--device", "pulse", "--projector", "pulse", "--rate", 32_000)
    assert "above 16000 Hz" in refusal("node", tank.folder, "--id", "h1", *card, env=pulse.env)


def test_ping_fails_with_no_fusion_center_or_no_ping_table(tank, site):
    assert "does not answer" in refusal("ping", tank.folder)
    assert "no [ping] table" in refusal("ping", site.folder)


def test_the_tank_demo_shows_its_walls_beside_the_truth():
    result = results("demo", "--preset", "tank", "--duration", 4)[-1]
    assert len(result["boundaries"]) == 4
    assert max(abs(wall["error_m"]) for wall in result["boundaries"]) < 0.04


def test_boundaries_reads_a_file_per_node_or_per_ping_and_draws(tank, tmp_path):
    results("sim", tank.folder, "--render", tmp_path / "nodes", "--duration", 1, "--seed", 0)
    next(tmp_path.glob("nodes/h4_*")).unlink()
    (result,) = results("boundaries", tank.folder, tmp_path / "nodes")
    assert ranges_m(result) == pytest.approx(TRUE_M, abs=0.04)
    assert result["left_out"] == {"h4": "missing"}

    paths = [tmp_path / "open.wav", tmp_path / "walled.wav"]
    for path, sea in zip(paths, [{"walls": []}, {}], strict=True):
        simulated = simulation(tank, rate_hz=96_000, duration_s=0.2, sea=sea)
        simulated.ping(0.05)
        soundfile.write(path, audio_of(simulated), 96_000, "PCM_24")
    found = results("boundaries", tank.folder, *paths, "--plot", tmp_path / "walls.png")
    assert [(one["file"], len(one["boundaries"])) for one in found] == [
        (str(paths[0]), 0),
        (str(paths[1]), 4),
    ]
    pictures = [Image.open(tmp_path / name).tobytes() for name in ("walls.png", "walls-2.png")]
    assert pictures[0] != pictures[1]


def test_train_boundaries_makes_a_model_that_a_site_can_name(tank, tmp_path):
    results("train-boundaries", tank.folder / "own.onnx", "--updates", 3)
    edited(tank, "[ping]", '[ping]\nmodel = "own.onnx"')
    results("sim", tank.folder, "--render", tmp_path / "audio", "--duration", 1)
    (result,) = results("boundaries", tank.folder, tmp_path / "audio")
    assert ranges_m(result) == pytest.approx(TRUE_M, abs=0.04)

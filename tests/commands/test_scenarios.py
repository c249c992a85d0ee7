"""Scenarios as tests: the quick shipped ones, and the rig's own failures, reports and hardware."""

import time
from xml.etree.ElementTree import parse

import pytest

from hydrofix.sim_bridge.scenario import SHIPPED, load_scenario
from support.network import stored_frames
from support.processes import checks, refusal, results, run, wait_until
from support.sites import HOSTILE

MOORED = "seed = 1\n[[vessel]]\nlevel_db = 160\nroute_m = [[60, -70]]\n"
ALL_TEN = '[[expect]]\nkind = "status"\nleast_nodes = 10\nstart_s = 1\n'
NEAR = '[[expect]]\nkind = "error"\nmedian_m = 30\n'


def scenario(tmp_path, text):
    (path := tmp_path / "trial.toml").write_text(text)
    return path


@pytest.mark.parametrize("name", ["failing-nodes", "wrong-clocks", "outages", "tank-walls"])
def test_a_quick_shipped_scenario_holds(site, tank, name):
    folder = (tank if name == "tank-walls" else site).folder
    found = checks("sim", folder, "--scenario", name)
    suite = parse(folder / "reports" / name / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == (str(len(found)), "0")
    assert len(found) == len(load_scenario(SHIPPED / f"{name}.toml").expectations)
    assert not (folder / "hydrofix.sqlite").exists()
    if name == "outages":
        assert "The tracker goes on" in (folder / "reports/outages/logs/fusion.log").read_text()


def test_recordings_are_replayed_and_each_miss_is_reported(site, tmp_path):
    results(
        "sim",
        site.folder,
        "--render",
        tmp_path / "audio",
        "--duration",
        4,
        "--rate",
        16_000,
        "--seed",
        2,
    )
    misses = [
        'kind = "status"\nstatus = "no_target"',
        'kind = "error"\nmedian_m = 0.001',
        'kind = "recovery"\nwithin_s = 9\nleast_nodes = 11',
        'kind = "health"\nnodes = ["h1"]\nstate = "failed"\nwithin_s = 3',
        'kind = "alerts"\nalert = "vessel_lost"',
        'kind = "walls"\nwithin_m = 1',
        f'kind = "stored"\nnodes = ["h3"]\nname = """{HOSTILE} """',
    ]
    for path in (tmp_path / "audio").glob("h3_*"):
        path.unlink()
    text = 'replay = "audio"\ntruth = "audio/truth.csv"\n' + NEAR
    path = scenario(tmp_path, text + "".join(f"[[expect]]\n{miss}\n" for miss in misses))
    found = checks(
        "sim", site.folder, "--scenario", path, "--report", tmp_path / "out", exit_code=1
    )
    assert [check["verdict"] for check in found.values()][-6:] == ["failed"] * 6
    cases = parse(tmp_path / "out/junit.xml").findall("testsuite/testcase")
    assert [case.find("failure") is None for case in cases] == [True] + [False] * 7
    assert cases[-1].get("name").strip() == HOSTILE
    page = (tmp_path / "out/report.html").read_text()
    assert (page.count("<img"), "7 of 8 checks failed" in page) == (2, True)


@pytest.mark.parametrize("options", [("--real", "h4", "--wait", 0.5), ("--device", "Scarlett")])
def test_missing_hardware_has_its_own_exit_code(site, options):
    done = run("sim", site.folder, "--scenario", "empty-sea", *options)
    assert (done.returncode, done.stdout) == (3, "")
    error = parse(site.folder / "reports/empty-sea/junit.xml").find("testsuite/testcase/error")
    assert error.get("message") in done.stderr


def test_a_real_node_joins_over_the_network_and_meets_its_own_fault(site, start, tmp_path):
    start("node", site.folder, "--id", "h4", "--sim")
    cut = '[[fault]]\nkind = "partition"\nnodes = ["h4"]\nstart_s = 2\nend_s = 6\n'
    health = '[[expect]]\nkind = "health"\nstart_s = 4.6\nend_s = 5.9\n'
    health += 'nodes = ["{}"]\nstate = "{}"\nname = "{}"\n'
    held = health.format("h4", "failed", "cut") + health.format("h5", "healthy", "spared")
    text = f'duration_s = 7\nrate_hz = 16000\n{MOORED}{cut}{held}[[expect]]\nkind = "stored"'
    assert (
        len(checks("sim", site.folder, "--scenario", scenario(tmp_path, text), "--real", "h4")) == 3
    )


def test_a_cards_swapped_channels_and_gain_are_measured_and_undone(site, start, pulse, tmp_path):
    # These nodes take their card for 12 dB less sensitive than the rig's site does.
    began_s, board = time.time(), site.folder / "board.toml"
    board.write_text(site.file.read_text().replace("gain_db = 6", "gain_db = -6"))
    start(
        "node",
        board,
        "--id",
        "h5,h6,h9,h10",
        "--channels",
        "3,2,1,10",
        "--device",
        "pulse",
        env=pulse.env,
    )
    wait_until(
        lambda: sum(p.stat().st_size for p in site.folder.glob("state/*/h5/*.spool1")) > 2000
    )
    path = scenario(tmp_path, f"duration_s = 5\n{MOORED}{ALL_TEN}{NEAR}")
    options = "--device", "pulse", "--real", "h5,h6,h9,h10"
    found = checks("sim", site.folder, "--scenario", path, *options, env=pulse.env)
    for node_id, channel in [("h5", 3), ("h6", 2), ("h9", 1), ("h10", 10)]:
        kept = stored_frames(site.folder / "hydrofix.sqlite", node_id)
        assert began_s < kept[0] / 25 < kept[-1] / 25 < time.time() - 10  # none of what was played
        detail = found[f"wiring of {node_id}"]["detail"]
        assert (f"Channel {channel} " in detail, "-12.0 dB" in detail) == (True, True), detail


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[fault]]\nkind = "unplug"', "needs duration_s"),
        ('duration_s = 9\n[[fault]]\nkind = "gain"', "takes gain_db"),
        ('duration_s = 9\n[[fault]]\nkind = "death"\nnodes = ["h11"]', "no node 'h11'"),
        ('duration_s = 9\n[[expect]]\nkind = "status"\nstart_s = 20', "after the scenario's end"),
        (
            'duration_s = 9\n[[expect]]\nkind = "error"',
            "expect 1, error, median_m: a value is missing",
        ),
    ],
)
def test_a_scenario_that_cannot_be_run_is_refused(harbour, tmp_path, text, words):
    assert words in refusal("sim", harbour.folder, "--scenario", scenario(tmp_path, text))

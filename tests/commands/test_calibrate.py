import json

import numpy as np
import pytest

from hydrofix import load_site
from support.audio import START_S, direct_levels, simulation
from support.processes import refusal, results, run
from support.sites import edited
from support.surveys import route_m, write_gpx, write_table

ERRORS_DB = {"h1": 9, "h2": -8, "h4": 5, "h5": -10, "h7": 7, "h9": -6}
BOAT = {"level_db": 160, "speed_mps": 4}


def test_one_pass_turns_unreliable_into_tracking(site, tmp_path):
    site = edited(site, "# origin", "origin")
    (tmp_path / "pass.toml").write_text(
        "rate_hz = 16000\n[[vessel]]\nlevel_db = 160\nspeed_mps = 12\n"
        "route_m = [[-230, -120], [0, 150], [230, -120]]\n[gain_errors_db]\n"
        + "\n".join(f"{node_id} = {error_db}" for node_id, error_db in ERRORS_DB.items())
    )
    audio, options = tmp_path / "audio", ("--duration", 58, "--seed", 1, "--start", START_S)
    results("sim", site.folder, "--scenario", tmp_path / "pass.toml", "--render", audio, *options)
    true_m = np.loadtxt(audio / "truth.csv", delimiter=",", skiprows=6, usecols=(1, 2))[::5]
    gpx = write_gpx(tmp_path / "boat.gpx", site.local_frame, true_m)

    before = run("track", site.folder, audio)
    assert {json.loads(line)["status"] for line in before.stdout.splitlines()} == {"unreliable"}
    assert "run `hydrofix calibrate`" in before.stderr

    text = site.file.read_text()
    gains = results("calibrate", site.folder, audio, "--truth", gpx)
    left_db = [gain["trim_db"] + ERRORS_DB.get(gain["node"], 0) for gain in gains]
    assert np.std(left_db) < 1
    assert load_site(site.folder).trims_db == pytest.approx([gain["trim_db"] for gain in gains])
    kept = [line for line in site.file.read_text().splitlines() if not line.startswith("trim_db")]
    assert kept == text.splitlines()
    assert results("calibrate", site.folder, audio, "--truth", gpx) == gains

    fixes = run("track", site.folder, audio).stdout
    (score,) = results("score", "-", gpx, input=fixes)
    assert score["tracking_with_vessel"] > 0.9
    assert score["median_error_m"] < 40


@pytest.mark.parametrize(
    ("boat", "late_s", "words"),
    [
        (
            BOAT,
            3600,
            "10:00:01.000Z to 2027-01-02T10:05:00.000Z and the truth from 2027-01-02T11:00",
        ),
        (BOAT, 100, "do not follow the boat's range"),
        (BOAT | {"level_db": 110}, 0, "well above the noise"),
        (BOAT | {"route_m": [[50, 50]]}, 0, "a gain cannot be told from a range"),
    ],
)
def test_a_pass_that_cannot_show_the_gains_changes_nothing(site, tmp_path, boat, late_s, words):
    site = edited(site, "# origin", "origin")
    simulated, text = simulation(site, vessel=[boat]), site.file.read_text()
    table = write_table(tmp_path / "levels.csv", site, direct_levels(simulated, 300))
    gpx = write_gpx(tmp_path / "boat.gpx", site.local_frame, route_m(simulated, 300), late_s)
    assert words in refusal("calibrate", site.folder, table, "--truth", gpx)
    assert site.file.read_text() == text


def test_a_dead_hydrophone_is_named_and_not_trimmed_back_to_life(site, tmp_path):
    simulated = simulation(site, vessel=[BOAT])
    levels_db = direct_levels(simulated, 300)
    levels_db[:, 3] = 70
    table = write_table(tmp_path / "levels.csv", site, levels_db, route_m(simulated, 300))
    site.file.write_bytes(site.file.read_bytes().replace(b"\n", b"\r\n"))
    assert "h4 is left as it was" in run("calibrate", site.folder, table).stderr
    trims_db = load_site(site.folder).trims_db
    assert trims_db[3] == 0 < abs(trims_db).max() < 4
    assert b"version = 1\r\n" in site.file.read_bytes()

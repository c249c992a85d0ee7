"""The commands that need no network."""

import json
import subprocess

import soundfile

from support.audio import sine
from support.processes import HYDROFIX, results, run


def test_init_render_track_and_score(tmp_path):
    site, audio = tmp_path / "my site", tmp_path / "audio"
    assert results("init", site) == []
    render = ("--duration", 10, "--seed", 2, "--rate", 16_000, "--start", "2027-01-02 10:00")
    results("sim", site, "--render", audio, *render)
    assert {path.name for path in audio.iterdir()} == {
        "truth.csv",
        *(f"h{number}_20270102T100000Z.wav" for number in range(1, 11)),
    }
    fixes = run("track", site / "site.toml", audio, "--plot", tmp_path / "track.svg").stdout
    assert json.loads(fixes.splitlines()[0])["time"] == "2027-01-02T10:00:01.000Z"
    (figures,) = results(
        "score", "-", audio / "truth.csv", "--plot", tmp_path / "score.svg", input=fixes
    )
    assert "tracking in 10 of 10 steps" in (tmp_path / "track.svg").read_text()
    assert f"median {figures['median_error_m']:.3g} m" in (tmp_path / "score.svg").read_text()
    assert (figures["fixes"], figures["tracking_with_vessel"]) == (10, 1)
    assert figures["median_error_m"] < 40


def test_levels_are_dbfs_unless_a_site_calibrates_them(harbour, tmp_path):
    path = tmp_path / "20270102_100000.flac"
    soundfile.write(path, sine(1000, 44_100), 44_100)
    plain, calibrated = results("levels", path), results("levels", path, "--site", harbour.folder)
    assert [line["time"][17:] for line in plain[:2]] == ["00.000Z", "00.040Z"]
    assert {(x["level_db"], x["unit"], x["peak_hz"]) for x in plain} == {(-20, "dBFS", 1000)}
    assert [line["level_db"] for line in calibrated] == [154] * 25


def test_a_reader_that_leaves_early_causes_no_complaint(tmp_path):
    soundfile.write(tmp_path / "long.wav", sine(1000, 8000, 120), 8000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*HYDROFIX, "levels", tmp_path / "long.wav"], **pipes) as levels:
        levels.stdout.readline()
        levels.stdout.close()
        assert levels.stderr.read() == b""


def test_init_again_changes_nothing(site):
    def contents():
        return {path: path.read_bytes() for path in site.folder.rglob("*.*")}

    before = contents()
    assert run("init", site.folder).returncode == 0
    assert run("init", site.folder, "--preset", "harbour").returncode == 2
    assert contents() == before

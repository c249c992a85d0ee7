import json

import numpy as np
import pytest
import soundfile

import hydrofix
import spaces
from hydrofix.core.errors import UserError
from hydrofix.core.table_kinds import read_pings
from hydrofix.fusion_center.boundaries import stacking
from hydrofix.fusion_center.boundaries.atlas import Atlas
from hydrofix.fusion_center.boundaries.boundary import Boundary
from hydrofix.fusion_center.boundaries.live_map import LiveMap
from hydrofix.fusion_center.boundaries.offline import map_table
from hydrofix.fusion_center.boundaries.outcome import Outcome
from support.audio import audio_of, simulation
from support.processes import refusal, results
from support.sites import edited

EAST, NORTH, CENTRE_M = np.array([1.0, 0, 0]), np.array([0, 1.0, 0]), np.zeros(3)


def wall(normal, range_m, lasting_share=0.0):
    deviations = np.array([0.1, 0.5, 0.1, 0])
    return Boundary.through(range_m * normal, normal, deviations, 20, lasting_share)


def test_noise_averages_out_and_the_surveys_error_does_not():
    atlas, errors_m = Atlas(), np.random.default_rng(0).normal(0, 0.1, 16)
    for error_m in errors_m:
        atlas.add([wall(EAST, 6 + error_m), wall(NORTH, 4, lasting_share=0.9)], CENTRE_M, 10)
    surveyed, noisy = sorted(atlas.walls, key=lambda one: one.range_m)
    assert (noisy.range_m, noisy.range_std_m) == pytest.approx(
        (6 + errors_m.mean(), 0.025), abs=0.002
    )
    assert surveyed.range_std_m == pytest.approx(0.095, abs=0.002)


def test_a_ship_that_has_left_is_dropped_and_a_wall_out_of_range_is_kept():
    atlas, counts = Atlas(), []
    for _ in range(5):
        atlas.add([wall(EAST, 6), wall(NORTH, 4)], CENTRE_M, 10)
    for _ in range(4):
        atlas.add([], -6 * EAST, 10)
        counts.append(len(atlas.walls))
    assert (counts, atlas.walls[0].range_m) == ([2, 2, 1, 1], 6)


def test_a_level_bottom_whose_azimuth_is_unknown_is_not_fused_with_a_wall():
    def bottom(depth_m):
        down, deviations = np.array([0, 0, -1.0]), np.array([0.005, 120, 0.005, 0.05])
        return Boundary.through(depth_m * down, down, deviations, 30, 0)

    atlas = Atlas()
    for depth_m in (4, 4.02):
        atlas.add([bottom(depth_m), wall(EAST, 6)], CENTRE_M, 10)
    assert [(one["normal"], one["pings"]) for one in atlas.as_json()] == [
        ([0, 0, -1], 2),
        ([1, 0, 0], 2),
    ]


def test_the_live_map_goes_on_from_its_stored_message_unless_the_survey_changes(tank):
    message = {"boundaries": [wall(EAST, 6).as_json()], "grid": {"centre_m": [0, 0, 0]}}
    ping = Outcome(0, message, {}, {})
    stored = Outcome(0, json.loads(json.dumps(LiveMap(tank, None).add(ping).message)), {}, {})
    moved = edited(tank, "[-3.4, 2.6, -2]", "[-3.3, 2.6, -2]")
    maps = [LiveMap(site, stored).add(ping).message["map"] for site in (tank, moved)]
    assert [entry["pings"] for (entry,) in maps] == [2, 1]


def test_sixteen_pings_find_what_one_cannot(tmp_path):
    drawn, found = spaces.faint_pings(tmp_path, np.random.default_rng(0))
    assert sorted(one.range_m for one in found) == pytest.approx(sorted(drawn.ranges_m), abs=0.05)


def test_a_table_of_pings_from_a_moving_emitter(tank, tmp_path):
    rows = ["File;X;Y;Z"]
    for number, place_m in enumerate([(3.5, 0.5, -2), (2.5, 2.5, -1.5), (1, -1, -2.5)]):
        simulated = simulation(tank, rate_hz=48_000, duration_s=0.2, vessel=[])
        simulated.ping(0.05, place_m)
        soundfile.write(tmp_path / f"{number}.wav", audio_of(simulated), 48_000, "PCM_24")
        rows.append(f"{number}.wav;" + ";".join(map(str, place_m)).replace(".", ","))
    (table := tmp_path / "pings.csv").write_text("\n".join(rows))
    (result,) = results("boundaries", tank.folder, "--pings", table)
    found_m = sorted(one["range_m"] for one in result["boundaries"])
    assert (result["pings"], found_m) == (3, pytest.approx([3, 6, 6.5, 7], abs=0.02))
    (tmp_path / "1.wav").unlink()
    assert "1.wav" in refusal("boundaries", tank.folder, "--pings", table)


def test_a_damaged_ping_is_skipped_and_a_channel_that_failed_early_is_named(
    tank, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(stacking, "MAX_PINGS", 1)
    simulated = simulation(tank, rate_hz=48_000, duration_s=0.2, vessel=[])
    simulated.ping(0.05)
    samples = audio_of(simulated)
    soundfile.write(tmp_path / "0.wav", samples * (np.arange(10) != 3), 48_000, "PCM_24")
    (tmp_path / "1.wav").write_text("cut short")
    soundfile.write(tmp_path / "2.wav", samples, 48_000, "PCM_24")
    rows = ["file,x,y,z", *(f"{number}.wav,3.5,0.5,-2" for number in range(3))]
    (table := tmp_path / "pings.csv").write_text("\n".join(rows))
    survey, used = map_table(tank, table)
    assert (used, survey.as_json(tank)["left_out"]) == (2, {"h4": "silent"})
    assert "1.wav is damaged" in caplog.text


@pytest.mark.parametrize(("saved", "typed"), [("\u00f6", "o\u0308"), ("o\u0308", "\u00f6")])
def test_a_pings_file_is_found_however_its_accents_are_written(tmp_path, saved, typed):
    (file := tmp_path / f"{saved}.wav").touch()
    (table := tmp_path / "pings.csv").write_text(f"file,x,y,z\n{typed}.wav,1,2,-3", "utf-8")
    ((found, place_m),) = read_pings(table)
    assert found.samefile(file)
    assert place_m == [1, 2, -3]


def test_a_recording_in_two_rows_is_refused(tmp_path):
    (tmp_path / "a.wav").touch()
    (table := tmp_path / "pings.csv").write_text("file,x,y,z\na.wav,1,2,-3\n.\\a.wav,2,2,-3")
    with pytest.raises(UserError, match=r"line 3: .* also on line 2"):
        read_pings(table)


SILENCE = np.zeros((100, 10))


@pytest.mark.parametrize(
    "ping", [SILENCE, (EAST, SILENCE), (SILENCE, "1,2,3"), (SILENCE, [1, 2]), (SILENCE, None)]
)
def test_a_ping_that_is_not_samples_and_a_position_is_refused(tank, ping):
    with pytest.raises(UserError, match="Ping 1 is not samples followed by"):
        hydrofix.map_boundaries(tank, [ping], 48_000)

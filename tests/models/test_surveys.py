"""Learning a site from measurements."""

import math

import numpy as np
import pytest

from hydrofix import TrainingSet, UserError, track
from hydrofix.core.geometry import LocalFrame
from hydrofix.core.new_site import create_site
from hydrofix.fusion_center.networks import PRETRAINED
from hydrofix.models.tracker.level_map import LevelMap
from hydrofix.models.tracker.survey import Survey, read_survey
from hydrofix.models.tracker.training import Run
from support.audio import START_S, direct_levels, fixes_of, simulation
from support.processes import refusal, results, run
from support.surveys import route_m, write_gpx, write_table

NODES_M = np.array([[-100, -100], [100, -100], [100, 100], [-100, 100], [0, 0]])
BOAT = {"level_db": 160, "speed_mps": 5}


def true_map_db(position_m):
    """A range law, with gains, and a shadow that only the first node has."""
    level_db = 150 - 20 * np.log10(np.linalg.norm(position_m[:, None] - NODES_M, axis=-1) + 5)
    level_db[:, 0] -= 10 * np.exp(-(((position_m - (50, 0)) / 40) ** 2).sum(axis=1))
    return level_db + np.array([0, 6, -6, 0, 0])


def made_up_survey(seed, rows):
    """A tag that a node hears only above 100 dB."""
    rng, turn = np.random.default_rng(seed), np.arange(rows)[:, None] / 40
    position_m = 95 * np.sin(turn * (1, 1.37) + rng.uniform(0, 6, 2))
    levels_db = np.full((rows, 5, 7), np.nan)
    levels_db[..., 0] = true_map_db(position_m) + rng.normal(0, 1.5, (rows, 5))
    levels_db[levels_db < 100] = np.nan
    return Survey(START_S + 1.0 + np.arange(rows), levels_db, position_m, np.zeros(rows, int), None)


@pytest.fixture
def unplaced(tmp_path):
    (tmp_path / "ids.csv").write_text("id\na\nb\nc\nd\ne")
    return create_site(tmp_path / "site", nodes_file=tmp_path / "ids.csv")


@pytest.mark.parametrize("nodes_m", [NODES_M, None])
def test_the_map_finds_the_law_the_shadow_the_gains_and_the_silence(nodes_m):
    level_map = LevelMap.fit(made_up_survey(0, 1000), NODES_M[:4], nodes_m)
    places_m = np.array([[50.0, 0], [-50, 20], [0, -60], [-80, -80]])
    level_db, heard, _ = level_map.at(places_m)
    assert level_db[:3, [1, 3, 4], 0] == pytest.approx(
        true_map_db(places_m)[:3, [1, 3, 4]], abs=1.5
    )
    assert heard[0, 0] < 0.3 < 0.8 < heard[1, 0]
    assert heard[3, 2] < 0.1
    assert level_map.gains_db[1] - level_map.gains_db[3] == pytest.approx(6, abs=1.5)
    assert math.dist(level_map.nodes_m[4], (0, 0)) < 15


@pytest.mark.slow
def test_nodes_of_unknown_position_are_learnt_from_a_table_and_a_gpx(unplaced, tmp_path):
    frame, files = LocalFrame(-33.9, 18.4), {}
    for seed, rows in enumerate((1500, 300)):
        survey = made_up_survey(seed, rows)
        table = write_table(tmp_path / f"{seed}.csv", unplaced, survey.levels_db)
        files[seed] = table, write_gpx(tmp_path / f"{seed}.gpx", frame, survey.position_m)
    assert "no positions" in refusal("sim", unplaced.folder)
    (model,) = results(
        "train", unplaced.folder, files[0][0], "--truth", files[0][1], "--updates", 200
    )
    fixes = run("track", unplaced.folder, files[1][0]).stdout
    (score,) = results("score", "-", files[1][1], input=fixes)
    assert model["median_error_m"] < 20
    assert score["median_error_m"] < 15
    assert score["tracking_with_vessel"] > 0.8


def test_fine_tuning_learns_gains_that_the_simulated_model_refuses(site):
    def passage(seed, duration_s):
        errors_db = {"h1": 9, "h2": -8, "h4": 5, "h5": -10, "h7": 7, "h9": -6}
        simulated = simulation(site, seed, vessel=[BOAT], gain_errors_db=errors_db)
        return direct_levels(simulated, duration_s), route_m(simulated, duration_s)

    levels_db, true_m = passage(1, 100)
    assert fixes_of(site, levels_db)[-1].status == "unreliable"
    survey = Survey(np.arange(900.0), *passage(0, 900), np.zeros(900, int), None)
    tune = Run(site, site.folder / "tracker.onnx", 40, 0, lambda *_: None)
    assert tune.from_survey(survey, fine_tune=True).measured
    found_m = [(fix.position_m or (np.inf, 0))[:2] for fix in fixes_of(site, levels_db)]
    assert np.median(np.linalg.norm(found_m - true_m, axis=1)) < 30
    kept = site.folder / "tracker.simulated.onnx"
    assert kept.read_bytes() == (PRETRAINED / "harbour.onnx").read_bytes()
    kept.unlink()
    with pytest.raises(UserError, match="starts from a simulated model"):
        tune.from_survey(survey, fine_tune=True)


def test_stray_truth_and_gps_dropouts_are_left_out(unplaced, tmp_path, caplog):
    survey = made_up_survey(0, 300)
    survey.position_m[[0, 50]] += 900
    survey.position_m[100:200] = survey.position_m[280:] = np.nan
    table = write_table(tmp_path / "levels.csv", unplaced, survey.levels_db, survey.position_m)
    kept = read_survey(unplaced, [table], None)
    assert (len(kept.time_s), kept.has_vessel.all()) == (178, True)
    assert "2 steps whose truth leaps" in caplog.text
    assert "sound like the vessel" in caplog.text


def test_a_long_stay_at_a_berth_does_not_shrink_the_coverage(unplaced, tmp_path):
    survey = made_up_survey(0, 1000)
    survey.position_m[:800] = survey.position_m[800] + np.random.default_rng(0).normal(
        0, 0.3, (800, 2)
    )
    table = write_table(tmp_path / "levels.csv", unplaced, survey.levels_db, survey.position_m)
    assert np.ptp(TrainingSet(unplaced, table).contract.coverage_m, axis=0).min() > 150


def test_rows_of_one_node_each_are_pooled_into_whole_steps(unplaced, tmp_path):
    rows = [
        f"{START_S + n / 5},{n},{n % 7},{',' * (n % 5)}{90 + n % 5}{',' * (4 - n % 5)}"
        for n in range(200)
    ]
    (tmp_path / "levels.csv").write_text("\n".join(["time,x,y,a,b,c,d,e", *rows]))
    survey = read_survey(unplaced, [tmp_path / "levels.csv"], None)
    assert survey.levels_db[..., 0].tolist() == [[90, 91, 92, 93, 94]] * 40


def test_validation_spells_are_whole_stretches_of_time(unplaced, tmp_path):
    late, early = made_up_survey(0, 100), made_up_survey(1, 50)
    paths = [
        write_table(tmp_path / f"{n}.csv", unplaced, one.levels_db, one.position_m)
        for n, one in enumerate((late, early))
    ]
    paths[0].write_text(paths[0].read_text().replace("\n1798884", "\n1798885"))
    survey = read_survey(unplaced, paths, None)
    assert (np.diff(survey.time_s) > 0).all()
    assert survey.spells(15).tolist() == np.repeat(range(15), 10).tolist()
    assert survey.position_m[0] == pytest.approx(early.position_m[0], abs=0.01)


@pytest.mark.parametrize(
    ("rows", "silent", "words"), [(20, [], "Give a longer survey"), (200, [3], "no level from d")]
)
def test_a_survey_that_cannot_teach_is_refused(unplaced, tmp_path, rows, silent, words):
    survey = made_up_survey(0, rows)
    survey.levels_db[:, silent] = np.nan
    table = write_table(tmp_path / "levels.csv", unplaced, survey.levels_db, survey.position_m)
    with pytest.raises(UserError, match=words):
        TrainingSet(unplaced, table)


@pytest.mark.slow
def test_the_hall_is_tracked_better_than_by_knn_after_a_short_training(shared_data, tmp_path):
    hall = shared_data / "hall"
    site = create_site(tmp_path, nodes_file=hall / "nodes.csv")
    results("train", tmp_path, hall / "survey.csv", "--updates", 220)
    true_m = np.genfromtxt(hall / "walks.csv", delimiter=",", skip_header=1)[:, 2:4]
    found_m = [(fix.position_m or (np.inf, 0))[:2] for fix in track(site, hall / "walks.csv")]
    assert np.median(np.linalg.norm(found_m - true_m, axis=1)) < 1.79

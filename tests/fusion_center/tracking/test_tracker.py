"""The shipped harbour model, on simulated audio."""

import itertools
import math
import shutil

import numpy as np
import pytest

from hydrofix import Status, Tracker, UserError, load_site
from hydrofix.core.geometry import semi_major_axis_m
from hydrofix.fusion_center.networks import PRETRAINED
from support.audio import audio_of, fixes_of, levels_of, simulation, sine
from support.sites import edited

VESSEL = {"route_m": [[-120, -70], [120, 70]], "speed_mps": 4, "level_db": 155}


@pytest.fixture(scope="module")
def audio(harbour):
    return audio_of(simulation(harbour, duration_s=20, vessel=[VESSEL]))


@pytest.fixture(scope="module")
def levels_db(harbour, audio):
    return levels_of(harbour, audio)


def errors_m(site, fixes):
    truth_m = simulation(site, vessel=[VESSEL]).truth_m
    return [math.dist(fix.position_m, truth_m(fix.time_s)) for fix in fixes]


@pytest.mark.parametrize("dead", [[], [0, 5, 8], [4, 7, 2]])
def test_a_vessel_is_tracked_from_the_first_step(harbour, levels_db, dead):
    levels_db = levels_db.copy()
    levels_db[:, dead] = np.nan
    fixes = fixes_of(harbour, levels_db)
    assert {(fix.status, fix.nodes) for fix in fixes} == {(Status.TRACKING, 10 - len(dead))}
    assert np.median(errors_m(harbour, fixes)) < (80 if dead else 30)


def test_the_ellipse_grows_as_nodes_drop_out(harbour, levels_db):
    fewer_db = levels_db.copy()
    fewer_db[:, [3, 4, 8]] = np.nan
    all_ten, seven = (fixes_of(harbour, levels)[-1] for levels in (levels_db, fewer_db))
    assert semi_major_axis_m(seven.covariance_m2) > semi_major_axis_m(all_ten.covariance_m2)


def test_no_two_nodes_give_a_position(harbour, levels_db):
    tracker = Tracker(harbour)
    assert tracker.step(0, levels_db[0]).status == Status.TRACKING
    for pair in map(list, itertools.combinations(range(10), 2)):
        two_db = np.full_like(levels_db[1], np.nan)
        two_db[pair] = levels_db[1, pair]
        fix = tracker.step(1, two_db)
        assert (fix.status, fix.position_m) == (Status.TOO_FEW_NODES, None)


def test_the_status_follows_a_vessel_that_comes_and_goes(harbour):
    spell = simulation(harbour, duration_s=15, vessel=[VESSEL | {"start_s": 5, "end_s": 10}])
    statuses = [fix.status for fix in fixes_of(harbour, levels_of(harbour, audio_of(spell)))]
    assert set(statuses[:5] + statuses[11:]) == {Status.NO_TARGET}
    assert set(statuses[6:10]) == {Status.TRACKING}


@pytest.mark.parametrize("mains_hz", [50, 60, 49.9])
def test_dc_and_mains_hum_change_no_fix(harbour, audio, levels_db, mains_hz):
    hum = sum(sine(n * mains_hz, 16_000, 20, rms=0.03 / n**2) for n in (1, 2, 3, 5, 7))
    soiled = audio + np.linspace(-0.3, 0.3, 10) + np.outer(hum, np.linspace(0, 1, 10))
    clean_m, soiled_m = (
        np.array([fix.position_m for fix in fixes_of(harbour, levels)])
        for levels in (levels_db, levels_of(harbour, soiled))
    )
    assert abs(soiled_m - clean_m).max() < 0.25


def test_the_state_is_kept_between_steps_and_dropped_after_a_long_pause(harbour, levels_db):
    def last_position_m(steps, at_s):
        tracker = Tracker(harbour)
        for time_s in range(steps):
            tracker.step(time_s, levels_db[time_s])
        return tracker.step(at_s, levels_db[10]).position_m

    assert last_position_m(10, at_s=10) != last_position_m(0, at_s=10)
    assert last_position_m(10, at_s=100) == last_position_m(0, at_s=100)


def test_the_order_of_nodes_in_the_site_file_changes_no_fix(site, levels_db):
    file = site.folder / "site.toml"
    head, *nodes = file.read_text().split("[[node]]")
    file.write_text("[[node]]".join([head, *reversed(nodes)]))
    assert fixes_of(load_site(file), levels_db[:, ::-1]) == fixes_of(site, levels_db)


def test_an_origin_adds_latitude_and_longitude(site, levels_db):
    fix = fixes_of(edited(site, "# origin", "origin"), levels_db)[0].as_json()
    assert fix["lat"] == pytest.approx(59.9 + fix["position_m"][1] / 111_410, abs=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[0, 200, -14]", "[30, 200, -14]", "node h2 is 30.0 m from"),
        ('"h10"', '"h11"', "without node h11"),
        ("step_s = 1.0", "step_s = 0.2", "steps every 1 s"),
        ("depth_m = 15", "depth_m = 60", "sea.depth_m from"),
    ],
)
def test_a_model_for_another_site_is_refused(site, old, new, words):
    shutil.copy(PRETRAINED / "harbour.onnx", site.folder / "tracker.onnx")
    with pytest.raises(UserError, match=f"{words}.*hydrofix train"):
        Tracker(edited(site, old, new))


def test_levels_may_be_given_by_id_and_as_energy_alone(harbour, levels_db):
    energy_db = levels_db[0, :, 0].copy()
    energy_db[3] = np.nan
    whole_db = np.c_[energy_db, np.full((10, 6), np.nan)]
    by_id = dict(zip(reversed(harbour.node_ids), reversed(energy_db.tolist()), strict=True))
    forms = whole_db, energy_db.tolist(), by_id | {"h4": None}, by_id | {"h4": -np.inf}
    (fix,) = {Tracker(harbour).step(1, form) for form in forms}
    assert (fix.status, fix.nodes) == (Status.TRACKING, 9)


@pytest.mark.parametrize(
    "levels", [[100] * 9, np.zeros((10, 6)), {"h1": "loud"}, {"h11": 90}, None]
)
def test_levels_of_the_wrong_form_are_refused(harbour, levels):
    with pytest.raises(UserError, match="nodes"):
        Tracker(harbour).step(1, levels)


def test_a_damaged_model_is_refused(site):
    (site.folder / "tracker.onnx").write_bytes((PRETRAINED / "harbour.onnx").read_bytes()[:9000])
    with pytest.raises(UserError, match="is damaged"):
        Tracker(site)

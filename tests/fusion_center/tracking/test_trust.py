"""The shipped model when the sea, the traffic or the nodes misbehave."""

from collections import Counter

import numpy as np
import pytest

import robustness
from hydrofix import Reason, Status, Tracker
from support.audio import direct_levels, fixes_of, simulation
from support.sites import edited

LOUD = {"level_db": 160}


def last_state(site, duration_s, **keys):
    tracker, levels_db = Tracker(site), direct_levels(simulation(site, **keys), duration_s)
    return tracker, [tracker.step(*step) for step in enumerate(levels_db)]


@pytest.mark.parametrize(
    "case",
    ["stopped", "rain", "a node 6 dB off", "a pump beside a node", "hard sand", "a 3 m tide"],
)
def test_the_ellipse_holds_the_vessel(harbour, case):
    tally = sum((robustness.run(harbour, None, case, {}, seed) for seed in range(8)), Counter())
    assert tally["tracking"] > 0.8 * 8 * robustness.RUN_S
    assert tally["held"] > 0.85 * tally["tracking"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"vessel": [LOUD | {"route_m": [[500, 300], [600, -200]]}]}, Reason.OUTSIDE),
        (
            {"vessel": [LOUD | {"route_m": [[x, 40], [x, -60]]} for x in (-170, 170)]},
            Reason.CROWDED,
        ),
        ({"vessel": [LOUD], "gain_error_db": 8}, Reason.UNCALIBRATED),
    ],
)
def test_a_fix_that_cannot_be_given_says_why(harbour, keys, reason):
    _, fixes = last_state(harbour, 40, **keys)
    assert Counter((fix.status, fix.reason) for fix in fixes)[Status.UNRELIABLE, reason] >= 36


def test_rain_alone_is_no_vessel_and_the_floors_follow_it(harbour):
    dry, _ = last_state(harbour, 20, vessel=[])
    wet, fixes = last_state(harbour, 200, vessel=[], noise=[{"level_db": 80, "start_s": 20}])
    assert {fix.status for fix in fixes} == {Status.NO_TARGET}
    assert wet.noise_db["h1"] == pytest.approx(80 + 10 * np.log10(7875), abs=0.5)
    assert dry.noise_db["h1"] < 100


def test_a_vessel_does_not_raise_the_floors(harbour):
    before, _ = last_state(harbour, 20, vessel=[])
    after, fixes = last_state(harbour, 100, vessel=[LOUD | {"start_s": 20}])
    assert {fix.status for fix in fixes[21:]} == {Status.TRACKING}
    assert after.noise_db == pytest.approx(before.noise_db, abs=0.01)


@pytest.mark.parametrize(("error_db", "words"), [(6, "louder"), (-6, "quieter")])
def test_a_node_off_its_calibration_is_named_until_it_is_trimmed(site, error_db, words):
    keys = {"vessel": [LOUD], "gain_errors_db": {"h5": error_db}}
    tracker, _ = last_state(site, 120, **keys)
    assert list(tracker.faults) == ["h5"]
    assert words in tracker.faults["h5"]
    trimmed = edited(site, 'id = "h5"', f'id = "h5"\ntrim_db = {-error_db}')
    assert last_state(trimmed, 120, **keys)[0].faults == {}


def test_fixes_carry_speed_and_course(harbour):
    vessel = LOUD | {"route_m": [[150, -150], [-150, 150]], "speed_mps": 4}
    first, *rest = fixes_of(harbour, direct_levels(simulation(harbour, vessel=[vessel]), 100))
    assert (first.speed_mps, first.course_deg) == (None, None)
    assert np.median([fix.speed_mps for fix in rest]) == pytest.approx(4, abs=0.6)
    assert np.median([fix.course_deg for fix in rest]) == pytest.approx(315, abs=10)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from hydrofix.core.geometry import meets_polygon
from hydrofix.fusion_center.alert import REMEMBERED_ALERTS
from hydrofix.fusion_center.lookout import Lookout
from hydrofix.fusion_center.plan import Plan
from support.audio import START_S
from support.results import fix_at

BOOM_M = np.array([[100, -50], [101, -50], [101, 50], [100, 50]])


@pytest.fixture(scope="module")
def plan(harbour):
    return replace(Plan.of(harbour, None), zones_m={"boom": BOOM_M})


def watch(lookout, seconds, place_at=lambda _: None, failed_at=lambda _: False):
    """The alerts as they stand after these seconds."""
    alerts = {}
    for second in seconds:
        lookout.note_fix(fix_at(second, place_at(second)))
        lookout.note_failures({"h1": "not heard"} if failed_at(second) else {}, START_S + second)
        alerts |= {alert.id: alert for alert in lookout.changes()}
    return list(alerts.values())


def spells(alerts):
    return [(a.kind, a.time_s - START_S, a.ended_s and a.ended_s - START_S) for a in alerts]


def test_a_vessel_appears_crosses_a_zone_between_two_fixes_and_is_lost(plan):
    alerts = watch(Lookout(plan), range(60), lambda s: (7 * s, 0) if 5 <= s < 30 else None)
    assert spells(alerts) == [
        ("vessel_appeared", 5, 29),
        ("zone_entered", 15, 15),
        ("vessel_lost", 29, 29),
    ]
    assert (alerts[-1].text, alerts[-1].east_m) == (
        "The vessel is lost: it is no longer heard.",
        203,
    )


def test_a_lone_fix_or_a_blink_raises_nothing(plan):
    lookout = Lookout(plan)
    assert (
        watch(lookout, range(40), lambda s: (100.5, 0) if s == 3 else None, lambda s: s == 9) == []
    )


def test_a_vessel_on_a_zones_edge_and_a_flapping_node_raise_one_alert_each(plan):
    def flickering(second):
        return (100.5 - 3 * (second % 4), 0) if second % 7 < 4 else None

    alerts = watch(Lookout(plan), range(300), flickering, lambda s: s % 9 < 3)
    assert sorted(a.kind for a in alerts) == ["node_failed", "vessel_appeared", "zone_entered"]


def test_a_restart_raises_nothing_again_and_ends_what_is_over(plan):
    first = Lookout(plan)
    before = watch(first, range(5), lambda _: (0, 0), lambda _: True)
    (second := Lookout(plan)).resume(before, fix_at(4, (0, 0)), START_S + 4, START_S + 20)
    assert second.unacknowledged == 2
    second.acknowledge([before[1].id, 99], START_S + 20)
    after = watch(second, range(20, 50), failed_at=lambda _: True)
    assert spells(after) == [
        ("node_failed", 0, None),
        ("vessel_appeared", 0, 4),
        ("vessel_lost", 4, 4),
    ]
    assert (after[0].acknowledged_s, after[2].id, second.unacknowledged) == (START_S + 20, 3, 2)


def test_after_a_long_stop_the_old_vessel_was_lost_when_last_seen_and_a_vessel_is_new(plan):
    before = watch(Lookout(plan), range(5), lambda _: (7, 0))
    (second := Lookout(plan)).resume(before, fix_at(4, (7, 0)), START_S + 4, START_S + 9000)
    after = watch(second, range(9000, 9005), lambda _: (0, 0))
    assert spells(after) == [
        ("vessel_appeared", 0, 4),
        ("vessel_lost", 4, 4),
        ("vessel_appeared", 9000, None),
    ]
    assert after[1].east_m == 7


def test_only_so_many_alerts_are_held(plan):
    lookout = Lookout(plan)
    seconds = (20 * spell + s for spell in range(REMEMBERED_ALERTS + 50) for s in (0, 2, 15))
    assert len(watch(lookout, seconds, failed_at=lambda s: s % 20 < 3)) == REMEMBERED_ALERTS + 50
    assert lookout.unacknowledged == REMEMBERED_ALERTS


@given(st.integers(0, 10**6))
def test_strides_meet_any_polygon_as_matplotlib_says(seed):
    start_m, end_m, *corners_m = np.random.default_rng(seed).normal(size=(9, 2))
    outline = Path([*corners_m, corners_m[0]], closed=True)
    inside = outline.contains_point(end_m)
    assert meets_polygon(end_m, end_m, np.array(corners_m)) == inside
    crosses = outline.intersects_path(Path([start_m, end_m]), filled=False)
    assert meets_polygon(start_m, end_m, np.array(corners_m)) == (inside or crosses)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.fusion_center.tracking.aligner import MIN_DEADLINE_S, Aligner
from support.audio import FIRST_FRAME, START_S, frames


@pytest.fixture
def aligner(harbour):
    return Aligner(harbour, START_S)


def report(aligner, nodes, second, at_s, count=25):
    sent = frames(FIRST_FRAME + 25 * second, count)
    return sum(aligner.add(node, sent, START_S + at_s) for node in nodes)


def closed(aligner, at_s):
    """Each step's end, and the nodes that it heard."""
    return [
        (end_s - START_S, np.flatnonzero(~np.isnan(levels[:, 0])).tolist())
        for end_s, levels, _ in aligner.close_steps(START_S + at_s)
    ]


def test_a_step_closes_as_soon_as_every_live_node_has_reported(aligner):
    report(aligner, [0, 1, 2], 0, at_s=0.96, count=24)
    report(aligner, [0, 1], 0, at_s=1.0)
    assert closed(aligner, 1.001) == []
    report(aligner, [2], 0, at_s=1.002)
    assert closed(aligner, 1.002) == [(1, [0, 1, 2])]


def test_a_dead_node_is_awaited_once_and_rejoins_when_it_returns(aligner):
    report(aligner, [0, 1, 2], 0, at_s=1)
    report(aligner, [0, 1], 1, at_s=2)
    assert closed(aligner, 2 + MIN_DEADLINE_S - 0.01) == [(1, [0, 1, 2])]
    assert closed(aligner, 2 + MIN_DEADLINE_S) == [(2, [0, 1])]
    report(aligner, [0, 1], 2, at_s=3)
    assert closed(aligner, 3) == [(3, [0, 1])]
    report(aligner, [0, 1, 2], 3, at_s=4)
    assert closed(aligner, 4) == [(4, [0, 1, 2])]


def test_after_a_shared_outage_the_first_node_back_does_not_close_a_step_alone(aligner):
    report(aligner, [0, 1, 2], 0, at_s=1)
    assert closed(aligner, 2.9) == [(1, [0, 1, 2]), (2, [])]
    report(aligner, [0], 2, at_s=3.1)
    assert closed(aligner, 3.1) == []
    report(aligner, [1, 2], 2, at_s=3.2)
    assert closed(aligner, 3.2) == [(3, [0, 1, 2])]


def test_with_no_node_there_is_still_a_step_every_second(aligner):
    assert closed(aligner, 3 + MIN_DEADLINE_S) == [(1, []), (2, []), (3, [])]


def test_late_frames_are_never_stepped(aligner):
    assert closed(aligner, 2) == [(1, [])]
    assert report(aligner, [0], 0, at_s=2) == 25
    assert closed(aligner, 3.6) == [(2, [])]


def test_the_deadline_follows_a_slow_link(aligner):
    steps = []
    for tick in range(25 * 8):
        now_s = START_S + 0.04 * (tick + 1)
        aligner.add(0, frames(FIRST_FRAME + tick, 1), now_s)
        aligner.add(1, frames(FIRST_FRAME + tick - 40, 1), now_s)  # 1.6 s behind
        steps += closed(aligner, now_s - START_S)
    assert steps[-4:] == [(second, [0, 1]) for second in (3, 4, 5, 6)]


@pytest.mark.parametrize("offset_s", [-14 * 86_400, 60, 14 * 86_400])
def test_a_node_with_a_wrong_clock_neither_stalls_nor_enters_a_step(aligner, offset_s):
    assert report(aligner, [3], offset_s, at_s=1) == 25
    report(aligner, [0], 0, at_s=1)
    assert closed(aligner, 1) == [(1, [0])]


@pytest.mark.parametrize("step_s", [-3600, 14 * 86_400])
def test_a_step_of_its_own_clock_gives_no_flood_and_no_stall(aligner, step_s):
    assert closed(aligner, step_s) == []
    report(aligner, [0], step_s, at_s=step_s + 1)
    assert closed(aligner, step_s + 1) == [(step_s + 1, [0])]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-5, 25), st.floats(0, 2)), max_size=40))
def test_whatever_arrives_each_step_closes_once_and_in_order(harbour, events):
    aligner, at_s, ends_s = Aligner(harbour, START_S), 0, []
    for node, second, pause_s in events:
        at_s += pause_s
        report(aligner, [node], second, at_s)
        ends_s += [end_s for end_s, _ in closed(aligner, at_s)]
    assert ends_s == list(range(1, len(ends_s) + 1))
    assert at_s - 4 <= len(ends_s) <= at_s + 1


def test_a_stall_of_every_rough_link_is_waited_out(aligner):
    report(aligner, range(6), 0, at_s=1.7)
    assert closed(aligner, 1.7) == [(1, list(range(6)))]
    assert closed(aligner, 5.5) == []
    for second in (1, 2, 3):
        report(aligner, range(6), second, at_s=5.7)
    assert closed(aligner, 5.7) == [(second, list(range(6))) for second in (2, 3, 4)]

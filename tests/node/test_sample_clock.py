from itertools import pairwise

import numpy as np
import pytest

from hydrofix.node.sources.sample_clock import SampleClock
from support.audio import START_S

RATE_HZ, SAMPLES = 8000, 320


def stamped(ends_s, arrivals_s):
    """Each block, with how far its stamp lies from its true end."""
    clock, blocks = SampleClock(RATE_HZ), []
    for number, arrived_s in enumerate(arrivals_s):
        blocks += clock.stamp(np.full((SAMPLES, 1), number, np.float32), arrived_s)
    return blocks, np.array([block.end_s - ends_s[int(block.samples[0, 0])] for block in blocks])


def steady(duration_s, drift=0.0):
    return START_S + np.arange(1, 25 * duration_s) * 0.04 / (1 + drift)


def gaps_s(blocks):
    seams_s = (later.start_s - earlier.end_s for earlier, later in pairwise(blocks))
    return [seam_s for seam_s in seams_s if seam_s]


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_a_drifting_card_stays_on_utc_with_no_gap(drift):
    ends_s = steady(1200, drift)
    late_s = np.random.default_rng(0).exponential(0.005, len(ends_s))
    blocks, errors_s = stamped(ends_s, np.maximum.accumulate(ends_s + late_s))
    assert abs(errors_s).max() < 0.003
    assert gaps_s(blocks) == []
    assert blocks[-1].drift == pytest.approx(drift, abs=4e-5)


@pytest.mark.parametrize("seed", range(5))
def test_blocks_that_come_up_to_300_ms_late_stay_40_ms_apart(seed):
    ends_s = steady(300)
    late_s = np.random.default_rng(seed).uniform(0, 0.3, len(ends_s))
    blocks, errors_s = stamped(ends_s, np.maximum.accumulate(ends_s + late_s))
    assert (len(blocks), gaps_s(blocks)) == (len(ends_s), [])
    assert abs(errors_s).max() < 0.3


def test_a_block_lost_without_notice_becomes_a_gap():
    ends_s = np.delete(steady(30), 250)
    blocks, errors_s = stamped(ends_s, ends_s + 0.001)
    assert gaps_s(blocks) == [pytest.approx(0.04, abs=0.002)]
    assert abs(errors_s[-1]) < 0.002


def test_a_stall_that_ends_in_a_burst_is_no_gap():
    ends_s = steady(30)
    arrivals_s = ends_s.copy()
    arrivals_s[250:300] = ends_s[300]
    blocks, errors_s = stamped(ends_s, arrivals_s)
    assert (len(blocks), gaps_s(blocks)) == (len(ends_s), [])
    assert abs(errors_s).max() < 0.002


@pytest.mark.parametrize("step_s", [2, 14 * 86_400, -3600])
def test_a_long_loss_or_a_step_of_the_system_clock_mistimes_no_block(step_s):
    ends_s = steady(30)
    ends_s[250:] += step_s
    blocks, errors_s = stamped(ends_s, ends_s + 0.001)
    assert gaps_s(blocks) == [pytest.approx(step_s, abs=0.002)]
    assert abs(errors_s).max() < 0.002


def test_a_fast_card_that_loses_a_block_a_minute_stays_on_the_grid():
    ends_s = np.delete(steady(330, drift=1e-4), np.arange(1500, 8000, 1500))
    blocks, errors_s = stamped(ends_s, ends_s + 0.001)
    assert gaps_s(blocks) == [pytest.approx(0.04, abs=0.005)] * 5
    assert abs(errors_s[1400::1500]).max() < 0.003

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core.framer import Framer
from hydrofix.core.frames import Flag, levels_db
from support.audio import FIRST_FRAME, START_S, block, sine


@given(
    st.sampled_from([8000, 11_025, 22_050, 44_100, 48_000]),
    st.integers(0, 999),
    st.lists(st.floats(0, 1), max_size=12),
)
def test_how_audio_is_cut_into_blocks_changes_no_frame(rate_hz, start_ms, cuts):
    samples, start_s = np.random.default_rng(0).normal(0, 0.1, rate_hz), START_S + start_ms / 1000
    whole = Framer(150).push(block(samples, rate_hz, start_s))
    edges, framer = sorted({0, rate_hz, *(int(cut * rate_hz) for cut in cuts)}), Framer(150)
    parts = [
        framer.push(block(samples[first:end], rate_hz, start_s + first / rate_hz))
        for first, end in pairwise(edges)
    ]
    assert (parts[0].first, parts[-1].end) == (whole.first, whole.end)
    joined = np.concatenate([part.records for part in parts])
    assert joined["level"] == pytest.approx(whole.records["level"], abs=1)


def test_frames_lie_on_the_utc_grid():
    samples = sine(1000, 48_000, rms=1e-4)
    samples[round(0.187 * 48_000) : round(0.227 * 48_000)] *= 1000  # from 0.200 to 0.240 s UTC
    heard = Framer(0).push(block(samples, 48_000, START_S + 0.013))
    assert heard.first == FIRST_FRAME + 1
    loud = np.flatnonzero(levels_db(heard.records)[:, 0] > -79) + heard.first
    assert loud.tolist() == [FIRST_FRAME + 5]


def test_a_gap_is_flagged_and_never_spliced():
    framer, samples = Framer(0), sine(1000, 8000, 0.1)
    before = framer.push(block(samples, 8000))
    after = framer.push(block(samples, 8000, START_S + 10.01))
    assert (before.end, after.first) == (FIRST_FRAME + 2, FIRST_FRAME + 251)
    assert before.records["flags"].tolist() == [Flag.PRESENT] * 2
    assert after.records["flags"].tolist() == [Flag.PRESENT | Flag.GAP]


def test_a_fast_sample_clock_still_gives_25_frames_a_second():
    framer, start_s, count = Framer(0), START_S, 0
    for _ in range(200):
        second = block(sine(1000, 8000), 8000, start_s, drift=1e-3)
        heard = framer.push(second)
        assert set(heard.records["flags"].tolist()) == {Flag.PRESENT}
        start_s, count = second.end_s, count + len(heard.records)
    assert count == int(25 * 200 / 1.001)

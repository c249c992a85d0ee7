from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hydrofix.core.errors import UserError
from hydrofix.core.recordings import Recording, find_recordings
from hydrofix.core.takes import assign_recordings

RATE_HZ = 8000
START_S = 1_798_884_000


def described(name, channels=1, start_s=START_S):
    return Recording(Path("/audio", name), start_s, RATE_HZ, channels, RATE_HZ)


def recorded(path, first, length, channels=1):
    """A file in which each sample's value is its distance in samples from START_S."""
    ramp = np.arange(first, first + length, dtype=np.float32)
    soundfile.write(path, np.column_stack([ramp, -ramp][:channels]), RATE_HZ, "FLOAT")
    return Recording(path, START_S + first / RATE_HZ, RATE_HZ, channels, length)


def spans(take):
    return [(block.start_s - START_S, block.end_s - START_S) for block in take.blocks(60)]


@pytest.mark.parametrize(
    ("name", "node_ids", "owner"),
    [
        ("H1_20270102T100000Z.wav", ["h1", "h10"], "h1"),
        ("h10_20270102T100000Z.wav", ["h1", "h10"], "h10"),
        ("bay-2.wav", ["bay", "bay-2"], "bay-2"),
        ("AMAR173.2.20270102T100000Z.wav", ["1", "2"], "2"),
        ("11_2027-01-02_10-00-00.wav", ["10", "11"], "11"),
        ("h2/20270102_100000.wav", ["h1", "h2"], "h2"),
        ("h2/h1.wav", ["h1", "h2"], "h1"),
        ("anything.wav", ["only"], "only"),
    ],
)
def test_a_file_belongs_to_the_node_in_its_name_or_its_folders(name, node_ids, owner):
    [take] = assign_recordings([described(name)], node_ids)
    assert take.node_ids == (owner,)


@pytest.mark.parametrize("name", ["array.wav", "h1_h2.wav"])
def test_a_file_with_a_channel_for_each_node_holds_them_all(name):
    [take] = assign_recordings([described(name, channels=2)], ["h1", "h2"])
    assert take.node_ids == ("h1", "h2")


def test_takes_follow_the_sites_order_and_strays_are_named(caplog):
    files = [described(name, start_s=None) for name in ("a.wav", "b.wav", "c.wav")]
    takes = assign_recordings(files, ["b", "a"])
    assert [(take.node_ids, take.start_s) for take in takes] == [(("b",), 0), (("a",), 0)]
    assert "Cannot tell which node recorded /audio/c.wav" in caplog.text


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([described("array.wav", 3)], "^Cannot tell which node recorded .*array.wav"),
        ([described("h2_h1.wav", 2)], "^Cannot tell which node"),
        ([described("array.wav", 2), described("h1.wav")], "one kind of file at a time"),
        ([described("h1.wav"), described("h2.wav", 1, None)], "start time, but not .*h2.wav"),
        ([described(f"h1_{x}.wav", 1, None) for x in "ab"], "no times to order them by"),
    ],
)
def test_doubtful_sets_of_files_are_refused(files, cause):
    with pytest.raises(UserError, match=cause):
        assign_recordings(files, ["h1", "h2"])


def test_ten_seconds_between_files_stay_a_gap(tmp_path):
    files = [
        recorded(tmp_path / "h1_a.wav", 11 * RATE_HZ, RATE_HZ),
        recorded(tmp_path / "h1_b.wav", 0, RATE_HZ),
    ]
    [take] = assign_recordings(files, ["h1"])
    assert spans(take) == [(0, 1), (11, 12)]
    assert (take.start_s, take.end_s) == (START_S, START_S + 12)


@pytest.mark.parametrize(("second_s", "warns"), [(1, True), (3.5, False)])
def test_an_overlap_is_played_once_and_named_if_it_exceeds_rounding(
    tmp_path, caplog, second_s, warns
):
    files = [
        recorded(tmp_path / "h1_a.wav", 0, 4 * RATE_HZ),
        recorded(tmp_path / "h1_b.wav", int(second_s * RATE_HZ), 4 * RATE_HZ),
    ]
    [take] = assign_recordings(files, ["h1"])
    assert spans(take) == [(0, 4), (4, second_s + 4)]
    assert ("overlap" in caplog.text) == warns


def test_a_stereo_file_of_one_node_gives_its_first_channel(tmp_path, caplog):
    [take] = assign_recordings([recorded(tmp_path / "h1.wav", 0, 3, channels=2)], ["h1", "h2"])
    assert [block.samples.tolist() for block in take.blocks(1)] == [[[0], [1], [2]]]
    assert "only the first channel" in caplog.text


@given(st.lists(st.tuples(st.integers(0, 900), st.integers(1, 400)), min_size=1, max_size=4))
def test_each_recorded_sample_comes_once_at_its_own_time(tmp_path_factory, layout):
    folder = tmp_path_factory.mktemp("take")
    files = [recorded(folder / f"h1_{index}.wav", *span) for index, span in enumerate(layout)]
    [take] = assign_recordings(files, ["h1"])
    blocks = list(take.blocks(0.02))
    for block in blocks:
        assert block.samples[0, 0] == round((block.start_s - START_S) * RATE_HZ)
    expected = sorted({first + n for first, length in layout for n in range(length)})
    assert_array_equal(np.concatenate([block.samples[:, 0] for block in blocks]), expected)


def test_real_channels_of_unequal_length_are_both_used_in_full(shared_data):
    files = find_recordings(sorted((shared_data / "recorders").glob("AMAR*.wav")))
    longer, shorter = assign_recordings(files, ["AMAR173.1", "AMAR173.2"])
    assert longer.start_s == shorter.start_s
    counts = [sum(len(block.samples) for block in take.blocks(1)) for take in (longer, shorter)]
    assert counts == [544_230, 544_000]

import math

import numpy as np
import pytest
import soundfile

from hydrofix import Status, UserError, track
from support.audio import START_S, audio_of, fixes_of, levels_of, simulation

RATE_HZ = 16_000


@pytest.fixture(scope="module")
def simulated(harbour):
    return simulation(harbour, duration_s=12, vessel=[{"route_m": [[0, -80]], "level_db": 160}])


@pytest.fixture(scope="module")
def audio(simulated):
    return audio_of(simulated)


def write(path, samples):
    soundfile.write(path, samples, RATE_HZ, "FLOAT")


def test_one_file_a_file_per_node_and_split_files_give_the_same_fixes(harbour, audio, tmp_path):
    write(tmp_path / "all_20270102T100000Z.wav", audio)
    (tmp_path / "nodes").mkdir()
    for column, node_id in enumerate(harbour.node_ids):
        for first_s, end_s in [(0, column + 1), (column + 1, 12)]:
            path = tmp_path / "nodes" / f"{node_id}_20270102T1000{first_s:02}Z.wav"
            write(path, audio[first_s * RATE_HZ : end_s * RATE_HZ, column])
    together = list(track(harbour, tmp_path / "all_20270102T100000Z.wav"))
    assert [fix.time_s - START_S for fix in together] == list(range(1, 13))
    assert [fix.position_m for fix in together] == [
        fix.position_m for fix in fixes_of(harbour, levels_of(harbour, audio))
    ]
    assert list(track(harbour, tmp_path / "nodes")) == together


def test_a_gap_between_files_has_no_positions_and_later_times_stay_right(harbour, audio, tmp_path):
    write(tmp_path / "20270102T100000Z.wav", audio[: 2 * RATE_HZ])
    write(tmp_path / "20270102T100005Z.wav", audio[5 * RATE_HZ : 7 * RATE_HZ])
    fixes = list(track(harbour, tmp_path))
    assert [fix.time_s - START_S for fix in fixes if fix.position_m] == [1, 2, 6, 7]
    assert [fix.status for fix in fixes[2:5]] == [Status.TOO_FEW_NODES] * 3


def test_a_level_table_gives_a_fix_for_each_row_and_never_reads_its_truth(harbour, audio, tmp_path):
    energy_db = levels_of(harbour, audio)[..., 0]
    times_s = START_S + np.cumsum([1, 0.04, 0.04, 1, 1, 5, 1, 300, 1, 1, 1, 1])

    def fixes(x):
        rows = np.column_stack([times_s, energy_db, np.full((12, 2), x)])
        header = ",".join(["time", *harbour.node_ids, "x", "y"])
        np.savetxt(tmp_path / "levels.csv", rows, "%.2f", ",", header=header, comments="")
        return list(track(harbour, tmp_path / "levels.csv"))

    found = fixes(x=0)
    assert [fix.time_s for fix in found] == pytest.approx(times_s, abs=1e-3)
    assert np.median([math.dist(fix.position_m[:2], (0, -80)) for fix in found]) < 50
    assert fixes(x=250) == found


def test_audio_shorter_than_a_frame_is_refused(harbour, audio, tmp_path):
    write(tmp_path / "blip.wav", audio[:100])
    with pytest.raises(UserError, match="no whole 40 ms frame"):
        list(track(harbour, tmp_path / "blip.wav"))

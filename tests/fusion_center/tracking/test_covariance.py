import numpy as np
import pytest
import soundfile

from hydrofix.core import wire
from hydrofix.core.covariance import covariance_feature, without_phases
from hydrofix.core.new_site import create_site
from hydrofix.fusion_center.tracking.measurements import Measurements
from hydrofix.fusion_center.tracking.phases import Phases
from support.audio import sine


def test_the_feature_is_the_papers_upper_triangle_by_hand():
    feature = covariance_feature(np.array([[3], [4j]]))
    assert feature == pytest.approx(np.array([9, 0, 16, 0, -12, 0]) / 25)


def test_missing_frames_and_untimed_nodes_leave_only_their_own_pairs_out():
    feature = covariance_feature(np.array([[1, 1], [1j, 1j], [0, 0]]))
    assert np.isnan(feature[:6]).tolist() == [False, False, True, False, True, True]
    assert np.isnan(without_phases(feature, np.array([True, False, False]))[:2]).tolist() == [
        False,
        True,
    ]


def test_nodes_at_any_sample_rate_give_the_tones_phases(tmp_path):
    site, phases_rad = create_site(tmp_path, "ellipse"), [0.3, 1.5, -2.0]
    for node, (rate_hz, phase_rad) in enumerate(
        zip((8000, 44_100, 48_000), phases_rad, strict=True)
    ):
        samples = sine(251, rate_hz, 2, phase_rad=phase_rad)
        soundfile.write(tmp_path / f"h{node + 1}_20270102T100000Z.wav", samples, rate_hz)
    step, _ = list(Measurements(site, tmp_path.glob("*.wav")).steps())[-1]
    real, imaginary = covariance_feature(step.peaks).reshape(2, -1)[:, :3]
    assert real + 1j * imaginary == pytest.approx(
        np.exp(1j * (0.3 - np.array(phases_rad))) / 3, abs=0.01
    )


@pytest.mark.parametrize(
    ("offset_s", "round_trip_s", "words"),
    [(0.0002, 0.0004, None), (0.001, 0.0004, "0.5 ms from the others"), (0, 0.04, "too slow")],
)
def test_a_clock_that_cannot_give_a_common_phase_is_noticed(offset_s, round_trip_s, words):
    phases, shared_s = Phases(250), 0.2
    for node_id in "ab":
        phases.note(node_id, wire.Status(0.0, shared_s, 0.0004, None))
        phases.note(node_id, wire.Status(0.0, shared_s + 0.01, 0.03, None))  # one slow reading
    phases.note("c", wire.Status(0.0, shared_s + offset_s, round_trip_s, None))
    faults = phases.faults(["a", "b", "c"])
    assert list(faults) == ["c"] * bool(words)
    assert not words or words in faults["c"]

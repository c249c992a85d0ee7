import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core.errors import UserError
from hydrofix.core.framer import Framer
from hydrofix.core.frames import Flag, levels_db, peak_values, pool_db
from hydrofix.core.recordings import open_recording
from support.audio import START_S, block, frames, sine

RATES_HZ = [8000, 22_050, 32_000, 44_100, 48_000, 96_000, 192_000]


def measure(samples, rate_hz=48_000, full_scale_db=0, start_s=START_S, **options):
    return Framer(full_scale_db, **options).push(block(samples, rate_hz, start_s)).records


def noise(rms, duration_s=1, rate_hz=48_000):
    return np.random.default_rng(0).normal(0, rms, duration_s * rate_hz)


@given(st.sampled_from(RATES_HZ), st.integers(12, 150), st.floats(-np.pi, np.pi))
def test_the_peak_is_a_tones_complex_amplitude(rate_hz, peak_bin, phase_rad):
    records = measure(sine(25 * peak_bin, rate_hz, 0.2, 0.1, phase_rad), rate_hz)
    assert set(records["peak_bin"]) == {peak_bin}
    assert peak_values(records) == pytest.approx([0.1 * np.exp(1j * phase_rad)] * 5, abs=2e-4)
    assert levels_db(records)[:, 0] == pytest.approx(-20, abs=0.011)


@given(st.floats(300, 3000), st.floats(0, 0.04))
def test_a_named_tones_phase_is_that_at_each_frames_utc_start(tone_hz, late_s):
    samples = sine(tone_hz, 44_100, 0.2, phase_rad=2 * np.pi * tone_hz * late_s)
    heard = Framer(0, tone_hz=tone_hz).push(block(samples, 44_100, late_s))
    expected = np.exp(2j * np.pi * tone_hz * 0.04 * np.arange(heard.first, heard.end))
    assert abs(np.angle(peak_values(heard.records) / expected)).max() < 0.02


def test_calibration_gives_db_re_one_micropascal(harbour):
    # 1 Pa is 120 dB. At −180 dB re 1 V/µPa it makes 1 mV, which 6 dB of gain doubles.
    samples = sine(1500, 48_000, rms=1e-3 * 10 ** (6 / 20))
    levels = levels_db(measure(samples, full_scale_db=harbour.full_scale_db("h1")))
    assert levels[:, 0] == pytest.approx(120, abs=0.011)
    assert levels[:, 4] == pytest.approx(120, abs=0.4)
    assert np.delete(levels, [0, 4], axis=1).max() < 60


def test_white_noise_fills_each_band_by_its_width():
    power = 10 ** (levels_db(measure(noise(0.01, 40), full_scale_db=140)).astype(float) / 10)
    width_hz = np.array([7875, 125, 250, 500, 1000, 2000, 4000])
    expected_db = 100 + 10 * np.log10(width_hz / 24_000)
    assert 10 * np.log10(power.mean(axis=0)) == pytest.approx(expected_db, abs=0.3)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_rate_and_format_change_no_level_in_the_shared_band(tmp_path, rate_hz, subtype):
    original, band_hz = noise(0.05, 2), (125, 3500)
    path = tmp_path / "sound.wav"
    soundfile.write(path, soxr.resample(original, 48_000, rate_hz), rate_hz, subtype)
    (whole,) = open_recording(path).blocks(10)
    measured = levels_db(Framer(150, band_hz).push(whole).records)
    expected = levels_db(measure(original, full_scale_db=150, band_hz=band_hz))
    assert measured[:, 0] == pytest.approx(expected[:, 0], abs=0.1)
    assert measured[:, 1:5].mean(axis=0) == pytest.approx(expected[:, 1:5].mean(axis=0), abs=0.1)


def test_octaves_past_nyquist_are_missing_not_quiet():
    levels = levels_db(measure(noise(0.01, 1, 8000), 8000, 150))
    assert np.isnan(levels).all(axis=0).tolist() == [False] * 6 + [True]


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_dc_and_hum_60_db_above_the_sound_change_no_level(mains_hz):
    clean = noise(1e-4)
    soiled = clean + 0.4 + sine(mains_hz, 48_000, rms=0.1, phase_rad=1)
    before, after = (measure(samples, full_scale_db=174) for samples in (clean, soiled))
    assert after["level"] == pytest.approx(before["level"], abs=1)
    assert (after["peak_bin"] == before["peak_bin"]).mean() > 0.9
    steps = abs(after["octaves"].astype(int) - before["octaves"])
    assert (steps.max() <= 1, steps.mean() < 0.03) == (True, True)  # a few round the other way


@pytest.mark.parametrize(
    ("samples", "flags"),
    [
        (noise(0.1), 0),
        (noise(2), 0),  # float audio may pass full scale
        (noise(2).clip(-1, 32767 / 32768), Flag.CLIPPED),
        (np.zeros(48_000), Flag.SILENT),
        (np.full(48_000, 0.25), Flag.SILENT),
    ],
)
def test_flags(samples, flags):
    assert set(measure(samples)["flags"].tolist()) == {Flag.PRESENT | flags}


def test_a_rate_too_low_for_the_band_is_refused():
    with pytest.raises(UserError, match="8000 Hz holds nothing at 5000 Hz"):
        measure(noise(0.1), 8000, band_hz=(5000, 9000))


@pytest.mark.parametrize("flag", [Flag.CLIPPED, Flag.SILENT])
@pytest.mark.parametrize(("spoilt", "pooled_db"), [(12, 100), (13, np.nan)])
def test_pooling_leaves_out_flagged_frames_and_needs_half(flag, spoilt, pooled_db):
    records = frames(0, 25).records
    records[:spoilt] = frames(0, spoilt, 160, Flag.PRESENT | flag).records
    assert pool_db(records)[0] == pytest.approx(pooled_db, nan_ok=True)

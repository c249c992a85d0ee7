"""What a source radiates, as endless chunks of pressure whose power in the site's band is 1."""

import itertools
from collections.abc import Iterator

import numpy as np
import scipy.fft
import soxr

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError
from hydrofix.core.framer import Framer
from hydrofix.core.frames import Flag, levels_db
from hydrofix.core.recordings import Recording
from hydrofix.sim_bridge.vessel import Signature

Sound = Iterator[Floats]

CHUNK_S = 0.1
SEAM_FADE_S = 0.02
RUMBLE_HZ = 20
LEVEL_SAMPLE_S = 120
"""A recording's level is judged from this much of its sound."""


def tone(frequency_hz: float, rate_hz: int) -> Sound:
    if frequency_hz > 0.45 * rate_hz:
        raise UserError(
            f"A tone of {frequency_hz:g} Hz does not fit a sample rate of {rate_hz} Hz. "
            "Lower tone_hz, or raise the rate."
        )
    return _sinusoids(np.array([frequency_hz]), np.ones(1), np.zeros(1), rate_hz)


def vessel(
    signature: Signature, band_hz: tuple[float, float], rate_hz: int, rng: np.random.Generator
) -> Sound:
    scale = signature.power_in(band_hz) ** -0.5
    phases_rad = rng.uniform(0, 2 * np.pi, len(signature.line_hz))
    lines = _sinusoids(signature.line_hz, np.sqrt(signature.line_powers), phases_rad, rate_hz)
    blades = tone(signature.blade_rate_hz, rate_hz)
    swell = signature.modulation / np.sqrt(2)

    chunk = round(CHUNK_S * rate_hz)
    density = signature.cavitation_per_hz(scipy.fft.rfftfreq(2 * chunk, 1 / rate_hz))
    colour = np.sqrt(density * rate_hz / 2 / (1 + swell**2))
    white = rng.standard_normal(chunk)
    for line_chunk, blade_chunk in zip(lines, blades, strict=True):
        # Overlap-save: the middle half is clear of the filter's wrap-around.
        white = np.concatenate([white[-chunk:], rng.standard_normal(chunk)])
        noise = scipy.fft.irfft(scipy.fft.rfft(white) * colour)[chunk // 2 :][:chunk]
        yield scale * (line_chunk + noise * (1 + swell * blade_chunk))


def recorded(recording: Recording, band_hz: tuple[float, float], rate_hz: int) -> Sound:
    """A recording's first channel, on a loop, without its DC."""
    scale = _power_in(recording, band_hz) ** -0.5
    return resampled((scale * chunk for chunk in _looped(recording)), recording.rate_hz, rate_hz)


def resampled(sound: Sound, from_hz: int, to_hz: int) -> Sound:
    stream = soxr.ResampleStream(from_hz, to_hz, 1)
    return (stream.resample_chunk(chunk.astype(np.float32)) for chunk in sound)


def _sinusoids(frequency_hz: Floats, rms: Floats, phase_rad: Floats, rate_hz: int) -> Sound:
    chunk = round(CHUNK_S * rate_hz)
    rad_per_sample = 2 * np.pi * frequency_hz / rate_hz
    turning = np.sqrt(2) * rms[:, None] * np.exp(1j * np.outer(rad_per_sample, np.arange(chunk)))
    for first in itertools.count(0, chunk):
        yield (np.exp(1j * (phase_rad + rad_per_sample * first)) @ turning).real


def _looped(recording: Recording) -> Sound:
    from scipy.signal import butter, sosfilt, sosfilt_zi  # takes most of a second to import

    high_pass = butter(2, RUMBLE_HZ, "highpass", fs=recording.rate_hz, output="sos")
    while True:
        state = None
        for block in recording.blocks(CHUNK_S):
            samples = block.samples[:, 0]
            if state is None:
                state = sosfilt_zi(high_pass) * samples[0]
            filtered, state = sosfilt(high_pass, samples, zi=state)
            time_s = (
                block.start_s - (recording.start_s or 0) + np.arange(len(samples)) / block.rate_hz
            )
            from_seam_s = np.minimum(time_s, recording.duration_s - time_s)
            yield filtered * np.clip(from_seam_s / SEAM_FADE_S, 0, 1)
        if state is None:
            raise UserError(
                f"{recording.path} can no longer be read. Keep it in place while it plays."
            )


def _power_in(recording: Recording, band_hz: tuple[float, float]) -> float:
    framer = Framer(0, band_hz)
    seconds = (framer.push(block.by_channel()[0]).records for block in recording.blocks(1.0))
    sounding = (records for records in seconds if (~records["flags"] & Flag.SILENT.value).any())
    sample = list(itertools.islice(sounding, LEVEL_SAMPLE_S))
    if not sample:
        raise UserError(f"{recording.path} is silent, or under 40 ms long. Give a file with sound.")
    return float(np.mean(10 ** (levels_db(np.concatenate(sample))[:, 0].astype(float) / 10)))

"""From the samples of a frame to its record: band energy, FFT peak, octave levels and flags."""

from functools import lru_cache

import numpy as np

from hydrofix.core.arrays import Floats, Samples
from hydrofix.core.errors import UserError
from hydrofix.core.frames import (
    BIN_HZ,
    DEFAULT_BAND_HZ,
    FRAME_S,
    LEVEL_STEP_DB,
    OCTAVE_STEP_DB,
    PHASE_STEP_RAD,
    PHASE_STEPS,
    RECORD,
    Flag,
    Records,
    band_bins,
    bands_hz,
)

MAINS_HZ = (50, 60)
HUM_BINS = 40
"""Above this bin, the window alone keeps DC and hum out, by over 100 dB."""
CLIPPING = 0.99


class Extractor:
    """Measures Hann-windowed frames of one sample rate, in dB above `full_scale_db`'s reference."""

    def __init__(
        self,
        rate_hz: int,
        full_scale_db: float,
        band_hz: tuple[float, float] = DEFAULT_BAND_HZ,
        tone_hz: float | None = None,
    ) -> None:
        lowest_hz = tone_hz or band_hz[0]
        if lowest_hz + 2 * BIN_HZ > rate_hz / 2:
            raise UserError(
                f"Audio sampled at {rate_hz} Hz holds nothing at {lowest_hz:g} Hz. "
                "Record at a higher rate, or lower the site's band_hz and tone_hz."
            )
        self.length = round(rate_hz * FRAME_S)
        self._tone_hz = tone_hz
        window = _hann(self.length)
        self._window = window.astype(np.float32)
        self._without_hum = _hum_canceller(self.length, rate_hz)

        energy, *octaves = (band_bins(*edges) for edges in bands_hz(band_hz))
        nyquist = (self.length + 1) // 2
        self._band = slice(energy.start, min(energy.stop, nyquist))
        bands = [self._band, *(octave for octave in octaves if octave.stop <= nyquist)]
        # These have a column for the energy, for each octave and for the peak.
        bins = max(HUM_BINS, *(band.stop for band in bands))
        self._members = np.zeros((bins, len(bands) + 1), np.float32)
        for column, band in enumerate(bands):
            self._members[band, column] = 1
        level, octave = (LEVEL_STEP_DB, -32768, 32767), (OCTAVE_STEP_DB, 1, 255)
        scales = np.transpose([level, *[octave] * (len(bands) - 1), level])
        step_db, self._fewest_steps, self._most_steps = scales
        # Noise spreads over the window's bandwidth, but a tone's amplitude lands in one bin.
        gains = [*[2 / (window**2).mean()] * len(bands), 2 / window.mean() ** 2]
        self._steps_per_bel = 10 / step_db
        self._gains = (full_scale_db + 10 * np.log10(gains)) / step_db

    def measure(self, frames: Samples, late_s: Floats) -> Records:
        """Frames are (count, length). Each one's first sample is `late_s` after its UTC start."""
        records, rows = np.zeros(len(frames), RECORD), np.arange(len(frames))
        records["flags"] = _flags(frames)
        # Unscaled, numpy would work in double precision, and take six times as long.
        spectrum = np.fft.rfft(frames * self._window, norm="forward")[:, : len(self._members)]
        lowest = spectrum[:, :HUM_BINS].view(np.float32)
        lowest[:] = lowest @ self._without_hum
        squares = np.square(spectrum.view(np.float32))
        power = squares[:, ::2] + squares[:, 1::2]

        if self._tone_hz is None:
            peak_bin = power[:, self._band].argmax(axis=1) + self._band.start
            turned = peak_bin * late_s * (BIN_HZ * PHASE_STEPS)
        else:
            peak_bin = min(round(self._tone_hz / BIN_HZ), self._band.stop - 1)
            # A tone between bins turns the phase on its way to the middle of the window.
            turned = PHASE_STEPS * (
                self._tone_hz * late_s + (self._tone_hz / BIN_HZ - peak_bin) / 2
            )
        peak = spectrum[rows, peak_bin]
        phase = np.arctan2(peak.imag, peak.real) / PHASE_STEP_RAD - turned
        records["peak_bin"], records["peak_phase"] = peak_bin, np.rint(phase) % PHASE_STEPS

        powers = power @ self._members
        powers[:, -1] = power[rows, peak_bin]
        steps = np.rint(np.log10(powers + 1e-30) * self._steps_per_bel + self._gains)
        steps = steps.clip(self._fewest_steps, self._most_steps)
        records["level"], records["peak_level"] = steps[:, 0], steps[:, -1]
        records["octaves"][:, : steps.shape[1] - 2] = steps[:, 1:-1]
        return records


def _hann(length: int) -> Floats:
    return np.hanning(length + 1)[:-1]


@lru_cache(maxsize=8)
def _hum_canceller(length: int, rate_hz: int) -> Floats:
    """A projection that takes DC, drift and mains hum out of the lowest bins (real, imaginary).

    A filter would ring after every gap, and make a frame depend on those before it.
    """
    window, time_s = _hann(length), np.arange(length) / rate_hz
    hum = np.exp(2j * np.pi * np.outer(MAINS_HZ, time_s))
    unwanted = np.vstack([np.vander(time_s / FRAME_S, 2).T, hum.real, hum.imag])
    spectra = np.fft.rfft(unwanted * window)[:, :HUM_BINS].copy().view(float)
    basis = np.linalg.qr(spectra.T).Q
    return np.asarray(np.eye(2 * HUM_BINS) - basis @ basis.T, np.float32)


def _flags(frames: Samples) -> list[int]:
    lows, highs = frames.min(axis=1).tolist(), frames.max(axis=1).tolist()
    flags = [Flag.PRESENT.value] * len(frames)
    for row, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if low == high:
            flags[row] |= Flag.SILENT.value
        elif not -CLIPPING < low < high < CLIPPING:
            # Float audio may pass full scale unharmed. Only a rail holds two samples at one value.
            is_railed = int(np.count_nonzero(frames[row] == max(low, high, key=abs))) > 1
            flags[row] |= Flag.CLIPPED.value * is_railed
    return flags

"""From the samples of a frame to its record: band energy, FFT peak, octave levels and flags."""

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
        window = np.hanning(self.length + 1)[:-1]
        self._window = window.astype(np.float32)
        self._without_hum = _hum_canceller(window, rate_hz)

        energy, *octaves = (band_bins(*edges) for edges in bands_hz(band_hz))
        nyquist = (self.length + 1) // 2
        self._band = slice(energy.start, min(energy.stop, nyquist))
        bands = [self._band, *(octave for octave in octaves if octave.stop <= nyquist)]
        self._members = np.zeros((max(HUM_BINS, *(b.stop for b in bands)), len(bands)), np.float32)
        for column, band in enumerate(bands):
            self._members[band, column] = 1
        # Noise spreads over the window's bandwidth, but a tone's amplitude lands in one bin.
        self._band_db = full_scale_db + 10 * np.log10(2 / (self.length * (window**2).sum()))
        self._peak_db = full_scale_db + 10 * np.log10(2 / window.sum() ** 2)

    def measure(self, frames: Samples, late_s: Floats) -> Records:
        """Frames are (count, length). Each one's first sample is `late_s` after its UTC start."""
        records = np.zeros(len(frames), RECORD)
        records["flags"] = _flags(frames)
        spectrum = np.fft.rfft(frames * self._window)[:, : len(self._members)]
        lowest = spectrum[:, :HUM_BINS].view(np.float32)
        lowest[:] = lowest @ self._without_hum
        power = np.square(spectrum.real) + np.square(spectrum.imag)

        bands_db = _decibels(power @ self._members) + self._band_db
        records["level"] = _hundredths(bands_db[:, 0])
        octaves = np.rint(bands_db[:, 1:] / OCTAVE_STEP_DB).clip(1, 255)
        records["octaves"][:, : octaves.shape[1]] = octaves

        if self._tone_hz is None:
            peak_bin = power[:, self._band].argmax(axis=1) + self._band.start
        else:
            peak_bin = np.full(len(frames), min(round(self._tone_hz / BIN_HZ), self._band.stop - 1))
        peak = np.arange(len(frames)), peak_bin
        peak_hz = self._tone_hz or peak_bin * BIN_HZ
        # A tone between bins turns the phase on its way to the middle of the window.
        turns = peak_hz * late_s + (peak_hz / BIN_HZ - peak_bin) / 2
        phase_rad = np.angle(spectrum[peak]) - 2 * np.pi * turns
        records["peak_bin"] = peak_bin
        records["peak_level"] = _hundredths(_decibels(power[peak]) + self._peak_db)
        records["peak_phase"] = np.rint(phase_rad / PHASE_STEP_RAD) % 65536
        return records


def _hum_canceller(window: Floats, rate_hz: int) -> Floats:
    """A projection that takes DC, drift and mains hum out of the lowest bins (real, imaginary).

    A filter would ring after every gap, and make a frame depend on those before it.
    """
    time_s = np.arange(len(window)) / rate_hz
    hum = np.exp(2j * np.pi * np.outer(MAINS_HZ, time_s))
    unwanted = np.vstack([np.vander(time_s / FRAME_S, 2).T, hum.real, hum.imag])
    spectra = np.fft.rfft(unwanted * window)[:, :HUM_BINS].copy().view(float)
    basis = np.linalg.qr(spectra.T).Q
    return np.asarray(np.eye(2 * HUM_BINS) - basis @ basis.T, np.float32)


def _flags(frames: Samples) -> list[int]:
    flags = []
    for frame, low, high in zip(
        frames, frames.min(1).tolist(), frames.max(1).tolist(), strict=True
    ):
        extreme = max(low, high, key=abs)
        if low == high:
            flags.append(Flag.PRESENT | Flag.SILENT)
        # Float audio may pass full scale unharmed. Only a rail holds two samples at one value.
        elif abs(extreme) >= CLIPPING and np.count_nonzero(frame == extreme) > 1:
            flags.append(Flag.PRESENT | Flag.CLIPPED)
        else:
            flags.append(Flag.PRESENT)
    return list(map(int, flags))


def _decibels(power: Floats) -> Floats:
    return np.asarray(10 * np.log10(power + 1e-30))


def _hundredths(level_db: Floats) -> Floats:
    return np.asarray(np.rint(level_db / LEVEL_STEP_DB).clip(-32768, 32767))

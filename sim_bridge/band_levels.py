"""The levels that nodes would measure, straight from the channel, with no audio in between."""

import numpy as np
from scipy.special import digamma, polygamma

from hydrofix.core.arrays import Complexes, Floats
from hydrofix.core.frames import BIN_HZ, band_bins, bands_hz
from hydrofix.sim_bridge.channel import ambient_noise_db
from hydrofix.sim_bridge.vessel import Signature, Tone


class BandModel:
    """Powers in the seven bands of `core.frames.levels_db`."""

    def __init__(self, band_hz: tuple[float, float]) -> None:
        self._band_hz = band_hz
        bands = [band_bins(*edges) for edges in bands_hz(band_hz)]
        self.bins = max(band.stop for band in bands)
        self.frequency_hz = np.arange(self.bins, dtype=float) * BIN_HZ
        self._members = np.zeros((self.bins, len(bands)), np.float32)
        for column, band in enumerate(bands):
            self._members[band, column] = 1

    def received(self, response: Complexes, signature: Signature | Tone) -> Floats:
        """From a source of 0 dB through responses (..., bins), shaped (..., 7)."""
        radiated = signature.bin_powers(self._band_hz, self.bins).astype(np.float32)
        return np.asarray(abs(response) ** 2 @ (self._members * radiated[:, None]))

    def noise(self, density: Floats) -> Floats:
        """From spectral densities (..., bins), shaped (..., 7)."""
        return np.asarray(density * BIN_HZ @ self._members)

    def ambient(self, noise_db: float) -> Floats:
        return self.noise(self._ambient_density(noise_db))

    def scatter_db(self, frames: int) -> Floats:
        """The standard deviation of a band's level, in dB, once pooled over frames of noise."""
        return 10 / np.log(10) * np.sqrt(polygamma(1, self._freedom()) / frames)

    def pooling_bias_db(self) -> Floats:
        """How far a mean of noisy decibels lies above the decibels of the mean power."""
        return 10 / np.log(10) * (digamma(self._freedom()) - np.log(self._freedom()))

    def _freedom(self) -> Floats:
        """A band's power in one frame is about gamma distributed, with this shape."""
        powers = self._ambient_density(0)
        bins = (powers @ self._members) ** 2 / (powers**2 @ self._members)
        # A Hann window ties each bin to its neighbours, so about half are independent.
        return np.asarray(bins / 1.94 + 0.35)

    def _ambient_density(self, noise_db: float) -> Floats:
        return 10 ** (ambient_noise_db(noise_db, self.frequency_hz) / 10)

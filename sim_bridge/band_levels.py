"""The levels that nodes would measure, straight from the channel, with no audio in between."""

import numpy as np
from scipy.special import digamma, polygamma

from hydrofix.core.arrays import Floats
from hydrofix.core.frames import BIN_HZ, band_bins, bands_hz
from hydrofix.sim_bridge.channel import Channel, ambient_noise_db
from hydrofix.sim_bridge.vessel import Signature


class BandModel:
    """Powers in the seven bands of `core.frames.levels_db`."""

    def __init__(self, band_hz: tuple[float, float]) -> None:
        self._band_hz = band_hz
        bands = [band_bins(*edges) for edges in bands_hz(band_hz)]
        self._bins = max(band.stop for band in bands)
        self._members = np.zeros((self._bins, len(bands)), np.float32)
        for column, band in enumerate(bands):
            self._members[band, column] = 1

    def received(
        self, channel: Channel, signature: Signature, range_m: Floats, time_s: float
    ) -> Floats:
        """From a vessel of 0 dB at ranges (..., links), shaped (..., links, 7)."""
        response = channel.response(range_m, time_s, BIN_HZ, self._bins)
        radiated = signature.bin_powers(self._band_hz, self._bins).astype(np.float32)
        return np.asarray(abs(response) ** 2 @ (self._members * radiated[:, None]))

    def ambient(self, noise_db: float) -> Floats:
        return np.asarray(self._ambient_bins(noise_db) @ self._members)

    def scatter_db(self, frames: int) -> Floats:
        """The standard deviation of a band's level, in dB, once pooled over frames of noise."""
        return np.asarray(10 / np.log(10) * np.sqrt(polygamma(1, self._freedom()) / frames))

    def pooling_bias_db(self) -> Floats:
        """How far a mean of noisy decibels lies above the decibels of the mean power."""
        return np.asarray(10 / np.log(10) * (digamma(self._freedom()) - np.log(self._freedom())))

    def _freedom(self) -> Floats:
        """A band's power in one frame is about gamma distributed, with this shape."""
        powers = self._ambient_bins(0)
        bins = (powers @ self._members) ** 2 / (powers**2 @ self._members)
        # A Hann window ties each bin to its neighbours, so about half are independent.
        return np.asarray(bins / 1.94 + 0.35)

    def _ambient_bins(self, noise_db: float) -> Floats:
        frequency_hz = np.arange(self._bins, dtype=float) * BIN_HZ
        return 10 ** (ambient_noise_db(noise_db, frequency_hz) / 10) * BIN_HZ

"""What a vessel radiates: blade-rate lines over cavitation noise, unevenly around its hull."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.frames import BIN_HZ, band_bins


@dataclass(frozen=True)
class Signature:
    """One vessel's spectrum, at no particular level."""

    blade_rate_hz: float
    modulation: float
    """The depth to which each passing blade modulates the cavitation."""
    line_powers: Floats
    """Of the blade rate's harmonics, from the first."""
    hump_hz: float
    slope_db_per_octave: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        blade_rate_hz = rng.uniform(10, 60)
        hump_hz = 100 * 6 ** rng.random()
        slope = rng.uniform(-8, -4)
        line_hz = blade_rate_hz * np.arange(1, 21)
        # Lines stand about this far above the cavitation in a 1 Hz band, and fade with order.
        excess_db = rng.uniform(10, 25) + rng.normal(0, 5, 20) - 0.6 * np.arange(20)
        powers = _hump(line_hz, hump_hz, slope) * 10 ** (excess_db / 10)
        return cls(blade_rate_hz, rng.uniform(0.1, 0.5), powers, hump_hz, slope)

    @property
    def line_hz(self) -> Floats:
        return self.blade_rate_hz * np.arange(1, len(self.line_powers) + 1)

    def cavitation_per_hz(self, frequency_hz: Floats) -> Floats:
        return _hump(frequency_hz, self.hump_hz, self.slope_db_per_octave)

    def bin_powers(self, band_hz: tuple[float, float], bins: int) -> Floats:
        """The power in each 25 Hz bin from 0 Hz, scaled so that the band holds 1."""
        powers = self._raw_bin_powers(bins)
        return powers / self.power_in(band_hz)

    def power_in(self, band_hz: tuple[float, float]) -> float:
        band = band_bins(*band_hz)
        return float(self._raw_bin_powers(band.stop)[band].sum())

    def _raw_bin_powers(self, bins: int) -> Floats:
        lines = np.bincount(np.rint(self.line_hz / BIN_HZ).astype(int), self.line_powers, bins)
        return self.cavitation_per_hz(np.arange(bins, dtype=float) * BIN_HZ) * BIN_HZ + lines[:bins]


@dataclass(frozen=True)
class Tone:
    """The tracking paper's vessel: one line."""

    frequency_hz: float

    def bin_powers(self, band_hz: tuple[float, float], bins: int) -> Floats:
        """The share in each 25 Hz bin from 0 Hz, as a Hann window spreads it."""
        apart = np.arange(bins) - self.frequency_hz / BIN_HZ
        return np.asarray(
            (np.sinc(apart) + (np.sinc(apart - 1) + np.sinc(apart + 1)) / 2) ** 2 / 1.5
        )


def _hump(frequency_hz: Floats, hump_hz: float, slope_db_per_octave: float) -> Floats:
    """Rises by 6 dB an octave below the hump, and falls at the slope above it."""
    ratio2 = (frequency_hz / hump_hz) ** 2
    return ratio2 * (1 + ratio2) ** (slope_db_per_octave / (20 * np.log10(2)) - 1)


@dataclass(frozen=True)
class Aspect:
    """How radiation changes with the bearing from the bow: a lopsided pattern of lobes."""

    weights_db: Floats
    turns_rad: Floats

    @classmethod
    def draw(cls, rng: np.random.Generator, swing_db: float) -> Self:
        """A pattern that reaches `swing_db` above or below its mean."""
        shape = cls(rng.random(2), rng.uniform(0, 2 * np.pi, 2))
        peak = abs(shape.gain_db(np.linspace(0, 2 * np.pi, 72))).max()
        return cls(shape.weights_db * swing_db / peak, shape.turns_rad)

    def gain_db(self, bearing_rad: Floats) -> Floats:
        (one, two), (one_rad, two_rad) = self.weights_db, self.turns_rad
        return np.asarray(
            one * np.cos(bearing_rad - one_rad) + two * np.cos(2 * bearing_rad - two_rad)
        )

    def towards_db(self, offsets_m: Floats, heading_rad: Floats) -> Floats:
        """The gain (..., nodes) towards nodes at offsets (..., nodes, 2) from the vessel."""
        bearing_rad = np.arctan2(offsets_m[..., 1], offsets_m[..., 0])
        return self.gain_db(bearing_rad - heading_rad[..., None])

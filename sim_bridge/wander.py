"""Slow random variation that is a smooth function of time."""

import numpy as np
from numpy.typing import ArrayLike

from hydrofix.core.arrays import Floats

TERMS = 4


class Wander:
    """Independent processes of unit variance, whose correlation falls as exp(−lag / memory).

    Each is a few sinusoids with frequencies drawn from the Lorentzian spectrum of a first-order
    autoregression. Unlike that recursion it has no steps to click on, and can be read at any time
    in any order, so a seed gives the same sea whatever the block size.
    """

    def __init__(self, rng: np.random.Generator, shape: tuple[int, ...], memory_s: float) -> None:
        # The spectrum's tail is cut at 20 times its width, to keep the process smooth.
        quantile = rng.random((TERMS, *shape), np.float32) * np.float32(np.arctan(20))
        self._rad_per_s = np.tan(quantile) / np.float32(memory_s)
        self._phase_rad = rng.random((TERMS, *shape), np.float32) * np.float32(2 * np.pi)

    def at(self, time_s: ArrayLike, first: int | None = None) -> Floats:
        """The values at times that broadcast against the shape; of its `first` rows, if given."""
        # Single precision would step once a run is hours old.
        turns = self._rad_per_s[:, :first] * (np.asarray(time_s, float) / (2 * np.pi))
        angle_rad = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
        total: Floats = np.sin(angle_rad + self._phase_rad[:, :first]).sum(axis=0)
        return total * np.float32(np.sqrt(2 / TERMS))

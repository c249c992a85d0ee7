"""What a tracker learns from: a vessel's passages, as imperfect nodes report them."""

import warnings
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.core.frames import OCTAVES

BANDS = 1 + OCTAVES


class Episodes(NamedTuple):
    """Arrays that open with (episodes, steps), or with (steps,) for a single episode."""

    levels_db: Floats
    """(..., nodes, 7), NaN where missing."""
    noise_db: Floats
    """(..., nodes, 7): the noise floors as they would be tracked, NaN until they are known."""
    covariance: Floats
    """(..., nodes × (nodes + 1)), or (..., 0) for a site that uses power."""
    elapsed_s: Floats
    position_m: Floats
    """(..., 3), whether or not the vessel is running."""
    bias_db: Floats
    """(..., nodes): how much too loud each node reads, by its gain or by a noise beside it."""
    scene: Integers

    @classmethod
    def of(
        cls,
        levels_db: Floats,
        noise_db: Floats,
        covariance: Floats | None,
        elapsed_s: Floats,
        place_m: Floats,
        up_m: float,
        bias_db: Floats | float,
        scene: Integers,
    ) -> Episodes:
        """One episode, in single precision."""
        covariance = np.empty((len(scene), 0)) if covariance is None else covariance
        position_m = np.c_[place_m, np.full(len(scene), up_m)]
        bias_db = np.where(np.isnan(levels_db[..., 0]), 0, bias_db)
        parts = levels_db, noise_db, covariance, elapsed_s, position_m, bias_db
        return cls._make([*(np.asarray(part, np.float32) for part in parts), scene])


def power_of(level_db: Floats) -> Floats:
    return np.exp(np.asarray(level_db, np.float32) * np.float32(np.log(10) / 10))


def decibels_of(power: Floats) -> Floats:
    return np.log(power) * np.float32(10 / np.log(10))


def median_over(levels_db: Floats, axis: int | tuple[int, ...]) -> Floats:
    """NaN for a band with no level at all, which is no cause for a warning."""
    with warnings.catch_warnings(action="ignore"):
        return np.nanmedian(levels_db, axis)

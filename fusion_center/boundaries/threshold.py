"""How much evidence a wall needs, for a stated rate of false alarms in Gaussian noise."""

from functools import cache

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.layout import Layout

FALSE_ALARMS_PER_PING = 2.5e-4
LOOKS_PER_CELL = 5
"""A search off the grid gives noise more than one chance in a cell. Measured in open water."""


def threshold(layout: Layout, echoes: Echoes) -> float:
    """The sum of magnitudes that noise alone reaches, at any image, once in so many pings."""
    aperture_m = np.sqrt(layout.receivers_m.var(axis=0).mean())
    distances = 2 * layout.reach_m / echoes.width_m
    bearings = (1 + 2 * np.pi * aperture_m / echoes.width_m) ** (layout.dimensions - 1)
    sums, chances = _rayleigh_sum(len(layout.receivers_m))
    looks = LOOKS_PER_CELL * distances * bearings
    return float(sums[(chances * looks < FALSE_ALARMS_PER_PING).argmax()])


@cache
def _rayleigh_sum(count: int) -> tuple[Floats, Floats]:
    """Values of a sum of noise magnitudes, and the chance of exceeding each."""
    step = 0.02
    magnitude = np.arange(0, 7, step)
    one = 2 * magnitude * np.exp(-(magnitude**2)) * step
    density = one
    for _ in range(count - 1):
        density = np.convolve(density, one)
    return step * np.arange(len(density)), density[::-1].cumsum()[::-1]

"""Every wall that might be, coarsely: a row for each range, and a column for each normal."""

from functools import cached_property

import numpy as np

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.layout import Layout

ROWS = 101
SPHERE_POINTS = 2500


class Cells:
    """Rows run from 0 to `reach_m` about an origin."""

    def __init__(
        self, layout: Layout, origin_m: Floats, reach_m: float, normals: Floats, turn_rad: float
    ) -> None:
        self.layout, self.origin_m, self.reach_m = layout, origin_m, reach_m
        self.normals, self.turn_rad, self.row_m = normals, turn_rad, reach_m / (ROWS - 1)
        self.ranges_m = (self.row_m * np.arange(ROWS)[:, None]).astype(np.float32)
        self._emitters_m = (layout.emitters_m - origin_m) @ normals.T
        self._receivers_m = (layout.receivers_m - origin_m) @ normals.T
        self._places: Integers | None = None

    @classmethod
    def in_every_direction(cls, layout: Layout) -> Cells:
        """On a Fibonacci spiral, whose points lie evenly over the sphere."""
        numbers = np.arange(SPHERE_POINTS) + 0.5
        up, azimuth_rad = 1 - 2 * numbers / SPHERE_POINTS, np.pi * (3 - 5**0.5) * numbers
        level = np.sqrt(1 - up**2)
        normals = np.c_[level * np.cos(azimuth_rad), level * np.sin(azimuth_rad), up]
        turn_rad = 1.2 * np.sqrt(4 * np.pi / SPHERE_POINTS)
        return Cells(layout, layout.centre_m, layout.reach_m, normals, turn_rad)

    @cached_property
    def possible(self) -> Booleans:
        """The walls that have every instrument on one side."""
        outermost_m = np.maximum(self._emitters_m, self._receivers_m).max(axis=0)
        return ~self.within(outermost_m - self.row_m / 2)

    def within(self, ranges_m: Floats) -> Booleans:
        """The cells that are nearer than a range, given for each normal."""
        return self.ranges_m < ranges_m.astype(np.float32)

    @property
    def span_m(self) -> float:
        """About how much the path varies within one cell."""
        return 2 * self.row_m + self.layout.lever_m * self.turn_rad * 0.7

    def places(self, echoes: Echoes, step_m: float, length: int) -> Integers:
        """How many steps along its trace each cell's echo lies: (channels, rows, columns)."""
        if self._places is None:
            channels, columns = self._receivers_m.shape
            self._places = np.empty((channels, ROWS, columns), np.min_scalar_type(length))
            # A path's square is a quadratic in the range: 4 (ρ − n·e) (ρ − n·r) + |e − r|².
            powers = (self.ranges_m ** np.arange(3) / step_m**2).astype(np.float32)
            factors = np.full((channels, 3, columns), 4, np.float32)
            factors[:, 0] *= self._emitters_m * self._receivers_m
            factors[:, 0] += self.layout.direct_m[:, None] ** 2
            factors[:, 1] *= -self._emitters_m - self._receivers_m
            firsts = ((echoes.first_m - echoes.step_m / 2) / step_m).astype(np.float32)
            for places, own, first in zip(self._places, factors, firsts, strict=True):
                steps = powers @ own
                steps.clip(max(first + 0.5, 0) ** 2, (first + length - 0.5) ** 2, out=steps)
                places[:] = np.subtract(np.sqrt(steps, out=steps), first, out=steps)
        return self._places

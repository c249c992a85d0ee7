"""Where a vessel goes: along given waypoints, or on a random tour of the array."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import radius_m
from hydrofix.core.site import Site

SPIRAL_STEPS = 50
SPIRAL_STEP_S = 6.0


@dataclass(frozen=True)
class Route:
    """Straight legs between corners (n, 2), reached at the times (n,)."""

    times_s: Floats
    corners_m: Floats
    repeats: bool = False

    @classmethod
    def through(cls, corners_m: Floats, speed_mps: Floats | float, repeats: bool = False) -> Self:
        """At one speed, or at a speed for each leg. Unless it repeats, it stops at the end."""
        legs_m = np.linalg.norm(np.diff(corners_m, axis=0), axis=1)
        return cls(np.concatenate([[0], np.cumsum(legs_m / speed_mps)]), corners_m, repeats)

    def position_m(self, time_s: Floats | float) -> Floats:
        """East and north, shaped (..., 2)."""
        if self.repeats:
            time_s = time_s % self.times_s[-1]
        return np.stack([np.interp(time_s, self.times_s, axis) for axis in self.corners_m.T], -1)

    def heading_rad(self, time_s: Floats | float) -> Floats:
        """Anticlockwise from east, over the last two seconds."""
        moved_m = self.position_m(time_s) - self.position_m(time_s - 2)
        return np.arctan2(moved_m[..., 1], moved_m[..., 0])


def coverage_m(site: Site) -> Floats:
    """The convex area to track in, as anticlockwise corners (n, 2). By default, the array's."""
    if site.tracker.coverage_m:
        return hull_m(np.array(site.tracker.coverage_m), "The corners of coverage_m")
    if site.target.route == "spiral":
        around = np.exp(2j * np.pi * np.arange(24) / 24) * 2.2 * _array_radius_m(site)
        return np.c_[around.real, around.imag] + site.positions_m[:, :2].mean(axis=0)
    return hull_m(site.positions_m[:, :2], "The nodes")


def hull_m(points_m: Floats, what: str) -> Floats:
    try:
        return points_m[ConvexHull(points_m).vertices]
    except QhullError:
        raise UserError(
            f"{what} enclose no area to track in. It takes three or more, not all in one line, or "
            "the area's corners as coverage_m under [tracker]."
        ) from None


def random_points_m(rng: np.random.Generator, polygon_m: Floats, count: int) -> Floats:
    """Points (count, 2), uniform over a convex polygon."""
    spokes = polygon_m[1:] - polygon_m[0]
    areas = abs(spokes[:-1, 0] * spokes[1:, 1] - spokes[:-1, 1] * spokes[1:, 0])
    triangle = rng.choice(len(areas), count, p=areas / areas.sum())
    _, along, across = rng.dirichlet((1, 1, 1), count).T[..., None]
    return np.asarray(polygon_m[0] + along * spokes[triangle] + across * spokes[triangle + 1])


def random_tour(
    rng: np.random.Generator, waypoints_m: Floats, speed_mps: tuple[float, float]
) -> Route:
    """An endless loop past waypoints (n, 2), with round turns and a speed that drifts in a span."""
    loop = np.column_stack([waypoints_m, rng.uniform(*speed_mps, len(waypoints_m))])
    # Cutting corners only ever averages, so the tour stays inside any convex area of its waypoints.
    for cut in (0.15, 0.25, 0.25, 0.25):
        leg = np.roll(loop, -1, axis=0) - loop
        loop = np.stack([loop + cut * leg, loop + (1 - cut) * leg], axis=1).reshape(-1, 3)
    corners_m = np.vstack([loop[:, :2], loop[:1, :2]])
    return Route.through(corners_m, np.maximum(loop[:, 2], 1e-6), repeats=True)


def random_spirals_m(rng: np.random.Generator, count: int, array_m: float = 1000) -> Floats:
    """The tracking paper's spirals about the origin, for an array of that radius: (count, 51, 2).

    Each doubles its radius within at most one turn. The paper's text gives another formula; this
    is the one that its results come from.
    """
    start_m = array_m * rng.uniform(0.1, 1.1, (count, 1))
    turn_rad, phase_rad = rng.uniform(0, 2 * np.pi, (2, count, 1))
    along = np.linspace(0, 1, SPIRAL_STEPS + 1)
    points = start_m * (1 + along) * np.exp(1j * (turn_rad * along + phase_rad))
    return np.stack([points.real, points.imag], axis=-1)


def random_spiral(rng: np.random.Generator, site: Site) -> Route:
    """Out along one of the paper's spirals about the array, and back, without end."""
    (out_m,) = random_spirals_m(rng, 1, _array_radius_m(site))
    corners_m = np.vstack([out_m, out_m[-2::-1]]) + site.positions_m[:, :2].mean(axis=0)
    return Route(SPIRAL_STEP_S * np.arange(len(corners_m), dtype=float), corners_m, repeats=True)


def _array_radius_m(site: Site) -> float:
    return radius_m(site.positions_m[:, :2])

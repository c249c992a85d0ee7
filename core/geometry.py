"""Plane geometry of an array, and its place on the globe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hydrofix.core.arrays import Floats

MAX_RADIUS_M = 30_000
LEVEL = 0.01
"""A plane whose slope squared is less has no line on a chart."""
ELLIPSE_95 = 5.991
"""The squared Mahalanobis radius that holds 95% of a two-dimensional Gaussian."""


@dataclass(frozen=True)
class LocalFrame:
    """East and north, in metres, on the plane that touches WGS 84 at an origin."""

    lat: float
    lon: float

    def to_metres(self, lat_lon: Floats) -> Floats:
        """(..., 2) degrees to (..., 2) metres."""
        from pymap3d import geodetic2enu

        east, north, up = geodetic2enu(lat_lon[..., 0], lat_lon[..., 1], 0, self.lat, self.lon, 0)
        # Keep the true distance, or a point across the globe would project close to the origin.
        flat = np.maximum(np.hypot(east, north), 1e-9)
        return np.asarray(np.stack([east, north], -1) * (np.hypot(flat, up) / flat)[..., None])

    def to_degrees(self, east_m: float, north_m: float) -> tuple[float, float]:
        from pymap3d import enu2geodetic

        lat, lon, _ = enu2geodetic(east_m, north_m, 0, self.lat, self.lon, 0)
        return round(float(lat), 8), round(float(lon), 8)


def find_stray(positions_m: Floats) -> tuple[int, float] | None:
    """The index and distance of a node too far from the rest to be meant, if there is one."""
    distances_m = np.linalg.norm(positions_m - np.median(positions_m, axis=0), axis=1)
    farthest = int(distances_m.argmax())
    if distances_m[farthest] <= MAX_RADIUS_M:
        return None
    return farthest, float(distances_m[farthest])


def distance_outside_m(points_m: Floats, polygon_m: Floats) -> Floats:
    """How far points (..., 2) lie beyond the nearest edge line of a convex polygon.

    The polygon, (corners, 2), runs anticlockwise. The result is negative inside it.
    """
    edges = np.roll(polygon_m, -1, axis=0) - polygon_m
    outward = edges[:, ::-1] * (1, -1) / np.linalg.norm(edges, axis=1, keepdims=True)
    beyond: Floats = (points_m @ outward.T - (polygon_m * outward).sum(axis=1)).max(axis=-1)
    return beyond


def meets_polygon(start_m: Sequence[float], end_m: Sequence[float], polygon_m: Floats) -> bool:
    """Whether a stride ends inside a polygon (corners, 2), convex or not, or crosses its edge."""
    corners = (polygon_m - end_m) @ (1, 1j)
    following, stride = np.roll(corners, -1), complex(*start_m) - complex(*end_m)
    # Turned so that the stride runs back along the real axis from 0, where its end is.
    turn = np.exp(-1j * np.angle(stride))
    corners, following = corners * turn, following * turn
    across = (corners.imag > 0) != (following.imag > 0)
    first, second = corners[across], following[across]
    crossings = first.real + (second - first).real * first.imag / (first - second).imag
    return bool((crossings > 0).sum() % 2 or ((crossings > 0) & (crossings < abs(stride))).any())


def waterline(
    normal: Sequence[float], range_m: float, centre_m: Sequence[float]
) -> tuple[Floats, Floats] | None:
    """Where a plane cuts the centre's depth: its nearest point and direction, unless level."""
    level = np.array(normal[:2])
    if (square := level @ level) < LEVEL:
        return None
    foot_m = centre_m[:2] + (range_m - np.dot(normal, centre_m)) * level / square
    return foot_m, level[::-1] * (1, -1) / math.sqrt(square)


def radius_m(polygon_m: Floats) -> float:
    """The distance from a polygon's mean corner to its farthest."""
    return float(np.linalg.norm(polygon_m - polygon_m.mean(axis=0), axis=1).max())


def ellipse_outline_m(covariance_m2: ArrayLike) -> Floats:
    """Points (n, 2) on the 95% ellipse, about its centre."""
    angles = np.linspace(0, 2 * np.pi, 49)
    shape = np.linalg.cholesky(ELLIPSE_95 * np.asarray(covariance_m2))
    return np.asarray(np.c_[np.cos(angles), np.sin(angles)] @ shape.T)


def semi_major_axis_m(covariance_m2: ArrayLike) -> float:
    """Half the length of the 95% ellipse."""
    (east, both), (_, north) = np.asarray(covariance_m2).tolist()
    return math.sqrt(ELLIPSE_95 * ((east + north) / 2 + math.hypot((east - north) / 2, both)))

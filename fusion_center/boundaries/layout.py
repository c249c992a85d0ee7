"""Where the instruments are, and the geometry of an echo.

A wall n·p = ρ sounds like a second emitter at the mirror image of the first, e + 2 (ρ − n·e) n.
The search works on such images, whose distance to a receiver is the echo's path. A channel is one
receiver in one ping. If the emitter moves, a wall is known by the image of its mean place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hydrofix.core.arrays import Booleans, Floats
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.core.waveform import LEARNT

MIN_RECEIVERS, MAX_RECEIVERS = 4, 128
MAX_DIRECT_M = 4000
THINNEST = 0.02
MARGIN = 1.15
"""The search goes this far past the stated range, so that a wall at the limit is seen whole."""
TAPE_ERROR = 0.0015
NUDGE_M = 1e-4


@dataclass(frozen=True)
class Layout:
    emitter_m: Floats
    receivers_m: Floats
    """(channels, 3)"""
    max_range_m: float
    position_error_m: float = 0.0
    dimensions: int = 2
    """In two, walls are upright, and an image keeps the emitter's depth."""
    moved_m: Floats | None = None
    """(channels, 3): from `emitter_m` to where the emitter was, if it moved."""

    @classmethod
    def of(cls, site: Site, emitter_m: Sequence[float] | None = None) -> Self:
        ping = site.required_ping
        if not MIN_RECEIVERS <= len(site.nodes) <= MAX_RECEIVERS:
            raise UserError(
                f"Walls need {MIN_RECEIVERS} to {MAX_RECEIVERS} nodes, and this site has "
                f"{len(site.nodes)}."
            )
        error_m = cls.stated_error_m(site)
        place_m = np.array(site.required_emitter_m if emitter_m is None else emitter_m, float)
        layout = cls(place_m, site.positions_m, ping.max_range_m, error_m, ping.dimensions)
        layout.require_spread()
        if layout.direct_m.max() > MAX_DIRECT_M:
            raise UserError(
                f"The emitter is {layout.direct_m.max():,.0f} m from a node. Give emitter_m in "
                f"the nodes' frame, within {MAX_DIRECT_M:,} m of each."
            )
        return layout

    @staticmethod
    def stated_error_m(site: Site) -> float:
        """The key's default is meant for a harbour, and would blur every echo in a tank."""
        ping = site.required_ping
        if "position_error_m" in site.model_fields_set:
            return site.position_error_m
        # A pulse that must be learnt comes from real instruments, which a tape measure placed.
        return TAPE_ERROR * ping.max_range_m if ping.waveform.lower() == LEARNT else 0.0

    @classmethod
    def of_pings(cls, layouts: Sequence[Self]) -> Self:
        emitters_m = np.vstack([one.emitters_m for one in layouts])
        moved_m = emitters_m - (mean_m := emitters_m.mean(axis=0))
        return replace(
            layouts[0],
            emitter_m=mean_m,
            receivers_m=np.vstack([one.receivers_m for one in layouts]),
            position_error_m=max(one.position_error_m for one in layouts),
            moved_m=moved_m if np.ptp(emitters_m, axis=0).any() else None,
        )

    def require_spread(self) -> None:
        spreads_m, _ = self.axes
        if spreads_m[1] <= THINNEST * spreads_m[0]:
            seen = "Seen from above, the" if self.dimensions == 2 else "The"
            raise UserError(
                f"{seen} usable nodes lie in one line, so every wall is ambiguous: they cannot "
                "tell it from its mirror image. Move one off the line."
            )

    def only(self, kept: Booleans) -> Self:
        return self if kept.all() else replace(self, receivers_m=self.receivers_m[kept])

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """The receivers' spread along each principal axis, the widest first, and those axes."""
        flat_m = self.receivers_m[:, : self.dimensions]
        _, spreads_m, axes = np.linalg.svd(flat_m - flat_m.mean(axis=0), full_matrices=False)
        return spreads_m, axes

    @cached_property
    def emitters_m(self) -> Floats:
        """(channels, 3)"""
        return self.emitter_m + (0 * self.receivers_m if self.moved_m is None else self.moved_m)

    @cached_property
    def centre_m(self) -> Floats:
        return (self.emitter_m + self.receivers_m.mean(axis=0)) / 2

    @cached_property
    def direct_m(self) -> Floats:
        return np.asarray(np.linalg.norm(self.receivers_m - self.emitters_m, axis=1))

    @property
    def reach_m(self) -> float:
        return MARGIN * self.max_range_m

    @cached_property
    def lever_m(self) -> float:
        """About how much a path changes as a wall turns by a radian about the centre."""
        return float((2 * self._off_centre_m + self.direct_m / 2).mean())

    def paths_m(self, images_m: Floats) -> Floats:
        """From images (..., 3) to each receiver: (..., channels)."""
        # About the emitter, so that a far origin costs no digits.
        beyond_m = (images_m - self.emitter_m).reshape(-1, 3).T
        # Channels come first in memory, since numpy is slow along a short last axis.
        squares_m2 = np.add.reduce(beyond_m * beyond_m)
        excess_m2 = squares_m2 - self._twice_apart_m @ beyond_m
        if self.moved_m is not None:
            excess_m2 *= 1 - 2 * self.moved_m @ beyond_m / (squares_m2 + 1e-12)
            excess_m2 *= squares_m2 > 1e-9
        paths_m = np.sqrt(abs(self.direct_m**2 + excess_m2.T))
        return np.asarray(paths_m.reshape(*images_m.shape[:-1], len(excess_m2)))

    @cached_property
    def _twice_apart_m(self) -> Floats:
        return 2 * (self.receivers_m - self.emitter_m)

    def slopes(self, images_m: Floats) -> Floats:
        """How each path grows as an image moves: (..., channels, dimensions)."""
        if self.moved_m is not None:
            nudged_m = self.paths_m(images_m[..., None, :] + NUDGE_M * np.eye(self.dimensions, 3))
            return (nudged_m - self.paths_m(images_m)[..., None, :]).mT / NUDGE_M
        offsets_m = (images_m[..., None, :] - self.receivers_m)[..., : self.dimensions]
        return offsets_m / (self.paths_m(images_m)[..., None] + 1e-9)

    def longest_paths_m(self, range_m: float) -> Floats:
        """A bound on each receiver's echo from any wall within a range of the centre."""
        return np.hypot(self.direct_m, 2 * (range_m + self._off_centre_m))

    @cached_property
    def _off_centre_m(self) -> Floats:
        """Of the point midway between each channel's emitter and receiver."""
        middles_m = (self.emitters_m + self.receivers_m) / 2
        return np.asarray(np.linalg.norm(middles_m - self.centre_m, axis=1))

    def outermost_m(self, normals: Floats) -> Floats:
        """How far from the centre the instruments reach along normals (..., 3)."""
        instruments_m = np.vstack([self.emitters_m, self.receivers_m]) - self.centre_m
        return np.asarray((normals @ instruments_m.T).max(axis=-1))

    def image_m(self, normals: Floats, ranges_m: Floats) -> Floats:
        """Of walls with normals (..., 3) at ranges (...) from the site's origin."""
        beyond_m = ranges_m - normals @ self.emitter_m
        return np.asarray(self.emitter_m + 2 * beyond_m[..., None] * normals)

    def walls(self, images_m: Floats) -> tuple[Floats, Floats]:
        """The normals, pointing away from the instruments, and the ranges from their centre."""
        beyond_m = images_m - self.emitter_m
        normals = beyond_m / (np.sqrt(np.vecdot(beyond_m, beyond_m))[..., None] + 1e-12)
        return normals, np.vecdot(normals, (images_m + self.emitter_m) / 2 - self.centre_m)

    def wall(self, image_m: Floats) -> tuple[Floats, float]:
        """The same for one image, with its signed range from the site's origin."""
        normal, range_m = self.walls(image_m)
        return normal, float(range_m + normal @ self.centre_m)


def across(normals: Floats) -> Floats:
    """Two unit vectors along each wall, the first of them level: (..., 2, 3)."""
    east, north, up = normals.T
    east = east + 1e-30
    flat = np.sqrt(east**2 + north**2)
    cos, sin = east / flat, north / flat
    return np.array([[-sin, -up * cos], [cos, -up * sin], [0 * up, flat]]).T

"""Where the instruments are, and the geometry of an echo.

A wall n·p = ρ sounds like a second emitter at the mirror image of the first, e + 2 (ρ − n·e) n.
The search works on such images, whose distance to a receiver is the echo's path.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hydrofix.core.arrays import Booleans, Floats
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site

MIN_RECEIVERS, MAX_RECEIVERS = 4, 128
MAX_DIRECT_M = 4000
THINNEST = 0.02
MARGIN = 1.15
"""The search goes this far past the stated range, so that a wall at the limit is seen whole."""


@dataclass(frozen=True)
class Layout:
    emitter_m: Floats
    receivers_m: Floats
    """(receivers, 3)"""
    max_range_m: float
    position_error_m: float = 0.0
    dimensions: int = 2
    """In two, walls are upright, and an image keeps the emitter's depth."""

    @classmethod
    def of(cls, site: Site) -> Self:
        ping = site.required_ping
        if not MIN_RECEIVERS <= len(site.nodes) <= MAX_RECEIVERS:
            raise UserError(
                f"Walls need {MIN_RECEIVERS} to {MAX_RECEIVERS} nodes, and this site has "
                f"{len(site.nodes)}."
            )
        # The key's default is meant for a harbour, and would blur every echo in a tank.
        error_m = site.position_error_m if "position_error_m" in site.model_fields_set else 0.0
        layout = cls(np.array(ping.emitter_m), site.positions_m, ping.max_range_m, error_m)
        layout.require_spread()
        if layout.direct_m.max() > MAX_DIRECT_M:
            raise UserError(
                f"emitter_m under [ping] is {layout.direct_m.max():,.0f} m from a node. Give it in "
                f"the nodes' frame, within {MAX_DIRECT_M:,} m of each."
            )
        return layout

    def require_spread(self) -> None:
        flat_m = self.receivers_m[:, : self.dimensions]
        spreads_m = np.linalg.svd(flat_m - flat_m.mean(axis=0), compute_uv=False)
        if spreads_m[-1] <= THINNEST * spreads_m[0]:
            raise UserError(
                "Seen from above, the usable nodes lie in one line, so they cannot tell a wall "
                "from its mirror image. Move one off the line."
            )

    def only(self, kept: Booleans) -> Self:
        return replace(self, receivers_m=self.receivers_m[kept])

    @cached_property
    def centre_m(self) -> Floats:
        return np.asarray((self.emitter_m + self.receivers_m.mean(axis=0)) / 2)

    @cached_property
    def direct_m(self) -> Floats:
        return self.paths_m(self.emitter_m)

    @property
    def reach_m(self) -> float:
        return MARGIN * self.max_range_m

    def paths_m(self, images_m: Floats) -> Floats:
        """From images (..., 3) to each receiver: (..., receivers)."""
        # About the emitter, so that a far origin costs no digits.
        images_m, receivers_m = images_m - self.emitter_m, self.receivers_m - self.emitter_m
        squares_m2 = np.vecdot(images_m, images_m)[..., None] + np.vecdot(receivers_m, receivers_m)
        return np.asarray(np.sqrt(abs(squares_m2 - images_m @ (2 * receivers_m.T))))

    def slopes(self, images_m: Floats) -> Floats:
        """How each path grows as an image moves: (..., receivers, dimensions)."""
        offsets_m = (images_m[..., None, :] - self.receivers_m)[..., : self.dimensions]
        return np.asarray(offsets_m / (self.paths_m(images_m)[..., None] + 1e-9))

    def longest_paths_m(self, range_m: float) -> Floats:
        """A bound on each receiver's echo from any wall within a range of the centre."""
        middles_m = np.linalg.norm((self.emitter_m + self.receivers_m) / 2 - self.centre_m, axis=1)
        return np.asarray(np.hypot(self.direct_m, 2 * (range_m + middles_m)))

    def image_m(self, normals: Floats, ranges_m: Floats) -> Floats:
        """Of walls with normals (..., 3) at ranges (...) from the site's origin."""
        beyond_m = ranges_m - normals @ self.emitter_m
        return np.asarray(self.emitter_m + 2 * beyond_m[..., None] * normals)

    def wall(self, image_m: Floats) -> tuple[Floats, float]:
        """The normal, pointing away from the instruments, and the signed range, for an image."""
        normal = (image_m - self.emitter_m) / np.linalg.norm(image_m - self.emitter_m)
        return normal, float(normal @ (image_m + self.emitter_m) / 2)

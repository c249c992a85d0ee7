"""Which echoes are walls, and what those then hide and explain."""

from collections.abc import Iterable

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.mirrors import echo_paths_m
from hydrofix.fusion_center.boundaries.echoes import Arrival, Echoes, median
from hydrofix.fusion_center.boundaries.fitting import Fit, slack_m
from hydrofix.fusion_center.boundaries.layout import Layout

PARALLEL = np.cos(np.radians(12))
BOUNCES = 3
FAINT = 0.35
BARELY = 3.0
"""A magnitude that noise now and then gives a false wall."""


class Enclosure:
    """Of the nearest echoes that come from no point behind another's wall.

    One wall alone hides only what is parallel to it, since a quay may end before the next begins.
    """

    def __init__(self, layout: Layout, echoes: Echoes, fits: Iterable[Fit]) -> None:
        self._layout, self._echoes = layout, echoes
        self._margin_m = 2 * echoes.width_m + slack_m(layout, echoes)
        self.walls: list[Fit] = []
        self._normals: Floats = np.empty((0, 3))
        self._ranges_m: Floats = np.empty(0)
        self._fits = sorted(fits, key=lambda fit: fit.arrival.paths_m.mean())
        for fit in self._fits:
            normal, range_m = layout.walls(fit.image_m)
            if not (self.walls and self._hides(normal, range_m, fit.arrival.magnitude)):
                self.walls.append(fit)
                self._normals = np.concatenate([self._normals, [normal]])
                self._ranges_m = np.append(self._ranges_m, range_m)

    def reach_m(self, normals: Floats) -> Floats:
        """How far from the centre another wall could stand, along each of normals (n, 3)."""
        facing = self._normals @ normals.T
        facing[facing < (PARALLEL if len(self.walls) < 2 else 1e-9)] = 1e-9
        room_m = np.maximum(self._ranges_m - self._margin_m, 1e-3)
        return np.asarray((room_m[:, None] / facing).min(axis=0, initial=np.inf))

    def without_ghosts(self, levels: list[Fit]) -> list[Fit]:
        """A ghost is faint, and is pieced together from the later echoes of stronger walls."""
        strengths = [float(median(wall.arrival.strengths)) for wall in self.walls]

        def is_ghost(wall: Fit, own: float) -> bool:
            stronger = [
                w for w, its in zip(self.walls, strengths, strict=True) if own < FAINT * its
            ]
            if len(stronger) + len(levels) < 2 or not stronger:
                return False
            later_m = Enclosure(self._layout, self._echoes, stronger).later_paths_m(levels)
            met = (abs(later_m - wall.arrival.paths_m) < self._margin_m).any(axis=0)
            return bool(met.mean() >= 0.5)

        ghosts = [w for w, own in zip(self.walls, strengths, strict=True) if is_ghost(w, own)]
        if not ghosts:
            return self.walls
        # One of them may have hidden a true wall.
        others = (fit for fit in self._fits if not any(fit is ghost for ghost in ghosts))
        return Enclosure(self._layout, self._echoes, others).without_ghosts(levels)

    def later_paths_m(self, levels: list[Fit]) -> Floats:
        """Of these walls' echoes that bounce more than once: (echoes, channels), NaN if blocked."""
        layout = self._layout
        ranges_m = self._ranges_m + self._normals @ layout.centre_m
        planes = list(zip(self._normals, ranges_m.tolist(), strict=True))
        paths_m, counts = echo_paths_m(layout.emitters_m, layout.receivers_m, planes, BOUNCES)
        later_m = np.where(np.isfinite(paths_m), paths_m, np.nan)[counts.sum(axis=1) > 1]
        upright_m = np.vstack([*(wall.arrival.paths_m for wall in self.walls), later_m])
        risen_m = (by_level_m(upright_m, level.arrival, layout.direct_m) for level in levels)
        return np.vstack([later_m, *risen_m])

    def _hides(self, normal: Floats, range_m: Floats, magnitude: float) -> bool:
        """An echo of several walls seems to come from a point behind the last one that it met."""
        layout = self._layout
        emitters_m, receivers_m = (
            m - layout.centre_m for m in (layout.emitters_m, layout.receivers_m)
        )
        depths_m = (
            (range_m - emitters_m @ normal)[:, None],
            (range_m - receivers_m @ normal)[:, None],
        )
        towards_m = emitters_m + 2 * depths_m[0] * normal - receivers_m
        points_m = receivers_m + depths_m[1] / (sum(depths_m) + 1e-12) * towards_m
        counted = self._normals @ normal > (PARALLEL if len(self.walls) < 2 else -2)
        # A wall that is barely heard cannot have passed on an echo far louder than its own.
        counted &= [wall.arrival.magnitude > min(BARELY, magnitude / 2) for wall in self.walls]
        behind_m = (points_m @ self._normals.T - self._ranges_m)[:, counted]
        return bool(median(behind_m.max(axis=1, initial=-np.inf)) > -self._margin_m)


def by_level_m(upright_m: Floats, level: Arrival, direct_m: Floats) -> Floats:
    """What level paths (..., channels) become with the bounces of a surface's or bottom's echo."""
    return np.sqrt(abs(upright_m**2 + level.paths_m**2 - direct_m**2))

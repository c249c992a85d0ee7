"""Summing the echoes' magnitudes over channels, at the paths that each wall predicts.

Unlike picking arrivals, this keeps the evidence of an echo that is not its channel's largest
peak. A coarse cell takes each channel's maximum over the paths that it spans, or narrow peaks
would fall between cells.
"""

import itertools
import math

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.fusion_center.boundaries.cells import Cells
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.enclosure import Enclosure
from hydrofix.fusion_center.boundaries.fitting import slack_m
from hydrofix.fusion_center.boundaries.layout import Layout, across

CERTAIN = 4
"""Beyond CERTAIN a channel's say grows only slowly, so that a few cannot outvote the rest."""
BEAM = 200
CONTENDING = 0.5
"""A cell with less than this share of the likeliest one's total is not zoomed in on."""
PROMISING = 0.92
"""The least share of its fitted magnitudes that a wall's last, smallest cell is seen to hold."""
FINEST_HALF = 8
"""A wider window is taken on thinned votes, which at a kilometre saves most of the work."""


class Likelihood:
    """Of the echoes as they stand when it is made."""

    def __init__(self, layout: Layout, echoes: Echoes) -> None:
        self._layout, self._echoes = layout, echoes
        self._slack_m = slack_m(layout, echoes)
        votes = abs(echoes.traces)
        loud = votes > CERTAIN
        votes[loud] = CERTAIN + np.log(votes[loud] / CERTAIN)
        self._thinned = [votes]

    def votes(self, paths_m: Floats, span_m: float) -> Floats:
        """For paths (walls, channels), each channel's best within the span and the slack."""
        best, step_m = self._best_within(span_m)
        channels, length = best.shape
        along = paths_m.T - (self._echoes.first_m - self._echoes.step_m / 2)[:, None]
        along *= 1 / step_m
        places = along.clip(0, length - 1.0, out=along).astype(np.intp)
        places += length * np.arange(channels)[:, None]
        return best.take(places, mode="clip").T

    def totals(self, cells: Cells) -> Floats:
        """Zero where there is only noise, and about in its standard deviations."""
        best, step_m = self._best_within(cells.span_m)
        usual = np.sort(best[:, :: 8 if best.shape[1] > 400 else 1])
        total = np.full(cells.possible.shape, -usual[:, usual.shape[1] // 2].sum(), np.float32)
        places = cells.places(self._echoes, step_m, best.shape[1])
        for votes, own in zip(best, places, strict=True):
            total += votes.take(own.astype(np.intp), mode="wrap")  # the fastest mode: none wraps
        total *= 2.5 / len(best) ** 0.5
        return total * cells.possible

    def zoom(
        self, places: Integers, cells: Cells, enclosure: Enclosure, least: float
    ) -> Floats | None:
        """The image of the best wall within these cells, by halving the most promising ones.

        None once it is plain that no wall's magnitudes there add up to `least`.
        """
        layout, (rows, columns) = self._layout, np.divmod(places, len(cells.normals))
        normals = cells.normals[columns]
        ranges_m: Floats = rows * cells.row_m
        row_m, turn_rad, span_m = cells.row_m, cells.turn_rad, cells.span_m
        while True:
            row_m, turn_rad, span_m = row_m / 2, turn_rad / 2, span_m / 2
            normals, ranges_m = _halved(normals, ranges_m, turn_rad, row_m, layout.dimensions)
            images_m = layout.image_m(normals, ranges_m + normals @ layout.centre_m)
            paths_m = layout.paths_m(images_m)
            last = span_m < 1.5 * max(self._echoes.width_m, self._slack_m)
            votes = self.votes(paths_m, 0 if last else span_m)
            totals = votes.sum(axis=1) * (paths_m > layout.direct_m - span_m).all(axis=1)
            if enclosure.walls:
                totals *= ranges_m < enclosure.reach_m(normals) + row_m
            # Up to CERTAIN a vote is a magnitude, so a cell's total bounds those of its walls.
            if totals.max() < least * (PROMISING if last else 1) and votes.max() < CERTAIN:
                return None
            if last:
                return np.asarray(images_m[totals.argmax()])
            kept = _greatest(totals, BEAM)
            normals, ranges_m = normals[kept], ranges_m[kept]

    def _best_within(self, span_m: float) -> tuple[Floats, float]:
        """The votes, and the path length between two of them."""
        half, level = math.hypot(span_m, 4 * self._slack_m) / self._echoes.step_m / 2, 0
        while half / 2**level > 2 * FINEST_HALF:
            level += 1
            if level == len(self._thinned):
                finer = self._thinned[-1]
                self._thinned.append(np.maximum(finer[:, :-1:2], finer[:, 1::2]))
        best = running_maximum(self._thinned[level], round(half / 2**level))
        return best, self._echoes.step_m * 2**level


def likeliest(totals: Floats, dimensions: int) -> Integers:
    """The places of the cells that are worth zooming in on."""
    best = totals.max()
    contending = np.flatnonzero(totals >= min(CONTENDING * best, best))
    return contending[_greatest(totals.take(contending), BEAM * (dimensions - 1) ** 2)]


def _greatest(values: Floats, count: int) -> Integers:
    """The places of up to `count` of the greatest values, in no order."""
    return np.argpartition(-values, min(count, len(values) - 1))[:count]


def _halved(
    normals: Floats, ranges_m: Floats, turn_rad: float, row_m: float, dimensions: int
) -> tuple[Floats, Floats]:
    """The middles of the cells of this size into which cells of twice the size divide."""
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=dimensions)))
    turns_rad = turn_rad * corners[:, 1:]
    # Shaped (3, corners, cells), since numpy is slow along a short last axis.
    turned = normals.T[:, None] + turns_rad @ across(normals).T[:, : dimensions - 1]
    turned /= math.hypot(1, *turns_rad[0])
    return turned.reshape(3, -1).T, (ranges_m + row_m * corners[:, :1]).ravel()


def running_maximum(values: Floats, half: int) -> Floats:
    """Of values ≥ 0, over ±half along the last axis. Doubling is five times as fast as scipy."""
    if not half:
        return values
    hush = np.zeros((*values.shape[:-1], half), values.dtype)
    best, width = np.concatenate([hush, values, hush], axis=-1), 1
    while width <= 2 * half:
        shift = min(width, 2 * half + 1 - width)
        best, width = np.maximum(best[..., :-shift], best[..., shift:]), width + shift
    return best

"""Summing the echoes' magnitudes over channels, at the paths that each wall predicts.

Unlike picking arrivals, this keeps the evidence of an echo that is not its channel's largest
peak. A coarse cell takes each channel's maximum over the paths that it spans, or narrow peaks
would fall between cells.
"""

import itertools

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
        """For paths (..., channels), each channel's best within the span and the slack."""
        best, step_m = self._best_within(span_m)
        return best.take(self.places(paths_m, step_m, best.shape[1]))

    def places(self, paths_m: Floats, step_m: float, length: int) -> Integers:
        along = (paths_m - self._echoes.first_m + self._echoes.step_m / 2) * (1 / step_m)
        starts = length * np.arange(paths_m.shape[-1])
        return np.asarray(along.astype(np.intp).clip(0, length - 1) + starts)

    def totals(self, cells: Cells) -> Floats:
        """Zero where there is only noise, and about in its standard deviations."""
        best, step_m = self._best_within(cells.span_m)
        usual = np.sort(best[:, :: 8 if best.shape[1] > 400 else 1])
        places = cells.places(self._echoes, step_m, best.shape[1])
        total = sum(map(best.take, places)) - float(usual[:, usual.shape[1] // 2].sum())
        return np.asarray(total * cells.possible * (2.5 / len(best) ** 0.5), np.float32)

    def zoom(self, normals: Floats, ranges_m: Floats, cells: Cells, enclosure: Enclosure) -> Floats:
        """The image of the best wall within these cells, by halving the most promising ones."""
        layout, dimensions = self._layout, self._layout.dimensions
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=dimensions)))
        row_m, turn_rad, span_m = cells.row_m, cells.turn_rad, cells.span_m
        while True:
            row_m, turn_rad, span_m = row_m / 2, turn_rad / 2, span_m / 2
            turned = (
                normals[:, None] + turn_rad * corners[:, 1:] @ across(normals)[:, : dimensions - 1]
            )
            normals = (turned / np.linalg.norm(turned, axis=-1, keepdims=True)).reshape(-1, 3)
            ranges_m = (ranges_m[:, None] + row_m * corners[:, 0]).ravel()
            images_m = layout.image_m(normals, ranges_m + normals @ layout.centre_m)
            paths_m = layout.paths_m(images_m)
            last = span_m < 1.5 * max(self._echoes.width_m, self._slack_m)
            votes = self.votes(paths_m, 0 if last else span_m).sum(axis=1)
            votes *= (paths_m > layout.direct_m - span_m).all(axis=1)
            if enclosure.walls:
                votes *= ranges_m < enclosure.reach_m(normals) + row_m
            if last:
                return np.asarray(images_m[votes.argmax()])
            kept = np.argpartition(-votes, min(BEAM, len(votes) - 1))[:BEAM]
            normals, ranges_m = normals[kept], ranges_m[kept]

    def _best_within(self, span_m: float) -> tuple[Floats, float]:
        """The votes, and the path length between two of them."""
        half, level = np.hypot(span_m, 4 * self._slack_m) / self._echoes.step_m / 2, 0
        while half / 2**level > 2 * FINEST_HALF:
            level += 1
            if level == len(self._thinned):
                finer = self._thinned[-1]
                self._thinned.append(np.maximum(finer[:, :-1:2], finer[:, 1::2]))
        best = running_maximum(self._thinned[level], round(half / 2**level))
        return best, self._echoes.step_m * 2**level


def running_maximum(values: Floats, half: int) -> Floats:
    """Of values ≥ 0, over ±half along the last axis. Doubling is five times as fast as scipy."""
    hush = np.zeros((*values.shape[:-1], half), values.dtype)
    best, width = np.concatenate([hush, values, hush], axis=-1), 1
    while width <= 2 * half:
        shift = min(width, 2 * half + 1 - width)
        best, width = np.maximum(best[..., :-shift], best[..., shift:]), width + shift
    return best

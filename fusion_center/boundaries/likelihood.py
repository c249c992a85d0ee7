"""Summing the echoes' magnitudes over receivers, at the paths that each wall predicts.

Unlike picking arrivals, this keeps the evidence of an echo that is not its receiver's largest
peak. A coarse cell takes each receiver's maximum over the paths that it spans, or narrow peaks
would fall between cells.
"""

import itertools

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.fusion_center.boundaries.cotans import Grid
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.fitting import slack_m
from hydrofix.fusion_center.boundaries.layout import Layout

CERTAIN = 4
"""Beyond this magnitude a receiver's say grows slowly, so that a few cannot outvote the rest."""
BEAM = 200


class Likelihood:
    """Of the echoes as they stand when it is made."""

    def __init__(self, layout: Layout, echoes: Echoes) -> None:
        self._layout, self._echoes = layout, echoes
        self._slack_m = slack_m(layout, echoes)
        magnitude = abs(echoes.traces)
        loud = magnitude > CERTAIN
        magnitude[loud] = CERTAIN * (1 + np.log(magnitude[loud] / CERTAIN))
        self._votes = magnitude

    def image(self, grid: Grid, places: Integers) -> Floats:
        """Zero where there is only noise, and about in its standard deviations."""
        votes = self._best_within(grid.pixel_span_m)
        usual = np.sort(votes[:, ::8])
        total = sum(map(votes.take, places)) - float(usual[:, usual.shape[1] // 2].sum())
        return np.asarray(total * grid.possible * (2.5 / len(votes) ** 0.5), np.float32)

    def zoom(self, images_m: Floats, side_m: float) -> Floats:
        """The best image within cubes around these (n, 3), by halving the most promising cubes."""
        corners = np.zeros((2**self._layout.dimensions, 3))
        corners[:, : self._layout.dimensions] = list(
            itertools.product((-0.5, 0.5), repeat=self._layout.dimensions)
        )
        while True:
            side_m /= 2
            images_m = (images_m[:, None] + side_m * corners).reshape(-1, 3)
            paths_m = self._layout.paths_m(images_m)
            places = np.rint(self._echoes.places(paths_m)).astype(np.intp)
            last = side_m < 1.5 * max(self._echoes.width_m, self._slack_m)
            votes = self._best_within(0 if last else side_m).take(places).sum(axis=1)
            votes *= (paths_m > self._layout.direct_m - side_m).all(axis=1)
            if last:
                return np.asarray(images_m[votes.argmax()])
            images_m = images_m[np.argpartition(-votes, min(BEAM, len(votes) - 1))[:BEAM]]

    def _best_within(self, span_m: float) -> Floats:
        half = round(np.hypot(span_m, 4 * self._slack_m) / self._echoes.step_m / 2)
        return running_maximum(self._votes, half)


def running_maximum(values: Floats, half: int) -> Floats:
    """Of values ≥ 0, over ±half along the last axis. Doubling is five times as fast as scipy."""
    hush = np.zeros((*values.shape[:-1], half), values.dtype)
    best, width = np.concatenate([hush, values, hush], axis=-1), 1
    while width <= 2 * half:
        shift = min(width, 2 * half + 1 - width)
        best, width = np.maximum(best[..., :-shift], best[..., shift:]), width + shift
    return best

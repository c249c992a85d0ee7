"""What trails a loud arrival in a real space: surface and bottom copies, ringing, reverberation.

Such a tail only falls, whereas a wall's first echo rises above what came just before it. So each
output is held against the loudest of the stretch before it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.fusion_center.boundaries.echoes import Arrival, Echoes
from hydrofix.fusion_center.boundaries.fitting import slack_m
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.fusion_center.boundaries.likelihood import running_maximum

LENGTH = 0.035
"""Of a shadow, as a share of the reach."""
DEPTH = 0.35
GUARD_BLOCKS = 2
REVERBERATION_BLOCKS = 31
NOISE_PEAK = 1.8
"""About the greatest magnitude of noise in a block."""
LOUD = 5
LONG_RANGE = 2500
"""In pulse widths."""


def is_blurred(layout: Layout, echoes: Echoes) -> bool:
    """If not, arrivals are told apart by fitting them, which hides no close second wall."""
    width_m = echoes.width_m
    return slack_m(layout, echoes) > width_m / 2 or layout.reach_m > LONG_RANGE * width_m


class Shadows:
    """Of the direct arrival, and of all that is not yet explained."""

    def __init__(self, layout: Layout, left: Echoes, direct: Arrival) -> None:
        self._left, slack = left, slack_m(layout, left)
        self.apply = is_blurred(layout, left)
        if not self.apply:
            return
        from scipy.ndimage import median_filter  # slow to import, and most tanks never get here

        self._size = max(round((1.5 * left.width_m + 1.5 * slack) / left.step_m), 1)
        self._half = max(round(LENGTH * layout.reach_m / (self._size * left.step_m) / 2), 1)
        starts = np.arange(0, left.traces.shape[1], self._size)
        self._loudest = np.maximum.reduceat(abs(left.traces), starts, axis=1)
        reverberation = median_filter(self._loudest, (1, REVERBERATION_BLOCKS)) / NOISE_PEAK
        self._floors = np.maximum(self._behind(self._loudest), reverberation).clip(1)
        self._floors = np.maximum(self._floors, self._around([direct]))

    def floors(self, paths_m: Floats, found: Sequence[Arrival] = ()) -> Floats:
        """The magnitude that counts as noise at each channel's path."""
        if not self.apply:
            return np.ones(len(paths_m))
        floors = np.maximum(self._floors, self._around(found)) if found else self._floors
        return np.asarray(floors[np.arange(len(paths_m)), self._blocks(paths_m)])

    def lit(self, found: Sequence[Arrival] = ()) -> Echoes:
        """The echoes, with each shadow scaled down to noise, and those of these arrivals too."""
        if not self.apply:
            return self._left
        traces, floors = self._left.traces, np.maximum(self._floors, self._around(found))
        scales = (1 / floors).astype(np.float32).repeat(self._size, axis=1)
        return replace(self._left, traces=traces * scales[:, : traces.shape[1]])

    def _behind(self, loudest: Floats) -> Floats:
        shift = self._half + GUARD_BLOCKS + 1
        before = running_maximum(np.pad(loudest, ((0, 0), (shift, 0))), self._half)[:, :-shift]
        return DEPTH * before * (before > LOUD)

    def _around(self, arrivals: Sequence[Arrival]) -> Floats:
        """One copy of the pulse takes out only part of a real arrival."""
        loudest, channels = np.zeros_like(self._loudest), np.arange(len(self._loudest))
        for arrival in arrivals:
            at = channels, self._blocks(arrival.paths_m)
            loudest[at] = np.maximum(loudest[at], abs(arrival.amplitudes))
        near = running_maximum(loudest * (loudest > LOUD), GUARD_BLOCKS)
        return np.maximum(near, self._behind(np.maximum(loudest, self._loudest * (near > 0))))

    def _blocks(self, paths_m: Floats) -> Integers:
        outputs = self._left.places(paths_m) % self._left.traces.shape[1]
        return np.asarray(outputs // self._size).astype(np.intp)

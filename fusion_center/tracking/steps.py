"""Gathering every node's frames into steps. Step n ends with frame (n + 1) × step_frames − 1."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Complexes, Floats
from hydrofix.core.frames import (
    FRAMES_PER_SECOND,
    RECORD,
    RECORD_BYTES,
    Frames,
    Records,
    fill_holes,
    peak_values,
    pool_db,
    spans,
    usable,
)
from hydrofix.core.site import Site

Observer = Callable[[Records], None]


class Step(NamedTuple):
    end_s: float
    levels_db: Floats
    """Pooled: (nodes, 7), with NaN for missing."""
    peaks: Complexes | None = None
    """(nodes, frames), with 0 for missing. Only a site that names a tone has them."""


class Steps:
    def __init__(self, site: Site, observe: Observer | None = None) -> None:
        """`observe` is shown each step's records, shaped (nodes, frames), as it closes."""
        self._observe = observe
        self.size = site.tracker.step_frames
        self._has_tone = site.tone_hz is not None
        step_bytes = len(site.nodes) * self.size * RECORD_BYTES
        self._open = defaultdict[int, bytearray](lambda: bytearray(step_bytes))

    def add(self, node: int, frames: Frames) -> None:
        """A frame that has come before stays as it was."""
        for step, place, packed in spans(frames.first, frames.records.tobytes(), self.size):
            fill_holes(self._open[step], node * self.size + place, packed)

    def close(self, step: int) -> Step:
        records = np.frombuffer(self._open[step], RECORD).reshape(-1, self.size)
        del self._open[step]
        if self._observe:
            self._observe(records)
        peaks = peak_values(records) * usable(records) if self._has_tone else None
        return Step(self.end_s(step), pool_db(records), peaks)

    def end_s(self, step: int) -> float:
        return (step + 1) * self.size / FRAMES_PER_SECOND

    def at(self, time_s: float) -> int:
        return int(time_s * FRAMES_PER_SECOND // self.size)

    def earliest(self) -> int | None:
        """The first step that holds frames."""
        return min(self._open, default=None)

    def clear(self) -> None:
        self._open.clear()

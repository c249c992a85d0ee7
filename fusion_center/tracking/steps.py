"""Gathering every node's frames into steps. Step n ends with frame (n + 1) × step_frames − 1."""

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.frames import FRAMES_PER_SECOND, RECORD, Frames, Records, pool_db
from hydrofix.core.site import Site


class Steps:
    def __init__(self, site: Site) -> None:
        self.size = site.tracker.step_frames
        self._shape = len(site.nodes), self.size
        self._open: dict[int, Records] = {}

    def add(self, node: int, frames: Frames) -> None:
        if not len(frames.records):
            return
        for step, place, records in frames.split(self.size):
            if step not in self._open:
                self._open[step] = np.zeros(self._shape, RECORD)
            self._open[step][node, place] = records

    def close(self, step: int) -> tuple[float, Floats]:
        """The step's end, and its pooled levels (nodes, 7)."""
        records = self._open.pop(step, None)
        return self.end_s(step), pool_db(
            np.zeros(self._shape, RECORD) if records is None else records
        )

    def end_s(self, step: int) -> float:
        return (step + 1) * self.size / FRAMES_PER_SECOND

    def at(self, time_s: float) -> int:
        return int(time_s * FRAMES_PER_SECOND // self.size)

    def earliest(self) -> int | None:
        """The first step that holds frames."""
        return min(self._open, default=None)

    def clear(self) -> None:
        self._open.clear()

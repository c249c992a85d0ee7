"""Joining a few blocks before they are measured, since waking costs a node more than the FFT."""

from dataclasses import replace

import numpy as np

from hydrofix.core.blocks import Block
from hydrofix.core.framer import follows
from hydrofix.core.frames import FRAME_S

ROUNDING_S = 1e-6


class Gatherer:
    def __init__(self, frames: int) -> None:
        self._batch_s = frames * FRAME_S
        self._held: list[Block] = []

    def push(self, block: Block) -> list[Block]:
        ready, last = [], self._held[-1] if self._held else None
        if last and not (follows(block, last) and block.drift == last.drift):
            ready = self.release()
        self._held.append(block)
        if self._batch_at(block.end_s) > self._batch_at(block.start_s):
            ready += self.release()
        return ready

    def release(self) -> list[Block]:
        held, self._held = self._held, []
        if len(held) < 2:
            return held
        return [replace(held[0], samples=np.concatenate([block.samples for block in held]))]

    def _batch_at(self, time_s: float) -> float:
        return (time_s + ROUNDING_S) // self._batch_s

"""The last few seconds of one hydrophone's audio, from which a ping's window is cut."""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from hydrofix.core import wire
from hydrofix.core.blocks import Block
from hydrofix.core.framer import SEAM_S, follows

SPARE_S = 4.0
"""For a request that comes late."""
LARGEST_UNIT = 32767


class Ring:
    def __init__(self, window_s: float) -> None:
        self._keep_s = window_s and window_s + SPARE_S
        self._blocks: deque[Block] = deque()
        self._pieces: list[wire.Piece] = []

    def push(self, block: Block) -> None:
        self._blocks.append(block)
        while not 0 <= block.start_s - self._blocks[0].start_s <= self._keep_s:
            self._blocks.popleft()

    def piece(self, fetch: wire.Fetch) -> wire.Piece | None:
        """None until the window has been recorded."""
        if not self._pieces or self._pieces[0].emit_s != fetch.emit_s:
            if not self._blocks or self._blocks[-1].end_s < fetch.end_s:
                return None
            self._pieces = self._cut(fetch)
        return self._pieces[min(fetch.number, len(self._pieces) - 1)]

    def _cut(self, fetch: wire.Fetch) -> list[wire.Piece]:
        blocks = [b for b in self._blocks if b.end_s > fetch.start_s and b.start_s < fetch.end_s]
        rate_hz = self._blocks[-1].rate_hz
        # Across a gap, an echo's delay would be wrong by the gap's length.
        whole = all(follows(later, earlier) for earlier, later in pairwise(blocks))
        if not (blocks and whole) or blocks[0].start_s > fetch.start_s + SEAM_S:
            return [wire.Piece(fetch.emit_s, 0, 0, rate_hz, 0.0, b"")]
        samples = np.concatenate([block.samples[:, 0] for block in blocks])
        step = float(abs(samples).max()) / LARGEST_UNIT
        units = np.rint(samples / (step or 1)).astype("<i2")
        parts = np.array_split(units, math.ceil(len(units) / wire.PIECE_SAMPLES))
        return [
            wire.Piece(fetch.emit_s, number, len(parts), rate_hz, step, part.tobytes())
            for number, part in enumerate(parts)
        ]

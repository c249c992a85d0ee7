"""Cuts one hydrophone's blocks into frames on the UTC grid. Live and offline work both use it."""

import math
from typing import Self

import numpy as np

from hydrofix.core.arrays import Integers, Samples
from hydrofix.core.blocks import Block
from hydrofix.core.features import Extractor
from hydrofix.core.frames import DEFAULT_BAND_HZ, FRAME_S, FRAMES_PER_SECOND, RECORD, Flag, Frames
from hydrofix.core.site import Site

SEAM_S = 0.001
"""A block that starts further than this from the last one's end follows a gap."""
NEAREST = 0.475
"""Rounds to the nearest sample. Not 0.5, where whole milliseconds at 44.1 kHz would tie."""


class Framer:
    def __init__(
        self,
        full_scale_db: float,
        band_hz: tuple[float, float] = DEFAULT_BAND_HZ,
        tone_hz: float | None = None,
    ) -> None:
        self._settings = full_scale_db, band_hz, tone_hz
        self._extractors: dict[int, Extractor] = {}
        self._last: Block | None = None
        self._held: Samples = np.empty(0, np.float32)
        self._next_frame = 0
        self._after_gap = False

    @classmethod
    def for_node(cls, site: Site, node_id: str) -> Self:
        return cls(site.full_scale_db(node_id), site.band_hz, site.tone_hz)

    def note_gap(self) -> None:
        """Audio was lost before the next frame, as it is while a node restarts."""
        self._after_gap = True

    def push(self, block: Block) -> Frames:
        """The frames that this block of one channel completes, which may be none."""
        if block.rate_hz not in self._extractors:
            self._extractors[block.rate_hz] = Extractor(block.rate_hz, *self._settings)
        extractor, rate_hz = self._extractors[block.rate_hz], block.true_rate_hz
        if self._last is None or not follows(block, self._last):
            self._held = self._held[:0]
            self._after_gap |= self._last is not None
            self._next_frame = math.ceil((block.start_s - NEAREST / rate_hz) * FRAMES_PER_SECOND)
        self._last = block

        first = self._next_frame
        held, fresh, length = self._held, block.samples[:, 0], extractor.length
        # Subtract whole seconds first: a Unix time in a float has no digits to spare.
        second, frame = divmod(first, FRAMES_PER_SECOND)
        origin = (second - block.start_s + frame * FRAME_S) * rate_hz
        if origin + NEAREST >= 0 and len(fresh) > length:
            held = held[:0]  # the block begins with a frame, and need not be copied
        audio = np.concatenate([held, fresh]) if len(held) else fresh
        ideal = origin + len(held) + np.arange(len(audio) // length + 2) * (FRAME_S * rate_hz)
        starts = np.maximum(ideal + NEAREST, 0).astype(int)
        count = int(starts.searchsorted(len(audio) - length, side="right"))
        self._next_frame += count
        # A steered clock may move the next frame's start back a little.
        self._held = audio[max(0, starts[count] - math.ceil(SEAM_S * rate_hz)) :].copy()
        if not count:
            return Frames(first, np.empty(0, RECORD))

        records = extractor.measure(
            _cut(audio, starts[:count], length), (starts - ideal)[:count] / rate_hz
        )
        if self._after_gap:
            records["flags"][0] |= Flag.GAP.value
            self._after_gap = False
        return Frames(first, records)


def _cut(audio: Samples, starts: Integers, length: int) -> Samples:
    """(frames, length), with no copy unless the clock has slipped a sample between them."""
    first, end = starts[0], starts[-1] + length
    if end - first == len(starts) * length:
        return np.ascontiguousarray(audio[first:end]).reshape(-1, length)
    return np.lib.stride_tricks.sliding_window_view(audio, length)[starts]


def follows(block: Block, last: Block) -> bool:
    return last.rate_hz == block.rate_hz and abs(block.start_s - last.end_s) <= SEAM_S

"""The 40 ms frame: its place in time, and the 15 bytes that describe it.

Frame k covers Unix time [0.04 k, 0.04 (k + 1)) on every node. The same packed record goes over
the wire, into the store and through offline tracking, so all three see identical numbers.
"""

from collections.abc import Iterator
from enum import IntFlag
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydrofix.core.arrays import Booleans, Complexes, Floats

FRAMES_PER_SECOND = 25
FRAME_S = 1 / FRAMES_PER_SECOND
BIN_HZ = FRAMES_PER_SECOND
OCTAVE_EDGES_HZ = (125, 250, 500, 1000, 2000, 4000, 8000)
OCTAVES = len(OCTAVE_EDGES_HZ) - 1
LOWEST_HZ = 125.0
DEFAULT_BAND_HZ = (LOWEST_HZ, 8000.0)

TRANSIENT_DB = 6

LEVEL_STEP_DB = 0.01
OCTAVE_STEP_DB = 0.8
PHASE_STEPS = 65536
PHASE_STEP_RAD = 2 * np.pi / PHASE_STEPS

RECORD = np.dtype(
    [
        ("flags", "u1"),
        ("level", "<i2"),
        ("peak_bin", "<u2"),
        ("peak_level", "<i2"),
        ("peak_phase", "<u2"),
        ("octaves", "u1", OCTAVES),
    ]
)
RECORD_BYTES = RECORD.itemsize
Records = NDArray[Any]


class Flag(IntFlag):
    PRESENT = 1
    """Set on every real frame, so that a zeroed record means "missing"."""
    CLIPPED = 2
    SILENT = 4
    GAP = 8
    """Audio was lost just before this frame."""


class Frames(NamedTuple):
    """Consecutive frames of one node, the first of which has the number `first`."""

    first: int
    records: Records

    @property
    def end(self) -> int:
        return self.first + len(self.records)

    def within(self, first: int, end: int) -> Frames:
        """The part that lies in frames `first` to `end`, which may be empty."""
        first = max(first, self.first)
        return Frames(first, self.records[first - self.first : max(end, first) - self.first])


def spans(first: int, packed: bytes, size: int) -> Iterator[tuple[int, int, bytes]]:
    """Cut packed records at multiples of `size` frames.

    Yields each span's number, the part's first frame within the span, and the part.
    """
    span, place = divmod(first, size)
    while packed:
        room = (size - place) * RECORD_BYTES
        yield span, place, packed[:room]
        span, place, packed = span + 1, 0, packed[room:]


def fill_holes(slots: bytearray, place: int, packed: bytes) -> None:
    """Write records from a place on, but keep any that is there. Bytes are quicker than numpy."""
    begin = place * RECORD_BYTES
    end = begin + len(packed)
    if not any(slots[begin:end:RECORD_BYTES]):
        slots[begin:end] = packed
        return
    for at in range(begin, end, RECORD_BYTES):
        if not slots[at]:
            slots[at : at + RECORD_BYTES] = packed[at - begin : at - begin + RECORD_BYTES]


def levels_db(records: Records) -> Floats:
    """The energy in the band, then the six octaves: (..., 7), NaN where an octave is unmeasured."""
    levels = np.empty((*records.shape, 1 + OCTAVES), np.float32)
    levels[..., 0] = records["level"] * LEVEL_STEP_DB
    levels[..., 1:] = np.where(records["octaves"], records["octaves"] * OCTAVE_STEP_DB, np.nan)
    return levels


def usable(records: Records) -> Booleans:
    """Present, unclipped and not silent."""
    return records["flags"] | Flag.GAP.value == Flag.PRESENT | Flag.GAP


def pool_db(records: Records) -> Floats:
    """The mean levels of a step's frames (..., frames), shaped (..., 7).

    Frames far above the median are left out: a ping, a shrimp or a shackle is no vessel. The
    result is NaN unless half the frames are usable.
    """
    levels = levels_db(records)
    sound = usable(records)[..., None] & ~np.isnan(levels)
    count = sound.sum(axis=-2)
    ordered = np.sort(np.where(sound, levels, np.inf), axis=-2)
    median = np.take_along_axis(ordered, np.maximum(count - 1, 0)[..., None, :] // 2, axis=-2)
    steady = sound & (levels <= median + TRANSIENT_DB)
    mean = levels.sum(axis=-2, where=steady) / np.maximum(steady.sum(axis=-2), 1)
    return np.asarray(np.where(2 * count >= records.shape[-1], mean, np.nan), np.float32)


def peak_values(records: Records) -> Complexes:
    """The FFT peak as an rms amplitude, with the phase of a cosine at the frame's start."""
    amplitude = 10 ** (records["peak_level"] * (LEVEL_STEP_DB / 20))
    values: Complexes = amplitude * np.exp(1j * PHASE_STEP_RAD * records["peak_phase"])
    return values


def band_bins(low_hz: float, high_hz: float) -> slice:
    """The FFT bins whose centres lie in [low, high)."""
    return slice(int(np.ceil(low_hz / BIN_HZ)), int(np.ceil(high_hz / BIN_HZ)))


def bands_hz(band_hz: tuple[float, float]) -> list[tuple[float, float]]:
    """The edges of the seven bands that `levels_db` reports."""
    return [band_hz, *pairwise(OCTAVE_EDGES_HZ)]

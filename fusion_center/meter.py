"""Each node's level, peak, loss and clipping, as an operator reads them."""

from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.core.frames import BIN_HZ, FRAMES_PER_SECOND, LEVEL_STEP_DB, RECORD, Flag, Records

SHARES_OVER_S = 30


class Reading(NamedTuple):
    level_db: Floats
    """The mean energy in the band. It and the peak are NaN where there was no sound."""
    peak_hz: Floats
    """The median."""
    frames: Integers
    clipped: Integers

    @classmethod
    def of(cls, records: Records) -> Reading:
        """Of spells of frames, shaped (..., frames)."""
        flags = records["flags"]
        sound = flags & (Flag.PRESENT | Flag.SILENT).value == Flag.PRESENT.value
        count = sound.sum(axis=-1)
        power = (10 ** (records["level"] * (LEVEL_STEP_DB / 10))).sum(axis=-1, where=sound)
        peaks = np.where(sound, records["peak_bin"], np.nan)
        peaks.sort(axis=-1)
        return cls(
            10 * np.log10(power / np.where(count, count, np.nan)),
            BIN_HZ * np.take_along_axis(peaks, count[..., None] // 2, axis=-1)[..., 0],
            np.count_nonzero(flags, axis=-1),
            np.count_nonzero(flags & Flag.CLIPPED.value, axis=-1),
        )


def listed(values: Floats, digits: int) -> list[float | None]:
    """Rounded for JSON, which has no NaN."""
    return [None if value != value else value for value in values.round(digits).tolist()]


class Meter:
    """Reads the frames that reached their steps, so a late frame counts as lost."""

    def __init__(self, nodes: int) -> None:
        self._unread: list[Records] = []
        self._last_second = np.zeros((nodes, FRAMES_PER_SECOND), RECORD)
        self._flags = np.zeros((nodes, 0), np.uint8)
        self._begun = np.zeros((nodes, 1), bool)

    def note(self, step: Records) -> None:
        """Takes (nodes, frames). A fix is waiting, so the work is left for `read`."""
        self._unread.append(step)

    def read(self) -> list[dict[str, float | None]]:
        """For each node, as its health gives it."""
        new, self._unread = self._unread, []
        self._last_second = np.hstack([self._last_second, *new])[:, -FRAMES_PER_SECOND:]
        flags = np.hstack([self._flags, *(step["flags"] for step in new)])
        past, self._flags = np.hsplit(flags, [-SHARES_OVER_S * FRAMES_PER_SECOND])
        self._begun |= past.any(axis=1, keepdims=True)
        # Nothing is due from a node before its first frame.
        due = (self._begun | np.logical_or.accumulate(self._flags, axis=1)).sum(axis=1)
        heard = np.count_nonzero(self._flags, axis=1)
        clipped = np.count_nonzero(self._flags & Flag.CLIPPED.value, axis=1)
        reading = Reading.of(self._last_second)
        columns = {
            "level_db": listed(reading.level_db, 1),
            "peak_hz": listed(reading.peak_hz, 0),
            "loss": listed(1 - heard / np.where(due, due, np.nan), 3),
            "clipping": listed(clipped / np.where(heard, heard, np.nan), 3),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

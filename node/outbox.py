"""The frames that the fusion center has not yet acknowledged, and when to send them again."""

import secrets

import numpy as np

from hydrofix.core import wire
from hydrofix.core.frames import FRAMES_PER_SECOND, RECORD, Frames

CAPACITY = 3600 * FRAMES_PER_SECOND
RESEND_AFTER_S = 3.0

_ROW = np.dtype(
    [("run", "u4"), ("frame", "i8"), ("record", RECORD), ("added_s", "f8"), ("unacked", "?")]
)


class Outbox:
    """A ring indexed by sequence number. Times are from a monotonic clock."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._first_run = self._run = secrets.randbelow(2**32 - 2**24)
        self._next_frame = 0
        self.dropped = 0
        """Frames that a full ring pushed out before they were acknowledged."""
        self._rows = np.zeros(capacity, _ROW)
        self._oldest = self._next = 0
        self._resent_until, self._resent_s = 0, -np.inf

    def __len__(self) -> int:
        """The frames from the oldest unacknowledged one onwards."""
        return self._next - self._oldest

    def add(self, frames: Frames, now_s: float) -> list[wire.Features]:
        """Keep new frames, and return a message for each."""
        messages = []
        if len(frames.records):
            # Under the old run, the store would take these frames for ones that it has.
            self._run += frames.first < self._next_frame
            self._next_frame = frames.end
        for frame, record in enumerate(frames.records, frames.first):
            messages.append(wire.Features(self._run, self._next, frame, record.tobytes()))
            if len(self) == len(self._rows):
                self.dropped += 1
                self.acknowledge(self._oldest, self._oldest + 1)
            self._rows[self._next % len(self._rows)] = self._run, frame, record, now_s, True
            self._next += 1
        return messages

    def owns(self, run: int) -> bool:
        """A run lasts until the clock steps back. Sequence numbers carry on through all."""
        return self._first_run <= run <= self._run

    def acknowledge(self, first: int, end: int) -> None:
        unacked, size = self._rows["unacked"], len(self._rows)
        for sequence in range(max(first, self._oldest), min(end, self._next)):
            unacked[sequence % size] = False
        while self._oldest < self._next and not unacked[self._oldest % size]:
            self._oldest += 1

    def overdue(self, now_s: float) -> wire.Features | None:
        """The next batch to send again. One is in flight at a time, so live frames go first."""
        due_s, size = now_s - RESEND_AFTER_S, len(self._rows)
        if not self or self._rows["added_s"][self._oldest % size] > due_s:
            return None
        if self._oldest < self._resent_until and self._resent_s > due_s:
            return None
        rows = self._rows[
            np.arange(self._oldest, self._oldest + min(len(self), wire.MAX_BATCH)) % size
        ]
        consecutive = rows["frame"] - rows["frame"][0] == np.arange(len(rows))
        batch = rows[np.logical_and.accumulate(consecutive & (rows["added_s"] <= due_s))]
        self._resent_until, self._resent_s = self._oldest + len(batch), now_s
        run, frame = int(batch["run"][0]), int(batch["frame"][0])
        return wire.Features(run, self._oldest, frame, batch["record"].tobytes())

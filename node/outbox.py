"""Numbering live frames, and holding them until they are acknowledged or must be spooled."""

import math
import secrets
from collections import deque

from hydrofix.core import wire
from hydrofix.core.frames import Frames

DOWN_AFTER_S = 0.55
"""Acks come every 0.2 s, however long the link is. With the batch, a kill costs under a second."""
OVERDUE_S = 4.0


class Outbox:
    """Times are from a monotonic clock."""

    def __init__(self, frames_per_message: int = 1, spacing_s: float = 0) -> None:
        """`spacing_s` is how much longer than usual acks are apart, as batches are."""
        self._size, self._down_after_s = frames_per_message, DOWN_AFTER_S + spacing_s
        self._run = secrets.randbelow(2**32 - 2**24)
        self._sequence = self._next_frame = 0
        self._held: deque[tuple[float, wire.Features]] = deque()
        self._unanswered_s = math.inf

    def __len__(self) -> int:
        return len(self._held)

    def add(self, frames: Frames, now_s: float) -> list[wire.Features]:
        """Keep new frames, and return their messages."""
        if not len(frames.records):
            return []
        # Under the old run, the store would take these frames for ones that it has.
        self._run += frames.first < self._next_frame
        messages = [
            wire.Features(
                self._run,
                self._sequence + at,
                frames.first + at,
                frames.records[at : at + self._size].tobytes(),
            )
            for at in range(0, len(frames.records), self._size)
        ]
        self._sequence, self._next_frame = self._sequence + len(frames.records), frames.end
        self._held.extend((now_s, message) for message in messages)
        self._unanswered_s = min(self._unanswered_s, now_s)
        return messages

    def acknowledge(self, ack: wire.Ack) -> None:
        self._unanswered_s = math.inf
        self._held = deque(held for held in self._held if not ack.covers(held[1]))

    def overdue(self, now_s: float) -> list[wire.Features]:
        """Give up what must now be spooled: everything, while acks have stopped coming."""
        if now_s - self._unanswered_s > self._down_after_s:
            return self.release()
        overdue = []
        while self._held and now_s - self._held[0][0] > OVERDUE_S:
            overdue.append(self._held.popleft()[1])
        return overdue

    def release(self) -> list[wire.Features]:
        held, self._held = self._held, deque()
        return [message for _, message in held]

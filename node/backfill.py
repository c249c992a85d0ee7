"""Sending the spool, no faster than leaves the link free for live frames."""

import math
from collections import deque

from hydrofix.core import wire
from hydrofix.node.spool import Spool

MOST_MESSAGES = 60
"""Of a second each, in one flight."""
QUEUEING_S = 0.3
"""A flight that takes this much longer than the quickest has been holding up live frames."""
LOST_AFTER_S = 5.0


class Backfill:
    """One flight is in the air at a time. It grows while it is prompt, and halves if it is not."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._waiting: deque[wire.Features] = deque()
        self._flight: list[wire.Features] = []
        self.start_afresh()

    def start_afresh(self) -> None:
        """On a new connection, whose speed is not known."""
        self._size, self._sent_s, self._quickest_s = 1, -math.inf, math.inf

    def due(self, now_s: float) -> list[wire.Features]:
        if self._flight:
            if now_s - self._sent_s < LOST_AFTER_S:
                return []
            self._waiting.extendleft(reversed(self._flight))
            self._size = 1
        elif not self._waiting:
            if not self._spool:
                return []
            self._waiting = self._spool.oldest()
            self._forget_if_stored()
        self._flight = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
        self._sent_s = now_s
        return self._flight

    def acknowledge(self, ack: wire.Ack, now_s: float) -> None:
        if not self._flight:
            return
        self._flight = [message for message in self._flight if not ack.covers(message)]
        if not self._flight:
            took_s = now_s - self._sent_s
            self._quickest_s = min(self._quickest_s, took_s)
            is_prompt = took_s < self._quickest_s + QUEUEING_S
            self._size = min(2 * self._size, MOST_MESSAGES) if is_prompt else -(-self._size // 2)
            self._forget_if_stored()

    def _forget_if_stored(self) -> None:
        if not self._waiting:
            self._spool.forget()

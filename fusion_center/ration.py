"""How much one node may send: a token bucket, in bytes."""

import math

BYTES_PER_S = 200_000
"""Thirty times a live node's cost, and room for a backlog to come at 300 times real time."""
BURST_S = 3
COST_OF_A_MESSAGE = 200


class Ration:
    def __init__(self) -> None:
        self._left, self._spent_s, self._empty_s = 0.0, -math.inf, -math.inf

    def spend(self, size: int, now_s: float) -> bool:
        earned = BYTES_PER_S * abs(now_s - self._spent_s)
        self._left, self._spent_s = min(self._left + earned, BYTES_PER_S * BURST_S), now_s
        if self._left < size + COST_OF_A_MESSAGE:
            self._empty_s = now_s
            return False
        self._left -= size + COST_OF_A_MESSAGE
        return True

    def allow(self, size: int) -> None:
        """What the fusion center asks for costs the node nothing."""
        self._left += size + COST_OF_A_MESSAGE

    def is_exceeded(self, now_s: float) -> bool:
        return abs(now_s - self._empty_s) < BURST_S

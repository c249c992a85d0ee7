"""The one clock that a process reads."""

import time


class Clock:
    """UTC, until the bridge sets it. Between the bridge's ticks it runs at the usual pace."""

    def __init__(self) -> None:
        self._ahead_s = 0.0

    def now_s(self) -> float:
        return time.time() + self._ahead_s

    def set(self, now_s: float) -> None:
        self._ahead_s = now_s - time.time()

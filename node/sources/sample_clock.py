"""Times a card's audio from its sample count, steered slowly towards UTC.

A block can reach us late, by any amount, but never before its last sample was taken. So the
least lateness in a window of blocks is the sample clock's error, whatever the load.
"""

import math

from hydrofix.core.arrays import Samples
from hydrofix.core.blocks import Block

WARM_UP_S = 0.6
WINDOW_S = 2.0
JUMP_S = 0.025
"""A larger error is no drift: samples were lost, or the system's clock was stepped."""
MAX_DRIFT = 1e-3
OFFSET_GAIN = 0.2
DRIFT_GAIN = 0.01


class SampleClock:
    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._drift = 0.0
        self._least_late_s = math.inf
        self.restart()

    def restart(self) -> None:
        """Call when samples were lost. What follows is timed afresh, and so follows a gap."""
        self._next_s: float | None = None
        self._warming: list[tuple[Samples, float]] = []
        self._slew = 0.0
        self._suspect = False
        self._open_window()

    def stamp(self, samples: Samples, arrived_s: float) -> list[Block]:
        """The blocks that can now be timed. The first few are held until a warm-up has passed."""
        if self._next_s is None:
            self._warming.append((samples, arrived_s))
            return self._end_warm_up()
        block = self._advance(samples)
        late_s = arrived_s - block.end_s
        if late_s < -JUMP_S:
            self.restart()
            return self.stamp(samples, arrived_s)
        self._least_late_s = min(self._least_late_s, late_s)
        self._window_s += len(samples) / self._rate_hz
        if self._window_s >= WINDOW_S:
            self._steer(block.end_s)
        return [block]

    def _end_warm_up(self) -> list[Block]:
        # Measured by arrival, since a card may open with a burst of audio that it had buffered.
        if abs(self._warming[-1][1] - self._warming[0][1]) < WARM_UP_S:
            return []
        taken_s, starts_s = 0.0, []
        for samples, arrived_s in self._warming:
            taken_s += len(samples) / self._rate_hz
            starts_s.append(arrived_s - taken_s)
        self._next_s = min(starts_s)
        held, self._warming = self._warming, []
        return [self._advance(samples) for samples, _ in held]

    def _advance(self, samples: Samples) -> Block:
        assert self._next_s is not None
        block = Block(self._next_s, self._rate_hz, samples, self._drift + self._slew)
        self._next_s = block.end_s
        return block

    def _steer(self, next_s: float) -> None:
        error_s, self._slew = self._least_late_s, 0.0
        if error_s <= JUMP_S:
            self._drift = _bounded(self._drift - DRIFT_GAIN * error_s / WINDOW_S)
            self._slew = _bounded(-OFFSET_GAIN * error_s / WINDOW_S)
        elif self._suspect:  # one late window may only be a busy spell
            self._next_s = next_s + error_s
        self._suspect = error_s > JUMP_S and not self._suspect
        self._open_window()

    def _open_window(self) -> None:
        self._window_s = 0.0
        self._least_late_s = math.inf


def _bounded(drift: float) -> float:
    return max(-MAX_DRIFT, min(MAX_DRIFT, drift))

"""Times a card's audio from its sample count, steered slowly towards UTC.

A block can reach us late, by any amount, but never before its last sample was taken. So the
least lateness in a window of blocks is the sample clock's error, whatever the load.
"""

from hydrofix.core.arrays import Samples
from hydrofix.core.blocks import Block

WARM_UP_S = 0.6
STALL_S = 0.5
WINDOW_BLOCKS = 50
JUMP_S = 0.025
"""A larger error is no drift: samples were lost, or the system's clock was stepped."""
MAX_DRIFT = 1e-3
OFFSET_GAIN = 0.2
DRIFT_GAIN = 0.01


class SampleClock:
    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._next_s: float | None = None
        self._warming: list[tuple[Samples, float]] = []
        self._late_s: list[float] = []
        self._drift = self._slew = 0.0
        self._suspect = False

    def stamp(self, samples: Samples, arrived_s: float, after_loss: bool = False) -> list[Block]:
        """The blocks that can now be timed. At a start, loss or stall, a few are held a while."""
        blocks = []
        if after_loss:
            blocks, self._next_s = self._end_warm_up(), None
        if self._next_s is None or self._warming or abs(arrived_s - self._next_s) > STALL_S:
            self._warming.append((samples, arrived_s))
            # Measured by arrival, since a card may open with a burst of audio that it had buffered.
            warm = abs(arrived_s - self._warming[0][1]) >= WARM_UP_S
            return self._end_warm_up() if warm else blocks
        block = self._advance(samples)
        self._late_s.append(arrived_s - block.end_s)
        if len(self._late_s) == WINDOW_BLOCKS:
            self._steer(block)
        return [block]

    def _end_warm_up(self) -> list[Block]:
        held, self._warming = self._warming, []
        self._late_s, self._slew, self._suspect = [], 0.0, False
        taken_s, starts_s = 0.0, []
        for samples, arrived_s in held:
            taken_s += len(samples) / self._rate_hz
            starts_s.append(arrived_s - taken_s)
        # A stall that ends in a burst has lost nothing, and the old timing holds.
        if held and (self._next_s is None or abs(min(starts_s) - self._next_s) > STALL_S / 2):
            self._next_s = min(starts_s)
        return [self._advance(samples) for samples, _ in held]

    def _advance(self, samples: Samples) -> Block:
        assert self._next_s is not None
        block = Block(self._next_s, self._rate_hz, samples, self._drift + self._slew)
        self._next_s = block.end_s
        return block

    def _steer(self, last: Block) -> None:
        late_s, self._late_s = sorted(self._late_s), []
        error_s = late_s[0]
        # Under load no block comes promptly, and the least lateness is a rough guide.
        doubt_s = 3 * (late_s[WINDOW_BLOCKS // 4] - error_s)
        jumped = abs(error_s) > JUMP_S + doubt_s
        if jumped and self._suspect:  # one such window may only be a busy spell
            self._next_s, error_s = last.end_s + error_s, 0.0
        self._suspect = jumped and not self._suspect
        share = error_s / (WINDOW_BLOCKS * len(last.samples) / self._rate_hz)
        if abs(error_s) <= JUMP_S:
            self._drift = _bounded(self._drift - DRIFT_GAIN * share)
        self._slew = 0.0 if jumped else _bounded(-OFFSET_GAIN * share)


def _bounded(drift: float) -> float:
    return max(-MAX_DRIFT, min(MAX_DRIFT, drift))

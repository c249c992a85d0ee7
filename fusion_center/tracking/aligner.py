"""Closes a live step once every node worth awaiting has reported, or at a deadline."""

from collections.abc import Iterator

from hydrofix.core.contract import LONGEST_PAUSE_S, MIN_NODES
from hydrofix.core.frames import FRAME_S, Frames
from hydrofix.core.site import Site
from hydrofix.fusion_center.tracking.steps import Observer, Step, Steps

MIN_DEADLINE_S = 0.75
"""Longer than a card's warm-up. It is only ever reached when a node fails."""
MAX_DEADLINE_S = 3.0
STALL_DEADLINE_S = 5.0
"""On a rough link, for a step that too few nodes have reached: closing it would give no fix."""
ROUGH_DELAY_S = 0.3
MAX_EARLY_S = 1.0
DELAY_DECAY = 0.98
"""The share of the worst recent delay that is remembered after each step."""


class Aligner:
    def __init__(self, site: Site, now_s: float, observe: Observer | None = None) -> None:
        self._steps = Steps(site, observe)
        self._delay_s = 0.0
        self._restart(now_s)

    def add(self, node: int, frames: Frames, now_s: float) -> int:
        """Returns how many of the frames no step will use, for being too late or too early."""
        self._follow_clock(now_s)
        first, end = frames.first, frames.end
        delay_s = now_s - end * FRAME_S
        if delay_s < -MAX_EARLY_S:
            return end - first
        if delay_s < STALL_DEADLINE_S and end > self._reached.get(node, 0):
            self._reached[node] = end
            self._awaited.add(node)
            if delay_s > self._delay_s:
                self._delay_s = min(delay_s, MAX_DEADLINE_S)
        if first < (opens := self._next * self._steps.size):
            frames = frames.within(opens, end)
        self._steps.add(node, frames)
        return end - first - len(frames.records)

    def close_steps(self, now_s: float) -> Iterator[Step]:
        """Each step that is due, in order."""
        self._follow_clock(now_s)
        while True:
            end = (self._next + 1) * self._steps.size
            behind = {node for node in self._awaited if self._reached[node] < end}
            if (behind or not self._awaited) and now_s < self._deadline_s(behind):
                return
            # When all fall silent at once, the first to return must not close a step alone.
            if behind != self._awaited:
                self._awaited -= behind
            self._delay_s *= DELAY_DECAY
            self._next += 1
            yield self._steps.close(self._next - 1)

    def _deadline_s(self, behind: set[int]) -> float:
        """When the next step closes at the latest."""
        patience_s = min(max(1.5 * self._delay_s, MIN_DEADLINE_S), MAX_DEADLINE_S)
        is_stalled = len(self._awaited) - len(behind) < MIN_NODES <= len(self._awaited)
        if is_stalled and self._delay_s > ROUGH_DELAY_S:
            patience_s = STALL_DEADLINE_S
        return self._steps.end_s(self._next) + patience_s

    def _follow_clock(self, now_s: float) -> None:
        """Start afresh when this machine's own clock has been stepped."""
        if (
            not -MAX_DEADLINE_S - MAX_EARLY_S
            < now_s - self._steps.end_s(self._next)
            < LONGEST_PAUSE_S
        ):
            self._restart(now_s)

    def _restart(self, now_s: float) -> None:
        self._steps.clear()
        self._next = self._steps.at(now_s)
        self._reached: dict[int, int] = {}
        self._awaited: set[int] = set()
        self._delay_s = 0.0

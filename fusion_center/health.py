"""What the fusion center knows of each node: whether it is alive, on time and sending sense."""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from hydrofix.core import wire
from hydrofix.core.frames import FRAME_S, RECORD_BYTES, Flag, Frames
from hydrofix.core.times import format_time

SILENCE_S = 2.0
MAX_CLOCK_OFFSET_S = 0.5
LOOSE_CLOCK_S = 0.1
MAX_RUNS = 8
READINGS = 16
NO_GAP = bytes(flags for flags in range(256) if not flags & Flag.GAP)
CLOCK_STRIKES = 3
"""One slow reading of the clock proves nothing."""


class State(StrEnum):
    HEALTHY = "healthy"
    DEGRADED = "degraded"
    """It has a fault, and is still used."""
    FAILED = "failed"
    WAITING = "waiting"
    """The fusion center has only just started."""


class LiveRun(NamedTuple):
    first: int
    end: int
    heard_s: float


@dataclass
class NodeHealth:
    frames: int = 0
    unused: int = 0
    """Frames that were stored, but came too late or too early for their step."""
    gaps: int = 0
    malformed: int = 0
    _clock_readings: deque[tuple[float, float]] = field(
        default_factory=lambda: deque(maxlen=READINGS)
    )
    _heard_s: float = -math.inf
    _framed_s: float = -math.inf
    _used_s: float = -math.inf
    _usable_s: float = -math.inf
    _last_flags: int = 0
    _status: wire.Status | None = None
    _clock_strikes: int = 0
    _live_runs: dict[int, LiveRun] = field(default_factory=dict)
    _doubled_s: float = -math.inf

    @property
    def clock_offset_s(self) -> float | None:
        """By the quickest recent round trip, which leaves the least room for error."""
        return min(self._clock_readings)[1] if self._clock_readings else None

    @property
    def has_begun(self) -> bool:
        """Whether it has been used, or has shown why it cannot be."""
        return self._used_s > -math.inf or self.clock_is_wrong

    @property
    def clock_agrees(self) -> bool:
        return bool(self._clock_readings) and not self._clock_strikes

    @property
    def clock_is_wrong(self) -> bool:
        return self._clock_strikes >= CLOCK_STRIKES

    @property
    def warning(self) -> str | None:
        """What is wrong, but leaves it in use."""
        trip_s, offset_s = min(self._clock_readings, default=(0, 0))
        if abs(offset_s) - trip_s / 2 > LOOSE_CLOCK_S:
            side = "ahead of" if offset_s > 0 else "behind"
            return f"its clock is over 0.1 s {side} the fusion center's. Check time sync on both"
        return _printable(self._status.warning) if self._status else None

    def note_run(self, run: int, frames: Frames, now_s: float) -> None:
        """A restart brings a new run. Only a second process brings two for the same frames."""
        first, end = frames.first, frames.end
        if abs(now_s - end * FRAME_S) >= SILENCE_S:
            return
        own = self._live_runs.pop(run, None) or LiveRun(first, end, now_s)
        for number, other in list(self._live_runs.items()):
            if abs(now_s - other.heard_s) > SILENCE_S or len(self._live_runs) > MAX_RUNS:
                del self._live_runs[number]
            # A node's next run follows a step back of its clock.
            elif abs(run - number) > 1 and other.first < end and first < other.end:
                self._doubled_s = now_s
        self._live_runs[run] = LiveRun(own.first, max(own.end, end), now_s)

    def is_doubled(self, now_s: float) -> bool:
        return abs(now_s - self._doubled_s) < SILENCE_S

    def is_streaming(self, now_s: float) -> bool:
        return abs(now_s - self._framed_s) < 2 * SILENCE_S

    def note_features(self, message: wire.Features, unused: int, now_s: float) -> None:
        flags = message.records[::RECORD_BYTES]
        self.frames += len(flags)
        self.unused += unused
        self.gaps += len(flags.translate(None, NO_GAP))
        self._heard_s = self._framed_s = now_s
        if unused < len(flags):
            self._used_s, self._last_flags = now_s, flags[-1]
            if flags[-1] == Flag.PRESENT:
                self._usable_s = now_s

    def note_status(self, status: wire.Status, now_s: float) -> None:
        self._heard_s, self._status = now_s, status
        if status.clock_offset_s is None or status.round_trip_s is None:
            return
        trip_s, offset_s = abs(status.round_trip_s), status.clock_offset_s
        if any(abs(offset_s - at_s) > trip_s + took_s for took_s, at_s in self._clock_readings):
            self._clock_readings.clear()  # no delay explains the change, so the clock has moved
        self._clock_readings.append((trip_s, offset_s))
        proven_s = abs(offset_s) - trip_s / 2
        self._clock_strikes = self._clock_strikes + 1 if proven_s > MAX_CLOCK_OFFSET_S else 0

    def fault(self, now_s: float) -> str | None:
        """In plain words, with what to do."""

        def lapsed(since_s: float, limit_s: float = SILENCE_S) -> bool:
            return abs(now_s - since_s) > limit_s

        if lapsed(self._heard_s):
            return "not heard. Check its power and its link"
        if lapsed(self._used_s, 1.0) and self._status and self._status.fault:
            return _printable(self._status.fault)
        if self.is_doubled(now_s):
            return "two processes use this id. Stop one, or give it its own id and key"
        if self.clock_is_wrong:
            return (
                "its clock disagrees with the fusion center's. Check time sync on both, or, for a "
                "bridge that is faster than real time, give `hydrofix fusion` --sim"
            )
        if lapsed(self._framed_s):
            return wire.NO_AUDIO
        if lapsed(self._used_s):
            return "its frames miss their steps. Check its link and its clock"
        if lapsed(self._usable_s, 1.0) and self._last_flags & Flag.SILENT:
            return "its input is digital silence. Check the cable and the mixer"
        if lapsed(self._usable_s, 1.0) and self._last_flags & Flag.CLIPPED:
            return "its input is clipping. Lower the gain, and gain_db with it"
        return None

    def as_json(self, now_s: float) -> dict[str, Any]:
        offset_s = self.clock_offset_s
        return {
            "fault": self.fault(now_s),
            "last_heard": format_time(self._heard_s) if self._heard_s > 0 else None,
            "clock_offset_s": None if offset_s is None else round(offset_s, 4),
            "frames": self.frames,
            "unused": self.unused,
            "gaps": self.gaps,
            "malformed": self.malformed,
            "spooled_s": self._status and round(self._status.spooled * FRAME_S, 2),
        }


def _printable(text: str | None) -> str | None:
    return text and "".join(filter(str.isprintable, text))

"""Which fixes an output reports, with no sockets."""

import math
from collections.abc import Iterable

from hydrofix.core.feed import Message
from hydrofix.core.site_watch import Output
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.lookout import LULL_S
from hydrofix.fusion_center.outputs import cot, nmea
from hydrofix.fusion_center.plan import Plan


class Reporter:
    def __init__(self, output: Output, plan: Plan, earlier: Iterable[Message] = ()) -> None:
        """A receiver may still show a vessel from `earlier` fixes, and is told if it is lost."""
        self._output, self._plan = output, plan
        self._shown = next((fix for fix in reversed([*earlier]) if "lat" in fix), None)
        self._placed_s = parse_time(self._shown["time"]) if self._shown else 0.0
        self._reported_s = -math.inf

    def report(self, message: Message) -> bytes | None:
        """What to send for a message of the stream, if anything."""
        if message["type"] == "stopped":
            return self._lose({})
        if message["type"] != "fix":
            return None
        time_s, interval_s = parse_time(message["time"]), self._output.interval_s
        if message["position_m"] is None:
            is_lost = abs(time_s - self._placed_s) > LULL_S
            return self._lose({"time": message["time"]}) if is_lost else None
        self._placed_s = time_s
        if abs(time_s - self._reported_s) < interval_s - 1e-3:
            return None
        self._shown, self._reported_s = message, time_s
        return self._written(message, lasts_s=interval_s + LULL_S)

    def _lose(self, changes: Message) -> bytes | None:
        shown, self._shown, self._reported_s = self._shown, None, -math.inf
        return self._written(shown | changes, lasts_s=0) if shown else None

    def _written(self, fix: Message, lasts_s: float) -> bytes:
        if self._output.format == "nmea":
            return nmea.target_sentence(fix, self._plan.name, lost=not lasts_s)
        return cot.event(fix, self._plan, lasts_s)

"""Which fixes an output reports, with no sockets."""

from typing import Any

from hydrofix.core.site_watch import Output
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.lookout import LULL_S
from hydrofix.fusion_center.outputs import cot, nmea
from hydrofix.fusion_center.plan import Plan


class Reporter:
    def __init__(self, output: Output, plan: Plan) -> None:
        self._output, self._plan = output, plan
        self._reported: dict[str, Any] | None = None
        self._reported_s = self._placed_s = 0.0

    def report(self, fix: dict[str, Any]) -> bytes | None:
        """What to send for a fix of the feed, if anything."""
        time_s, interval_s = parse_time(fix["time"]), self._output.interval_s
        if fix["position_m"] is None:
            if self._reported is None or abs(time_s - self._placed_s) <= LULL_S:
                return None
            lost, self._reported = self._reported | {"time": fix["time"]}, None
            return self._written(lost, lasts_s=0)
        self._placed_s = time_s
        if self._reported and abs(time_s - self._reported_s) < interval_s - 1e-3:
            return None
        self._reported, self._reported_s = fix, time_s
        return self._written(fix, lasts_s=interval_s + LULL_S)

    def _written(self, fix: dict[str, Any], lasts_s: float) -> bytes:
        if self._output.format == "nmea":
            return nmea.target_sentence(fix, self._plan.name, lost=not lasts_s)
        return cot.event(fix, self._plan, lasts_s)

"""Whether the nodes' clocks agree closely enough to give a tone a common phase."""

import statistics
from collections import deque

from hydrofix.core import wire

READINGS = 16
TOLERANCE_TURNS = 1 / 8
SLOWEST_TRIP_TURNS = 1 / 2
"""A reading may be off by half its round trip, so a slower one can vouch for nothing."""


class Phases:
    def __init__(self, tone_hz: float) -> None:
        self._period_s = 1 / tone_hz
        self._readings: dict[str, deque[tuple[float, float]]] = {}

    def note(self, node_id: str, status: wire.Status) -> None:
        if status.clock_offset_s is not None and status.round_trip_s is not None:
            readings = self._readings.setdefault(node_id, deque(maxlen=READINGS))
            readings.append((abs(status.round_trip_s), status.clock_offset_s))

    def faults(self, node_ids: list[str]) -> dict[str, str]:
        """Why each of these nodes has no phase, if it has none. A shared offset does no harm."""
        faults, offsets_s = {}, {}
        for node_id in node_ids:
            readings = self._readings.get(node_id, ())
            prompt = [at for trip_s, at in readings if trip_s < SLOWEST_TRIP_TURNS * self._period_s]
            if prompt:
                offsets_s[node_id] = statistics.median(prompt)
            else:
                faults[node_id] = (
                    "its link is too slow to show that its clock keeps the tone's phase, so only "
                    "its power is used. Use a faster link, or a lower tone_hz"
                )
        tolerance_s = TOLERANCE_TURNS * self._period_s
        usual_s = statistics.median_low(offsets_s.values() or [0])
        for node_id, offset_s in offsets_s.items():
            if abs(offset_s - usual_s) > tolerance_s:
                faults[node_id] = (
                    f"its clock is over {1000 * tolerance_s:.2g} ms from the others, too far for a "
                    "common phase, so only its power is used. Lock the clocks to GPS or PTP"
                )
        return faults

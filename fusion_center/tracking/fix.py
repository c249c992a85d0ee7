"""The tracker's answer for one step."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hydrofix.core.times import format_time


class Status(StrEnum):
    TRACKING = "tracking"
    NO_TARGET = "no_target"
    TOO_FEW_NODES = "too_few_nodes"
    UNRELIABLE = "unreliable"


class Reason(StrEnum):
    """Why a vessel that is heard is given no position."""

    OUTSIDE = "the vessel is outside the coverage"
    CROWDED = "more than one vessel is heard"
    UNCALIBRATED = (
        "the nodes' gains disagree. Drive a boat with a GPS, and run `hydrofix calibrate`"
    )
    VAGUE = "the levels fit too many places"


@dataclass(frozen=True, slots=True)
class Fix:
    """The position and what goes with it are None unless the status is `tracking`."""

    time_s: float
    """Unix time of the step's end."""
    status: Status
    nodes: int
    """How many had usable levels."""
    position_m: tuple[float, float, float] | None = None
    covariance_m2: tuple[tuple[float, float], tuple[float, float]] | None = None
    lat_lon: tuple[float, float] | None = None
    speed_mps: float | None = None
    course_deg: float | None = None
    """Clockwise from north. A track's first fix has neither this nor a speed."""
    reason: Reason | None = None
    """Of an `unreliable` status."""

    def as_json(self) -> dict[str, Any]:
        """The fix as the feed and the commands give it."""
        fields: dict[str, Any] = {
            "type": "fix",
            "time": format_time(self.time_s),
            "status": self.status.value,
            "position_m": self.position_m and list(self.position_m),
            "covariance_m2": self.covariance_m2 and [list(row) for row in self.covariance_m2],
            "speed_mps": self.speed_mps,
            "course_deg": self.course_deg,
            "nodes": self.nodes,
        }
        if self.reason:
            fields["reason"] = self.reason.value
        if self.lat_lon:
            fields["lat"], fields["lon"] = self.lat_lon
        return fields

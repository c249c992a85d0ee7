"""Something that an operator should know of."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hydrofix.core.times import format_time

REMEMBERED_ALERTS = 1000
"""So many of the latest are shown live, and can be acknowledged. All are stored."""


class Kind(StrEnum):
    VESSEL_APPEARED = "vessel_appeared"
    ZONE_ENTERED = "zone_entered"
    VESSEL_LOST = "vessel_lost"
    NODE_FAILED = "node_failed"


@dataclass(frozen=True, slots=True)
class Alert:
    id: int
    time_s: float
    kind: Kind
    subject: str | None
    """The zone's name, or the node's id."""
    text: str
    east_m: float | None = None
    north_m: float | None = None
    ended_s: float | None = None
    acknowledged_s: float | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "time": format_time(self.time_s),
            "kind": self.kind.value,
            "subject": self.subject,
            "text": self.text,
            "position_m": None if self.east_m is None else [self.east_m, self.north_m],
            "ended": self.ended_s and format_time(self.ended_s),
            "acknowledged": self.acknowledged_s and format_time(self.acknowledged_s),
        }

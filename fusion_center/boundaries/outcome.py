"""What became of a live ping."""

import base64
from dataclasses import dataclass, field
from typing import Any, Self

from hydrofix.core.times import format_time

IMAGES = ("cotans", "likelihood", "network")


@dataclass(frozen=True, slots=True)
class Outcome:
    time_s: float
    message: dict[str, Any]
    pngs: dict[str, bytes] = field(default_factory=dict)
    echoes: dict[str, Any] | None = None

    @classmethod
    def failed(cls, time_s: float, reason: str) -> Self:
        return cls(time_s, {"type": "ping_failed", "time": format_time(time_s), "reason": reason})

    def in_full(self) -> dict[str, Any]:
        images = {name: base64.b64encode(png).decode() for name, png in self.pngs.items()}
        return self.message | {"images": images, "echoes": self.echoes} if images else self.message


def in_brief(message: dict[str, Any]) -> dict[str, Any]:
    """A message of the feed, without what only a picture can use."""
    return {key: value for key, value in message.items() if key not in {"images", "echoes"}}

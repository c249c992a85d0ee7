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

    @classmethod
    def failed(cls, time_s: float, reason: str) -> Self:
        return cls(time_s, {"type": "ping_failed", "time": format_time(time_s), "reason": reason})

    def with_images(self) -> dict[str, Any]:
        images = {name: base64.b64encode(png).decode() for name, png in self.pngs.items()}
        return self.message | {"images": images} if images else self.message

"""All that a run of a scenario saw. Times are from its start."""

from dataclasses import dataclass, field

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.core.checks import Check
from hydrofix.core.feed import Message
from hydrofix.core.frames import FRAMES_PER_SECOND
from hydrofix.core.site import Site
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.tracking.fix import Fix
from hydrofix.fusion_center.tracking.scoring import fix_from
from hydrofix.sim_bridge.renderer import Position
from hydrofix.sim_bridge.rig.faults import Timeline


@dataclass
class Record:
    site: Site
    timeline: Timeline
    duration_s: float
    start_s: float = np.inf
    """In Unix time."""
    fixes: list[tuple[float, Fix]] = field(default_factory=list)
    """Each with the time at which it was published."""
    reports: list[tuple[float, dict[str, tuple[str, str | None]]]] = field(default_factory=list)
    """Each node's state and fault."""
    pings: list[tuple[float, Message]] = field(default_factory=list)
    alerts: dict[int, Message] = field(default_factory=dict)
    truths_m: dict[int, Position] = field(default_factory=dict)
    """By the number of the frame that begins then."""
    copies: dict[str, Integers] = field(default_factory=dict)
    """How often each of a node's frames is stored."""
    wiring: list[Check] = field(default_factory=list)

    def note(self, message: Message, now_s: float) -> None:
        time_s = parse_time(message["time"]) - self.start_s
        match message["type"]:
            case "fix" if 0 < time_s <= self.duration_s:
                self.fixes.append((now_s - self.start_s, fix_from(message)))
            case "health" if 0 <= time_s <= self.duration_s:
                nodes = message["nodes"].items()
                self.reports.append((time_s, {n: (one["state"], one["fault"]) for n, one in nodes}))
            case "boundaries" | "ping_failed":
                self.pings.append((time_s, message))
            case "alerts":
                self.alerts |= {alert["id"]: alert for alert in message["alerts"]}

    def fixes_within(self, first_s: float, end_s: float) -> list[Fix]:
        """Of the steps that lie wholly in the span."""
        first_s += self.start_s + self.site.tracker.step_s - 1e-3
        return [
            fix for _, fix in self.fixes if first_s <= fix.time_s <= self.start_s + end_s + 1e-3
        ]

    def true_m(self, fixes: list[Fix]) -> Floats:
        """(fixes, 2), and NaN with no vessel."""
        frames = (round((fix.time_s - self.start_s) * FRAMES_PER_SECOND) for fix in fixes)
        return np.reshape([self.truths_m.get(n, (np.nan,) * 3) for n in frames], (-1, 3))[:, :2]

"""Raising and ending alerts, with no sockets: it is given fixes, faults and the time.

An alert is a spell in which something is seen again and again. It is raised once the spell has
lasted a little, and ends after a longer lull, so that a flicker raises one alert or none.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hydrofix.core.contract import LONGEST_PAUSE_S
from hydrofix.core.geometry import meets_polygon
from hydrofix.fusion_center.alert import REMEMBERED_ALERTS, Alert, Kind
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.tracking.fix import Fix, Status

CONFIRM_S = 1.5
LULL_S = 10.0
LONGEST_STRIDE_S = 2.0
"""Between two fixes this close, the vessel is taken to have gone straight."""
WHY_LOST = {
    Status.NO_TARGET: "it is no longer heard",
    Status.TOO_FEW_NODES: "too few nodes are working",
}
VESSEL = Kind.VESSEL_APPEARED, None


@dataclass
class Spell:
    first_s: float
    last_s: float
    held_s: float
    """From when its lull is counted."""
    alert_id: int | None = None


class Lookout:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._last_id = plan, 0
        self._alerts: dict[int, Alert] = {}
        self._spells: dict[tuple[Kind, str | None], Spell] = {}
        self._changed: dict[int, Alert] = {}
        self._placed: Fix | None = None
        self._why_lost = "the fusion center stopped"

    def resume(
        self, stored: Iterable[Alert], placed: Fix | None, stopped_s: float, now_s: float
    ) -> None:
        """Alerts that had not ended go on, so that a restart repeats none.

        `placed` is the last fix with a position. After a long stop, a vessel is a new one.
        """
        self._alerts, self._placed = {alert.id: alert for alert in stored}, placed
        self._last_id = max(self._alerts, default=0)
        for alert in self._alerts.values():
            if alert.ended_s is None:
                is_node = alert.kind is Kind.NODE_FAILED
                last_s = max(stopped_s if is_node or not placed else placed.time_s, alert.time_s)
                held_s = now_s if is_node or abs(now_s - last_s) < LONGEST_PAUSE_S else last_s
                self._spells[alert.kind, alert.subject] = Spell(
                    alert.time_s, last_s, held_s, alert.id
                )
        self.note_failures({}, now_s)

    @property
    def unacknowledged(self) -> int:
        return sum(alert.acknowledged_s is None for alert in self._alerts.values())

    def changes(self) -> list[Alert]:
        """The alerts that were raised, ended or acknowledged since the last call."""
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def note_fix(self, fix: Fix) -> None:
        if fix.position_m is None:
            self._why_lost = fix.reason or WHY_LOST.get(fix.status, self._why_lost)
            return
        before, self._placed = self._placed or fix, fix
        here_m = came_from_m = fix.position_m[:2]
        if before.position_m and abs(fix.time_s - before.time_s) <= LONGEST_STRIDE_S:
            came_from_m = before.position_m[:2]
        self._see(*VESSEL, fix.time_s, CONFIRM_S, "A vessel has appeared.", here_m)
        if self._spells[VESSEL].alert_id is None:
            return
        for name, corners_m in self._plan.zones_m.items():
            if meets_polygon(came_from_m, here_m, corners_m):
                text = f"The vessel has entered {name}."
                self._see(Kind.ZONE_ENTERED, name, fix.time_s, 0, text, here_m)

    def note_failures(self, faults: Mapping[str, str], now_s: float) -> None:
        """Call it about once a second, with each failed node's fault. Lulls end here."""
        for node_id, fault in faults.items():
            text, place_m = f"Node {node_id} has failed: {fault}.", self._plan.nodes_m[node_id]
            self._see(Kind.NODE_FAILED, node_id, now_s, CONFIRM_S, text, place_m)
        for key, spell in list(self._spells.items()):
            if abs(now_s - spell.held_s) > LULL_S:
                del self._spells[key]
                if spell.alert_id:
                    self._keep(replace(self._alerts[spell.alert_id], ended_s=spell.last_s))
                    if key == VESSEL:
                        self._lose_vessel(spell.last_s)

    def acknowledge(self, ids: Iterable[int], now_s: float) -> None:
        for alert in filter(None, map(self._alerts.get, ids)):
            self._keep(replace(alert, acknowledged_s=alert.acknowledged_s or now_s))

    def _see(
        self,
        kind: Kind,
        subject: str | None,
        time_s: float,
        confirm_s: float,
        text: str,
        place_m: Sequence[float] | None,
    ) -> None:
        spell = self._spells.setdefault((kind, subject), Spell(time_s, time_s, time_s))
        spell.last_s = spell.held_s = time_s
        if spell.alert_id is None and abs(time_s - spell.first_s) >= confirm_s:
            spell.alert_id = self._raise(spell.first_s, kind, subject, text, place_m).id

    def _lose_vessel(self, time_s: float) -> None:
        place_m = self._placed.position_m if self._placed else None
        text = f"The vessel is lost: {self._why_lost}."
        lost = self._raise(time_s, Kind.VESSEL_LOST, None, text, place_m)
        self._keep(replace(lost, ended_s=time_s))

    def _raise(
        self,
        time_s: float,
        kind: Kind,
        subject: str | None,
        text: str,
        place_m: Sequence[float] | None,
    ) -> Alert:
        self._last_id += 1
        self._keep(alert := Alert(self._last_id, time_s, kind, subject, text, *(place_m or ())[:2]))
        self._alerts = {
            number: kept
            for number, kept in self._alerts.items()
            if number > self._last_id - REMEMBERED_ALERTS or kept.ended_s is None
        }
        return alert

    def _keep(self, alert: Alert) -> None:
        self._alerts[alert.id] = self._changed[alert.id] = alert

"""Reading fixes, pings, alerts and levels back out of a store, of any version, while it is in use.

A span holds its start and not its end.
"""

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

from hydrofix.core.errors import UserError
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.alert import REMEMBERED_ALERTS, Alert, Kind
from hydrofix.fusion_center.archive import reading, stored_records
from hydrofix.fusion_center.boundaries.outcome import IMAGES, Outcome
from hydrofix.fusion_center.meter import Reading
from hydrofix.fusion_center.tracking.fix import Fix, Reason, Status

Span = tuple[float, float]
Row = dict[str, Any]

PAGE_ROWS = 2000
# One look-up in an index for each slice of the span, so that a month opens as fast as a day.
ONE_FIX_FOR_EACH_SLICE = """
WITH RECURSIVE slices (number, first_s, end_s) AS (
    SELECT 1, :first_s, :first_s + :slice_s
    UNION ALL
    SELECT number + 1, end_s, end_s + :slice_s FROM slices WHERE number < :slices
)
SELECT fixes.* FROM slices JOIN fixes ON fixes.rowid = coalesce(
    (SELECT rowid FROM fixes WHERE time_s >= first_s AND time_s < end_s AND status = 'tracking'),
    (SELECT rowid FROM fixes WHERE time_s >= first_s AND time_s < end_s)
) ORDER BY number
"""


def read_span(first: str, end: str, zone: tzinfo) -> Span:
    """From the times that a user gave, of which either may be blank."""
    try:
        span = (
            parse_time(first, zone) if first else -math.inf,
            parse_time(end, zone) if end else math.inf,
        )
    except (ValueError, OverflowError) as error:
        raise UserError(f"{error}.") from None
    if span[1] <= span[0]:
        raise UserError(f"The span from {first} to {end} is empty. Give the earlier time first.")
    return span


class History:
    def __init__(self, path: Path) -> None:
        self.path = path

    def span_s(self) -> Span | None:
        """The times of the first and the last fix, ping or alert."""
        ends_s = [
            row["end_s"]
            for table in ("fixes", "pings", *["alerts"] * self._has_alerts())
            for end in ("min", "max")
            for row in self._rows(f"SELECT {end}(time_s) AS end_s FROM {table}")
            if row["end_s"] is not None
        ]
        return (min(ends_s), max(ends_s)) if ends_s else None

    def fixes(self, span: Span) -> Iterator[Fix]:
        return map(_fix, self._paged("fixes", "*", span))

    def thinned_fixes(self, span: Span, most: int) -> tuple[list[Fix], float]:
        """All the fixes and 0, or if they are too many, one for each slice and its length.

        A slice in which a vessel was tracked gives a fix that shows it.
        """
        within = "FROM fixes WHERE time_s >= ? AND time_s < ?"
        if not self._rows(f"SELECT 1 {within} LIMIT 1 OFFSET ?", (*span, most)):
            return list(self.fixes(span)), 0
        first_s, last_s = (
            self._rows(f"SELECT {end}(time_s) AS end_s {within}", span)[0]["end_s"]
            for end in ("min", "max")
        )
        slice_s = (min(last_s + 0.01, span[1]) - first_s) / most
        slices = {"first_s": first_s, "slice_s": slice_s, "slices": most}
        return [_fix(row) for row in self._rows(ONE_FIX_FOR_EACH_SLICE, slices)], slice_s

    def last_fixes(self, count: int) -> list[Fix]:
        """Oldest first. They are the last to be stored, even if the clock has been set back."""
        rows = self._rows("SELECT * FROM fixes ORDER BY rowid DESC LIMIT ?", (count,))
        return [_fix(row) for row in reversed(rows)]

    def last_placed(self) -> Fix | None:
        sql = "SELECT * FROM fixes WHERE status = 'tracking' ORDER BY time_s DESC LIMIT 1"
        return next(map(_fix, self._rows(sql)), None)

    def pings(self, span: Span) -> Iterator[dict[str, Any]]:
        """The feed's messages, without their images."""
        return (json.loads(row["result"]) for row in self._paged("pings", "time_s, result", span))

    def ping_times_s(self, span: Span) -> list[float]:
        rows = self._rows(
            "SELECT time_s FROM pings WHERE time_s >= ? AND time_s < ? ORDER BY 1", span
        )
        return [row["time_s"] for row in rows]

    def last_survey(self, by_s: float | None = None) -> Outcome | None:
        """The last ping that did not fail, by a time if one is given."""
        order = "ORDER BY rowid" if by_s is None else "AND time_s <= :by_s ORDER BY time_s"
        for row in self._rows(
            f"SELECT * FROM pings WHERE cotans_png IS NOT NULL {order} DESC LIMIT 1", {"by_s": by_s}
        ):
            pngs = {name: row[f"{name}_png"] for name in IMAGES}
            echoes = json.loads(row.get("echoes") or "null")
            return Outcome(row["time_s"], json.loads(row["result"]), pngs, echoes)
        return None

    def alerts(self, span: Span) -> Iterator[Alert]:
        """Those that were raised in the span."""
        if self._has_alerts():
            yield from map(_alert, self._paged("alerts", "*", span))

    def alerts_in_force(self, span: Span, most: int) -> list[Alert]:
        """The latest of those that lasted into the span."""
        rows = self._rows(
            "SELECT * FROM alerts WHERE (ended_s >= ? OR ended_s IS NULL) AND time_s < ? "
            "ORDER BY time_s DESC LIMIT ?",
            (*span, most),
        )
        return [_alert(row) for row in reversed(rows)]

    def last_alerts(self) -> list[Alert]:
        """The latest, and any others that have not ended."""
        rows = self._rows(
            "SELECT * FROM alerts WHERE id > (SELECT max(id) FROM alerts) - ? OR ended_s IS NULL",
            (REMEMBERED_ALERTS,),
        )
        return [_alert(row) for row in rows]

    def levels(self, node_ids: Sequence[str], first_s: int, seconds: int) -> Reading:
        """Shaped (nodes, seconds)."""
        return Reading.of(stored_records(self.path, node_ids, first_s, seconds))

    def _has_alerts(self) -> bool:
        return bool(self._rows("SELECT 1 FROM sqlite_schema WHERE name = 'alerts'"))

    def _paged(self, table: str, columns: str, span: Span) -> Iterator[Row]:
        """In short reads, since one that stayed open would make the write-ahead log grow."""
        after = span[0], -1
        while rows := self._rows(
            f"SELECT {columns}, rowid AS place FROM {table} "
            "WHERE (time_s, rowid) > (?, ?) AND time_s < ? ORDER BY time_s, rowid LIMIT ?",
            (*after, span[1], PAGE_ROWS),
        ):
            after = rows[-1]["time_s"], rows[-1]["place"]
            yield from rows

    def _rows(self, sql: str, values: Sequence[object] | Row = ()) -> list[Row]:
        with reading(self.path) as db:
            found: sqlite3.Cursor = db.execute(sql, values)
            names = [column[0] for column in found.description]
            return [dict(zip(names, row, strict=True)) for row in found]


def _fix(row: Row) -> Fix:
    time_s, status, nodes = row["time_s"], Status(row["status"]), row["nodes"]
    if status is not Status.TRACKING:
        reason = row.get("reason")
        return Fix(time_s, status, nodes, reason=Reason(reason) if reason else None)
    return Fix(
        time_s,
        status,
        nodes,
        (row["east_m"], row["north_m"], row["up_m"]),
        ((row["var_east_m2"], row["cov_m2"]), (row["cov_m2"], row["var_north_m2"])),
        None if row["lat"] is None else (row["lat"], row["lon"]),
        row.get("speed_mps"),
        row.get("course_deg"),
    )


def _alert(row: Row) -> Alert:
    row.pop("place", None)
    row["kind"] = Kind(row["kind"])
    return Alert(**row)

"""Keeping the store within its retention and its size, a little at a time."""

import logging
import math
import sqlite3
import time
from collections import Counter

from hydrofix.core.site import Storage
from hydrofix.core.times import DAY_S, format_time

log = logging.getLogger(__name__)

LOOK_EVERY_S = 10
SAY_EVERY_S = 3600
TABLES = {
    "features": ("second", 2000),
    "pings": ("time_s", 30),
    "fixes": ("time_s", 5000),
    "alerts": ("time_s", 1000),
}
"""In the order in which a full store gives them up, with a time column and the rows of a bite."""


class Pruner:
    def __init__(self, db: sqlite3.Connection, storage: Storage) -> None:
        self._db = db
        self.pruned = Counter(dict.fromkeys(TABLES, 0))
        """Rows of each table, since the start."""
        self.size_bytes = 0
        self._looked_s = -math.inf
        self._said_s: dict[tuple[str, str], float] = {}
        self._cutoffs_s: dict[str, float] = {}
        self._day: float | None = None
        limits = storage.model_dump()
        if db.execute("SELECT 1 FROM facts WHERE name = 'kept_whole'").fetchone():
            limits = dict.fromkeys(limits, math.inf) | storage.model_dump(exclude_unset=True)
            if not storage.model_fields_set:
                log.info("This older database is pruned only by keys that [storage] states.")
        self._most_bytes = 1e9 * limits["max_gb"]
        self._days = dict.fromkeys(TABLES, limits["results_days"])
        self._days["features"] = limits["features_days"]

    def prune(self, now_s: float) -> None:
        """One bite at most, so that no commit waits long. Raises sqlite3.Error."""
        if time.monotonic() - self._looked_s < LOOK_EVERY_S:
            return
        if self._day != now_s // DAY_S:
            self._cutoffs_s = {table: self._cutoff_s(table, now_s) for table in TABLES}
            self._day = now_s // DAY_S
        ((self.size_bytes,),) = self._db.execute(
            "SELECT page_size * (page_count - freelist_count) "
            "FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
        )
        choices = [(table, cutoff_s, "age") for table, cutoff_s in self._cutoffs_s.items()]
        if self.size_bytes > self._most_bytes:
            choices += [(table, math.inf, "size") for table in ("features", "pings", "fixes")]
        if not any(self._bite(*choice, now_s) for choice in choices):
            self._looked_s = time.monotonic()

    def _cutoff_s(self, table: str, now_s: float) -> float:
        """Only days that hold data are counted, so a clock that jumps ahead deletes nothing."""
        column, cutoff_s, days = TABLES[table][0], now_s // DAY_S * DAY_S, 0
        while days < self._days[table] < math.inf:
            sql = f"SELECT max({column}) FROM {table} WHERE {column} < ?"
            if (latest_s := self._db.execute(sql, (cutoff_s,)).fetchone()[0]) is None:
                break
            cutoff_s, days = latest_s // DAY_S * DAY_S, days + 1
        return cutoff_s if days >= self._days[table] else -math.inf

    def _bite(self, table: str, before_s: float, reason: str, now_s: float) -> bool:
        column, most = TABLES[table]
        oldest = f"FROM {table} WHERE {column} < ? ORDER BY {column} LIMIT {most}"
        times_s = [
            time_s for (time_s,) in self._db.execute(f"SELECT {column} {oldest}", (before_s,))
        ]
        if not times_s:
            return False
        with self._db:
            self._db.execute(
                f"DELETE FROM {table} WHERE rowid IN (SELECT rowid {oldest})", (before_s,)
            )
            self._db.execute(
                "INSERT INTO prunings VALUES (date(?, 'unixepoch'), ?, ?, ?, ?, ?) ON CONFLICT DO "
                "UPDATE SET rows = rows + excluded.rows, last_s = excluded.last_s",
                (now_s, table, reason, len(times_s), times_s[0], times_s[-1]),
            )
        self.pruned[table] += len(times_s)
        if time.monotonic() - self._said_s.get((table, reason), -math.inf) > SAY_EVERY_S:
            self._said_s[table, reason] = time.monotonic()
            why = "the database is at max_gb" if reason == "size" else "they are past their days"
            log.info("Pruning %s from %s on, as %s.", table, format_time(times_s[0]), why)
        return True

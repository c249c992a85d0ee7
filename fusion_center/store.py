"""The SQLite file of fixes, pings, alerts and features."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from hydrofix.core import wire
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAMES_PER_SECOND, RECORD_BYTES, fill_holes, spans
from hydrofix.fusion_center.alert import Alert
from hydrofix.fusion_center.archive import FORMAT_VERSION, format_version
from hydrofix.fusion_center.boundaries.outcome import IMAGES, Outcome
from hydrofix.fusion_center.tracking.fix import Fix

MIGRATIONS = Path(__file__).with_name("migrations")
"""N.sql makes format version N from the one before."""

Result = Fix | Outcome | Alert


class Delivery(NamedTuple):
    node_id: str
    message: wire.Features
    is_junk: bool = False
    """It is acknowledged, so that its node can forget it, and is not stored."""


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.db = sqlite3.connect(path, timeout=1, check_same_thread=False)
            is_new = not self.db.execute("SELECT 1 FROM sqlite_schema").fetchone()
            for version in range(0 if is_new else format_version(self.db, path), FORMAT_VERSION):
                self.db.executescript((MIGRATIONS / f"{version + 1}.sql").read_text())
            self.db.execute("PRAGMA journal_mode = WAL")
            # Nodes forget what is acknowledged, so a commit must survive a power cut.
            self.db.execute("PRAGMA synchronous = FULL")
            self.db.execute("PRAGMA journal_size_limit = 16000000")
        except sqlite3.Error as error:
            raise UserError(
                f"Cannot open the database {path}: {error}. Check its folder and the free space, "
                "or name another with --database."
            ) from None

    def write(
        self,
        results: Collection[Result],
        deliveries: Iterable[Delivery],
        memory: bytes | None = None,
    ) -> None:
        """Commit all, or nothing. A frame that is already stored stays as it is."""
        rows: dict[tuple[int, str, int], bytearray] = {}
        for node_id, message, _ in (one for one in deliveries if not one.is_junk):
            for second, place, part in spans(
                message.first_frame, message.records, FRAMES_PER_SECOND
            ):
                if (key := (second, node_id, message.run)) not in rows:
                    rows[key] = self._stored(key)
                fill_holes(rows[key], place, part)
        with self.db:
            if memory:
                self.db.execute("REPLACE INTO facts VALUES ('tracker', ?)", (memory,))
            self.db.executemany(
                "INSERT INTO fixes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (_fix_row(one) for one in results if isinstance(one, Fix)),
            )
            self.db.executemany(
                "INSERT INTO pings VALUES (?, ?, ?, ?, ?, ?)",
                (_ping_row(one) for one in results if isinstance(one, Outcome)),
            )
            self.db.executemany(
                "REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (astuple(one) for one in results if isinstance(one, Alert)),
            )
            self.db.executemany(
                "INSERT INTO features VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET records = excluded.records",
                ((*key, records) for key, records in rows.items()),
            )

    def memory(self) -> bytes | None:
        """The tracker's, as last written."""
        row = self.db.execute("SELECT value FROM facts WHERE name = 'tracker'").fetchone()
        return row[0] if row else None

    def close(self) -> None:
        self.db.close()

    def _stored(self, key: tuple[int, str, int]) -> bytearray:
        row = self.db.execute(
            "SELECT records FROM features WHERE second = ? AND node = ? AND run = ?", key
        ).fetchone()
        return bytearray(row[0] if row else FRAMES_PER_SECOND * RECORD_BYTES)


def _ping_row(outcome: Outcome) -> tuple[object, ...]:
    echoes = outcome.echoes and json.dumps(outcome.echoes, separators=(",", ":"))
    return outcome.time_s, json.dumps(outcome.message), *map(outcome.pngs.get, IMAGES), echoes


def _fix_row(fix: Fix) -> tuple[object, ...]:
    (east, both), (_, north) = fix.covariance_m2 or ((None, None), (None, None))
    place = fix.position_m or (None,) * 3
    return (
        fix.time_s,
        fix.status,
        fix.nodes,
        *place,
        east,
        both,
        north,
        *(fix.lat_lon or (None,) * 2),
        fix.speed_mps,
        fix.course_deg,
        fix.reason,
    )

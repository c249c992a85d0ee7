"""Listening to a fusion center, and reading what it stored."""

import json
import sqlite3
import time
from contextlib import AbstractContextManager, closing

import numpy as np

from hydrofix.core.feed import subscribe_to_feed
from hydrofix.core.frames import RECORD


class Feed(AbstractContextManager):
    def __init__(self, site):
        self._socket = subscribe_to_feed(site)

    def __exit__(self, *_):
        self._socket.close()

    def until(self, kind, condition=bool, limit_s=30):
        """The next message of a kind that meets the condition."""
        until_s, latest = time.monotonic() + limit_s, None
        while time.monotonic() < until_s:
            new = json.loads(self._socket.recv()) if self._socket.poll(100) else {}
            if new.get("type") == kind and condition(latest := new):
                return latest
        raise AssertionError(f"no such {kind} came; the last was {latest}")


def query(database, sql, *values):
    with closing(sqlite3.connect(database)) as db:
        return db.execute(sql, values).fetchall()


def stored_frames(database, node_id):
    """The number of every frame that is stored, as often as it is."""
    rows = query(database, "SELECT second, records FROM features WHERE node = ?", node_id)
    return sorted(
        25 * second + slot
        for second, records in rows
        for slot in np.frombuffer(records, RECORD)["flags"].nonzero()[0].tolist()
    )

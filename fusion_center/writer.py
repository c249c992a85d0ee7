"""Commits to the store in groups, on a thread of its own, so that no fix waits for a disk."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator
from typing import TypeVar

from hydrofix.fusion_center.store import Delivery, Result, Store

log = logging.getLogger(__name__)

COMMIT_EVERY_S = 0.2
HELD_RESULTS = 86_400
HELD_DELIVERIES = 50_000

Item = TypeVar("Item")


class Writer:
    """While the disk fails, results are held here, and features stay at the nodes."""

    def __init__(self, store: Store) -> None:
        self.fault: str | None = None
        self.results: deque[Result] = deque(maxlen=HELD_RESULTS)
        self.deliveries: deque[Delivery] = deque(maxlen=HELD_DELIVERIES)
        self._committed: deque[Delivery] = deque()
        self._unwritten: deque[Result] = deque(maxlen=HELD_RESULTS)
        self._store = store
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def committed(self) -> list[Delivery]:
        """What has reached the disk since the last call."""
        return list(_drain(self._committed))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.wait(COMMIT_EVERY_S if self.fault is None else 5 * COMMIT_EVERY_S):
            self._commit()
        self._commit()
        self._store.close()

    def _commit(self) -> None:
        self._unwritten.extend(_drain(self.results))
        deliveries = list(_drain(self.deliveries))
        if not (deliveries or self._unwritten):
            return
        try:
            self._store.write(self._unwritten, deliveries)
        except sqlite3.Error as error:
            if self.fault is None:
                log.error("Cannot write to %s: %s. Tracking goes on.", self._store.path, error)
            self.fault = str(error)
            return
        if self.fault is not None:
            log.info("Writing to %s works again.", self._store.path)
        self.fault = None
        self._unwritten.clear()
        self._committed.extend(deliveries)


def _drain(queue: deque[Item]) -> Iterator[Item]:
    return (queue.popleft() for _ in range(len(queue)))

"""Commits to the store in groups, on a thread of its own, so that no fix waits for a disk."""

import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from hydrofix.core.site import Storage
from hydrofix.fusion_center.pruner import Pruner
from hydrofix.fusion_center.store import Delivery, Result, Store
from hydrofix.fusion_center.tracking.memory import Memory

log = logging.getLogger(__name__)

COMMIT_EVERY_S = 0.23
"""At the latest. A nudge brings it forward, though to no sooner than half of this."""
HELD_RESULTS = 86_400
HELD_DELIVERIES = 50_000


class Writer:
    """While the disk fails, results are held here, and features stay at the nodes."""

    def __init__(self, store: Store, storage: Storage) -> None:
        self.pruner = Pruner(store.db, storage)
        self.memory: tuple[Memory, str] | None = None
        """The tracker's latest, with its model's digest."""
        self._written_memory: Memory | None = None
        self.fault: str | None = None
        self.results: deque[Result] = deque(maxlen=HELD_RESULTS)
        self.deliveries: deque[Delivery] = deque(maxlen=HELD_DELIVERIES)
        self._committed: deque[Delivery] = deque()
        self._unwritten: deque[Result] = deque(maxlen=HELD_RESULTS)
        self._store = store
        self._closing, self._nudged = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def committed(self) -> list[Delivery]:
        """What has reached the disk since the last call."""
        return list(_drain(self._committed))

    def nudge(self) -> None:
        self._nudged.set()

    def close(self) -> None:
        self._closing.set()
        self.nudge()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.wait(COMMIT_EVERY_S / 2 if self.fault is None else 1):
            self._nudged.clear()
            self._nudged.wait(COMMIT_EVERY_S / 2)
            self._commit()
            with suppress(sqlite3.Error):  # the next commit will meet the same, and report it
                self.pruner.prune(time.time())
        self._commit()
        self._store.close()

    def _commit(self) -> None:
        self._unwritten.extend(_drain(self.results))
        deliveries = list(_drain(self.deliveries))
        if not (deliveries or self._unwritten):
            return
        memory, digest = self.memory or (None, "")
        packed = memory.packed(digest) if memory and memory is not self._written_memory else None
        try:
            self._store.write(self._unwritten, deliveries, packed)
        except sqlite3.Error as error:
            if self.fault is None:
                log.error("Cannot write to %s: %s. Tracking goes on.", self._store.path, error)
            self.fault = str(error)
            return
        if self.fault is not None:
            log.info("Writing to %s works again.", self._store.path)
        self.fault, self._written_memory = None, memory
        self._unwritten.clear()
        self._committed.extend(deliveries)


def _drain[Item](queue: deque[Item]) -> Iterator[Item]:
    return (queue.popleft() for _ in range(len(queue)))

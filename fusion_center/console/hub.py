"""The present picture, kept from the feed, and each message passed on to all who follow it."""

import asyncio
import json
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import zmq.asyncio

from hydrofix.core.feed import Message, subscribe_to_feed
from hydrofix.core.site import Site
from hydrofix.fusion_center.alert import REMEMBERED_ALERTS, Alert
from hydrofix.fusion_center.console.truth import TruthFollower
from hydrofix.fusion_center.history import History

TRAIL_S = 600
MAX_TRAIL_FIXES = 3000
MAX_BEHIND = 200
"""A follower that falls this many messages behind is dropped. It can start afresh."""


class News(NamedTuple):
    message: Message
    text: str
    """The same as JSON, made once for all followers."""


class Follower:
    """Iterate over it for the news. That ends if it falls too far behind."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[News] = asyncio.Queue(MAX_BEHIND)
        self._dropped = False

    def offer(self, news: News) -> None:
        self._dropped |= self._queue.full()
        if not self._dropped:
            self._queue.put_nowait(news)

    def __aiter__(self) -> Follower:
        return self

    async def __anext__(self) -> News:
        if self._dropped:
            raise StopAsyncIteration
        return await self._queue.get()


def trail_fixes(site: Site) -> int:
    return min(round(TRAIL_S / site.tracker.step_s), MAX_TRAIL_FIXES)


class Hub:
    def __init__(self, site: Site, history: History) -> None:
        self._site, self._history = site, history
        self.followers: set[Follower] = set()
        size, survey = trail_fixes(site), history.last_survey()
        self.fixes = deque((fix.as_json() for fix in history.last_fixes(size)), size)
        self.survey = survey.in_full() if survey else None
        self.alerts = {alert.id: alert.as_json() for alert in history.last_alerts()}
        self.health: Message | None = None
        self.reported = asyncio.Event()
        self._reported_s = -math.inf

    @property
    def age_s(self) -> float:
        """Since the fusion center last reported."""
        return time.monotonic() - self._reported_s

    def snapshot(self) -> Message:
        return {
            "type": "snapshot",
            "age_s": self.health and round(self.age_s, 3),
            "health": self.health,
            "fixes": list(self.fixes),
            "boundaries": self.survey,
            "alerts": list(self.alerts.values()),
        }

    @contextmanager
    def follow(self) -> Iterator[Follower]:
        self.followers.add(follower := Follower())
        try:
            yield follower
        finally:
            self.followers.remove(follower)

    async def listen(self) -> None:
        truth = TruthFollower(self._site)
        with subscribe_to_feed(self._site) as socket:
            feed = zmq.asyncio.Socket.from_socket(socket)
            while True:
                self.take(truth.beside(json.loads(await feed.recv())))
                await asyncio.sleep(0)  # or a burst would fill the queues before any is read

    def take(self, message: Message) -> None:
        match message["type"]:
            case "fix":
                self.fixes.append(message)
            case "boundaries":
                self.survey = message
            case "health":
                self.health, self._reported_s = message, time.monotonic()
                self.reported.set()
                self._catch_up(message)
            case "alerts":
                alerts = self.alerts | {alert["id"]: alert for alert in message["alerts"]}
                forgotten = max(alerts) - REMEMBERED_ALERTS
                self.alerts = {n: a for n, a in alerts.items() if n > forgotten or not a["ended"]}
        news = News(message, json.dumps(message))
        for follower in self.followers:
            follower.offer(news)

    def _catch_up(self, health: Message) -> None:
        """What changed while this process was starting has reached only the database."""
        if health["unacknowledged"] != sum(not one["acknowledged"] for one in self.alerts.values()):
            missed = [
                stored
                for stored in map(Alert.as_json, self._history.last_alerts())
                if (known := self.alerts.get(stored["id"])) is None
                or (stored["acknowledged"] and not known["acknowledged"])
            ]
            if missed:
                self.take({"type": "alerts", "time": health["time"], "alerts": missed})

"""The fusion center's logic, with no sockets: it is given messages and the time."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from hydrofix.core import wire
from hydrofix.core.site import Site
from hydrofix.core.times import format_time
from hydrofix.fusion_center.health import NodeHealth
from hydrofix.fusion_center.store import Delivery
from hydrofix.fusion_center.tracking.aligner import Aligner
from hydrofix.fusion_center.tracking.fix import Fix
from hydrofix.fusion_center.tracking.tracker import DEAF, Tracker

log = logging.getLogger(__name__)

MAX_ACK_SPANS = 1000
START_UP_S = 10
"""Nodes are not reported missing until they have had this long to dial."""


class Center:
    def __init__(self, site: Site, tracker: Tracker | None, now_s: float) -> None:
        self._tracker, self._started_s = tracker, now_s
        self._numbers = {node_id: number for number, node_id in enumerate(site.node_ids)}
        self._faults: dict[str, str | None] = {}
        self._step_s = site.tracker.step_s
        self.drowned_s: deque[tuple[float, float]] = deque(maxlen=10)
        """Spans in which a ping would be taken for a vessel, and no step is tracked."""
        self.aligner = Aligner(site, now_s)
        self.health = {node_id: NodeHealth() for node_id in site.node_ids}

    def receive(
        self, node_id: str, data: bytes, now_s: float
    ) -> Delivery | wire.Echo | wire.Piece | None:
        """Returns features to store, a reply, or a ping's audio. What is malformed is counted."""
        health = self.health[node_id]
        try:
            message = wire.decode(data)
            if not isinstance(message, wire.Features | wire.Status | wire.Piece):
                raise wire.MalformedError("nodes send no such message")
        except wire.MalformedError as error:
            health.malformed += 1
            if health.malformed.bit_count() == 1:
                log.warning(
                    "Dropped a message from %s, as %s: %d so far.", node_id, error, health.malformed
                )
            return None
        if isinstance(message, wire.Status):
            health.note_status(message, now_s)
            return wire.Echo(message.sent_s, now_s)
        if isinstance(message, wire.Piece):
            return message
        frames = message.frames
        health.note_run(message.run, frames.end, now_s)
        unused = len(frames.records)
        if not (health.clock_is_wrong or health.is_doubled(now_s)):
            unused = self.aligner.add(self._numbers[node_id], frames, now_s)
        health.note_features(message, unused, now_s)
        return Delivery(node_id, message)

    def fixes(self, now_s: float) -> Iterator[Fix]:
        for end_s, levels_db in self.aligner.close_steps(now_s):
            drowned = any(a < end_s and end_s - self._step_s < b for a, b in self.drowned_s)
            if self._tracker and not drowned:
                yield self._tracker.step(end_s, levels_db)

    def streaming(self, now_s: float) -> list[str]:
        return [node_id for node_id, health in self.health.items() if health.is_streaming(now_s)]

    def report(self, now_s: float, store_fault: str | None) -> dict[str, Any]:
        """The feed's health message. Each change in a node's state is also logged."""
        nodes = {node_id: health.as_json(now_s) for node_id, health in self.health.items()}
        for node_id, node in nodes.items():
            if self._tracker and node_id in self._tracker.deaf:
                node["fault"] = node["fault"] or DEAF
            starting = node["fault"] and abs(now_s - self._started_s) < START_UP_S
            if node["fault"] != self._faults.get(node_id, "") and not starting:
                self._faults[node_id] = node["fault"]
                log.info("%s: %s.", node_id, node["fault"] or "healthy")
        time = format_time(now_s)
        return {"type": "health", "time": time, "nodes": nodes, "store_fault": store_fault}


def acknowledgements(deliveries: Iterable[Delivery]) -> Iterator[tuple[str, wire.Ack]]:
    spans: dict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
    for node_id, message in deliveries:
        own, (first, end) = spans[node_id, message.run], message.span
        if own and own[-1][1] == first:
            first = own.pop()[0]
        own.append((first, end))
    for (node_id, run), own in spans.items():
        yield node_id, wire.Ack(run, tuple(own[:MAX_ACK_SPANS]))

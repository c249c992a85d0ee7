"""The fusion center's logic, with no sockets: it is given messages and the time."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from hydrofix.core import wire
from hydrofix.core.times import format_time
from hydrofix.fusion_center.health import NodeHealth
from hydrofix.fusion_center.store import Delivery
from hydrofix.fusion_center.tracking.aligner import Aligner
from hydrofix.fusion_center.tracking.fix import Fix
from hydrofix.fusion_center.tracking.tracker import Tracker

log = logging.getLogger(__name__)

MAX_ACK_SPANS = 1000
START_UP_S = 10
"""Nodes are not reported missing until they have had this long to dial."""


class Center:
    def __init__(self, tracker: Tracker, now_s: float) -> None:
        site = tracker.site
        self._tracker, self._started_s = tracker, now_s
        self._numbers = {node_id: number for number, node_id in enumerate(site.node_ids)}
        self._faults: dict[str, str | None] = {}
        self.aligner = Aligner(site, now_s)
        self.health = {node_id: NodeHealth() for node_id in site.node_ids}

    def receive(self, node_id: str, data: bytes, now_s: float) -> Delivery | wire.Echo | None:
        """Returns features to store, or a reply to send. Anything malformed is only counted."""
        health = self.health[node_id]
        try:
            message = wire.decode(data)
            if not isinstance(message, wire.Features | wire.Status):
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
        frames = message.frames
        unused = len(frames.records)
        if not health.clock_is_wrong:
            unused = self.aligner.add(self._numbers[node_id], frames, now_s)
        health.note_features(message, unused, now_s)
        return Delivery(node_id, message)

    def fixes(self, now_s: float) -> Iterator[Fix]:
        return (self._tracker.step(*step) for step in self.aligner.close_steps(now_s))

    def report(self, now_s: float, store_fault: str | None) -> dict[str, Any]:
        """The feed's health message. Each change in a node's state is also logged."""
        nodes = {node_id: health.as_json(now_s) for node_id, health in self.health.items()}
        for node_id, node in nodes.items():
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

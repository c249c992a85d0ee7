"""The fusion center's logic, with no sockets: it is given messages and the time."""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hydrofix.core import wire
from hydrofix.core.frames import FRAME_S
from hydrofix.core.site import Site
from hydrofix.core.times import format_time
from hydrofix.fusion_center.health import NodeHealth, State
from hydrofix.fusion_center.meter import Meter
from hydrofix.fusion_center.store import Delivery
from hydrofix.fusion_center.tracking.aligner import Aligner
from hydrofix.fusion_center.tracking.fix import Fix, Reason
from hydrofix.fusion_center.tracking.phases import Phases
from hydrofix.fusion_center.tracking.tracker import DEAF, Tracker

log = logging.getLogger(__name__)

FromNode = wire.Features | wire.Status | wire.Piece | wire.Probe

MAX_ACK_SPANS = 1000
WARN_EVERY_S = 600
FAR_FUTURE_S = 3600
LOOK_EVERY_S = 0.2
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
        tone_hz = tracker.model.contract.tone_hz if tracker else None
        self._phases = Phases(tone_hz) if tone_hz else None
        self._warned_s = self._looked_s = -math.inf
        self._failing = set(site.node_ids)
        self._meter = Meter(len(site.nodes))
        self.aligner = Aligner(site, now_s, self._meter.note)
        self.health = {node_id: NodeHealth() for node_id in site.node_ids}

    def receive(
        self, node_id: str, data: bytes, now_s: float
    ) -> Delivery | wire.Status | wire.Piece | wire.Probe | None:
        """Returns features to store, or another message to act on. A malformed one is counted."""
        health = self.health[node_id]
        try:
            message = wire.decode(data)
            if not isinstance(message, FromNode):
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
            if self._phases:
                self._phases.note(node_id, message)
        if not isinstance(message, wire.Features):
            return message
        frames = message.frames
        health.note_run(message.run, frames, now_s)
        unused = len(frames.records)
        if not (health.clock_is_wrong or health.is_doubled(now_s)):
            unused = self.aligner.add(self._numbers[node_id], frames, now_s)
        health.note_features(message, unused, now_s)
        if frames.first * FRAME_S < now_s + FAR_FUTURE_S:
            return Delivery(node_id, message)
        # Stored, they would later pass for the truth. But while the two clocks disagree it may be
        # this one that is wrong, so they are left in the node's spool.
        return Delivery(node_id, message, is_junk=True) if health.clock_agrees else None

    def fixes(self, now_s: float) -> Iterator[Fix]:
        for step in self.aligner.close_steps(now_s):
            start_s = step.end_s - self._step_s
            if not self._tracker or any(a < step.end_s and start_s < b for a, b in self.drowned_s):
                continue
            self._tracker.untimed = self._phase_faults(now_s)
            fix = self._tracker.step(*step)
            if fix.reason is Reason.UNCALIBRATED and abs(now_s - self._warned_s) > WARN_EVERY_S:
                self._warned_s = now_s
                log.warning("Fixes are unreliable: %s.", fix.reason)
            yield fix

    def streaming(self, now_s: float) -> list[str]:
        return [node_id for node_id, health in self.health.items() if health.is_streaming(now_s)]

    def has_news(self, now_s: float) -> bool:
        """Whether a node has failed or recovered since the last report."""
        if abs(now_s - self._looked_s) < LOOK_EVERY_S:
            return False
        self._looked_s = now_s
        return self._failing != {name for name, one in self.health.items() if one.fault(now_s)}

    def report(
        self, now_s: float, store_fault: str | None, gate_faults: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """The feed's health message. Each change in a node's state is also logged."""
        nodes = {node_id: health.as_json(now_s) for node_id, health in self.health.items()}
        faults = self._phase_faults(now_s) | (self._tracker.faults if self._tracker else {})
        self._failing = {node_id for node_id, node in nodes.items() if node["fault"]}
        noise_db = self._tracker.noise_db if self._tracker else {}
        starting = abs(now_s - self._started_s) < START_UP_S
        for (node_id, node), reading in zip(nodes.items(), self._meter.read(), strict=True):
            fault = node["fault"] or faults.get(node_id) or self.health[node_id].warning
            if node["fault"] and starting and not self.health[node_id].has_begun:
                state = State.WAITING
            elif node["fault"] or fault == DEAF:
                state = State.FAILED
            else:
                state = State.DEGRADED if fault else State.HEALTHY
            if gate_faults and node_id in gate_faults:
                fault, state = gate_faults[node_id], State.FAILED
            node |= reading | {"fault": fault, "state": state, "noise_db": noise_db.get(node_id)}
            if fault != self._faults.get(node_id, "") and not (fault and starting):
                self._faults[node_id] = fault
                log.info("%s: %s.", node_id, fault or "healthy")
        time = format_time(now_s)
        return {"type": "health", "time": time, "nodes": nodes, "store_fault": store_fault}

    def _phase_faults(self, now_s: float) -> dict[str, str]:
        return self._phases.faults(self.streaming(now_s)) if self._phases else {}


def acknowledgements(deliveries: Iterable[Delivery]) -> Iterator[tuple[str, wire.Ack]]:
    spans: dict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
    for node_id, message, _ in deliveries:
        own, (first, end) = spans[node_id, message.run], message.span
        if own and own[-1][1] == first:
            first = own.pop()[0]
        own.append((first, end))
    for (node_id, run), own in spans.items():
        yield node_id, wire.Ack(run, tuple(own[:MAX_ACK_SPANS]))

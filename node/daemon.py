"""The node process: audio in, features out, for one hydrophone or several on one card."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import zmq

from hydrofix.core import wire
from hydrofix.core.blocks import Block
from hydrofix.core.clock import Clock
from hydrofix.core.framer import Framer
from hydrofix.core.service import Watchdog
from hydrofix.core.site import Site
from hydrofix.core.waveform import window_s
from hydrofix.node.gatherer import Gatherer
from hydrofix.node.link import Link
from hydrofix.node.projector import Projector
from hydrofix.node.recorder import Recorder
from hydrofix.node.ring import Ring
from hydrofix.node.sources.base import Source
from hydrofix.node.spool import Spool

log = logging.getLogger(__name__)

IDLE_S = 0.1
NO_AUDIO_S = 1.1
FAREWELL_S = 1.0
LAST_DELIVERY_S = 3.0


class NodeDaemon:
    def __init__(
        self,
        site: Site,
        spools: Mapping[str, Path],
        clock: Clock,
        projector: Projector | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        """`spools` has the folder of each node that this process serves."""
        self._projector, self._recorder = projector, recorder
        ping_window_s = window_s(site) if site.ping else 0
        self._rings = {node_id: Ring(ping_window_s) for node_id in spools}
        self._gatherers = {node_id: Gatherer(site.batch_frames) for node_id in spools}
        self._framers = {node_id: Framer.for_node(site, node_id) for node_id in spools}
        self._links: dict[str, Link] = {}
        for node_id, folder in spools.items():
            spool = Spool(folder, 1e6 * site.storage.spool_mb)
            self._links[node_id] = Link(site, node_id, clock, spool)
            if spool.had_run:
                self._framers[node_id].note_gap()
        self._fault: str | None = None

    def run(self, source: Source) -> None:
        """Until the audio ends or the user interrupts."""
        heard_s, watchdog = time.monotonic(), Watchdog()
        try:
            while (heard := source.read()) is not None:
                for node_id, block in heard:
                    self._send(node_id, self._gatherers[node_id].push(block))
                    self._rings[node_id].push(block)
                    heard_s = time.monotonic()
                self._answer_fetches()
                if time.monotonic() - heard_s > IDLE_S:
                    self._send_gathered()
                quiet = time.monotonic() - heard_s > NO_AUDIO_S
                self._note(source.fault or wire.NO_AUDIO if quiet else None)
                self._serve_links(min(source.wait_s(), IDLE_S), source)
                watchdog.beat()
            self._send_gathered()
            self._flush(LAST_DELIVERY_S)
        finally:
            self._send_gathered()
            with ExitStack() as stack:  # so that a second Ctrl-C still leaves the spools written
                stack.callback(source.close)
                if self._recorder:
                    stack.callback(self._recorder.close)
                for link in self._links.values():
                    stack.callback(link.close)
                self._flush(FAREWELL_S)

    def _send(self, node_id: str, blocks: list[Block]) -> None:
        for block in blocks:
            self._links[node_id].send(self._framers[node_id].push(block))
            if self._recorder:
                self._recorder.push(node_id, block)

    def _send_gathered(self) -> None:
        for node_id, gatherer in self._gatherers.items():
            self._send(node_id, gatherer.release())

    def _answer_fetches(self) -> None:
        for node_id, link in self._links.items():
            if link.fetch and self._projector:
                self._projector.play_at(link.fetch.emit_s)
            if link.fetch and (piece := self._rings[node_id].piece(link.fetch)):
                link.offer(piece)
                link.fetch = None

    def _note(self, fault: str | None) -> None:
        if fault != self._fault:
            log.info("%s: %s.", ", ".join(self._links), fault or "audio is arriving")
        self._fault = fault

    def _serve_links(self, timeout_s: float, source: Source | None = None) -> None:
        poller = zmq.Poller()
        for link in self._links.values():
            link.maintain(self._fault, self._recorder.fault if self._recorder else None)
            poller.register(link.socket, zmq.POLLIN)
        if source and source.wakeup is not None:
            poller.register(source.wakeup, zmq.POLLIN)
        ready = dict(poller.poll(max(0, int(timeout_s * 1000) + 1)))
        for link in self._links.values():
            if link.socket in ready:
                link.receive()

    def _flush(self, limit_s: float) -> None:
        until_s = time.monotonic() + limit_s
        while time.monotonic() < until_s and not all(
            one.has_delivered for one in self._links.values()
        ):
            self._serve_links(IDLE_S)

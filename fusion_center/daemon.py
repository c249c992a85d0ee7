"""The fusion center's process: the sockets, the store and the loop around `Center`."""

import logging
import time
from contextlib import ExitStack, closing
from pathlib import Path

import zmq

from hydrofix.core import sockets, wire
from hydrofix.core.clock import Clock
from hydrofix.core.site import Site
from hydrofix.fusion_center.center import Center, acknowledgements
from hydrofix.fusion_center.gate import Gate
from hydrofix.fusion_center.store import Delivery, Store
from hydrofix.fusion_center.tracking.tracker import Tracker
from hydrofix.fusion_center.writer import Writer

log = logging.getLogger(__name__)

DATABASE_FILE = "hydrofix.sqlite"
SIMULATION_DATABASE_FILE = "simulation.sqlite"
TURN_S = 0.04
REPORT_EVERY_S = 1.0


class FusionDaemon:
    def __init__(self, site: Site, database: Path | None, follow_bridge: bool) -> None:
        network = site.network
        self._clock = Clock()
        tracker = Tracker(site)
        with ExitStack() as stack:
            self._gate = stack.enter_context(closing(Gate(site)))
            self._feed = stack.enter_context(sockets.new_socket(zmq.PUB))
            sockets.bind(self._feed, network.feed_host, network.feed_port, "feed_host", "feed_port")
            self._ticks = None
            if follow_bridge:
                self._ticks = stack.enter_context(
                    sockets.subscribe(network.bridge_host, network.bridge_port, wire.TICK_TOPIC)
                )
            usual = SIMULATION_DATABASE_FILE if follow_bridge else DATABASE_FILE
            database = database or site.folder / usual
            self._writer = Writer(Store(database))
            self._opened = stack.pop_all()
        self._center = Center(tracker, self._clock.now_s())
        log.info(
            "Listening for nodes on %s port %d. Fixes go to tcp://%s:%d and %s.",
            *(network.listen, network.port, network.feed_host, network.feed_port, database),
        )

    def run(self) -> None:
        """Until the user interrupts."""
        poller = zmq.Poller()
        for socket in filter(None, [self._gate.socket, self._ticks]):
            poller.register(socket, zmq.POLLIN)
        reported_s = time.monotonic()
        try:
            while True:
                poller.poll(round(TURN_S * 1000))
                self._turn()
                if time.monotonic() - reported_s >= REPORT_EVERY_S:
                    reported_s = time.monotonic()
                    self._feed.send_json(
                        self._center.report(self._clock.now_s(), self._writer.fault)
                    )
        finally:
            with self._opened:
                self._writer.close()
                self._acknowledge()

    def _turn(self) -> None:
        # Read before the messages are, so that a pause in here makes no node seem late.
        began_s = self._now_s()
        for node_id, data in self._gate.receive():
            match self._center.receive(node_id, data, self._now_s()):
                case Delivery() as delivery:
                    self._writer.deliveries.append(delivery)
                case wire.Echo() as echo:
                    self._gate.send(node_id, echo)
        for fix in self._center.fixes(began_s):
            self._feed.send_json(fix.as_json())
            self._writer.fixes.append(fix)
        self._acknowledge()

    def _now_s(self) -> float:
        if self._ticks:
            for _, tick in wire.published(sockets.waiting(self._ticks)):
                if isinstance(tick, wire.Tick):
                    self._clock.set(tick.time_s)
        return self._clock.now_s()

    def _acknowledge(self) -> None:
        for node_id, ack in acknowledgements(self._writer.committed()):
            self._gate.send(node_id, ack)

"""One node's connection to the fusion center."""

import logging
import time
from contextlib import suppress

import zmq
from zmq.utils.monitor import parse_monitor_message

from hydrofix.core import sockets, wire
from hydrofix.core.clock import Clock
from hydrofix.core.frames import FRAME_S, Frames
from hydrofix.core.keys import Keys
from hydrofix.core.site import Site
from hydrofix.node.outbox import Outbox

log = logging.getLogger(__name__)

STATUS_EVERY_S = 1.0
REDIAL_AFTER_S = 8.0
QUEUED_MESSAGES = 100
"""Few, so that a link that returns carries live frames and not a stale queue."""

_REFUSALS: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "it refuses this node. Copy the node's key, and the site "
    "file, from the fusion center's site",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: "the handshake fails. Check that keys/fusion.key, and "
    "encrypt under [network], are the same as at the fusion center",
}
_REFUSALS[zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL] = _REFUSALS[zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL]


class Link:
    def __init__(self, site: Site, node_id: str, clock: Clock) -> None:
        self._node_id, self._network, self._clock = node_id, site.network, clock
        self._credentials = Keys(site).credentials(node_id)
        self.outbox = Outbox()
        self.fetch: wire.Fetch | None = None
        """The latest request for a ping's audio, until the daemon has answered it."""
        self._answering = False
        self._complaint: str | None = None
        self._status_s = -STATUS_EVERY_S
        self._offset_s: float | None = None
        self._round_trip_s: float | None = None
        self._dial()

    def send(self, frames: Frames) -> None:
        dropped = self.outbox.dropped
        for message in self.outbox.add(frames, time.monotonic()):
            self.offer(message)
        if self.outbox.dropped and not dropped:
            log.warning("%s has no more room, and is dropping its oldest frames.", self._node_id)

    def receive(self) -> None:
        for data, *_ in sockets.waiting(self.socket):
            with suppress(wire.MalformedError):
                self._handle(wire.decode(data))

    def maintain(self, fault: str | None) -> None:
        """Call several times a second."""
        now_s = time.monotonic()
        if now_s - self._heard_s > REDIAL_AFTER_S:
            # A refused socket never tries again, and one to a dead peer may wait for minutes.
            self._complain()
            self._hang_up()
            self._dial()
        if now_s - self._status_s >= STATUS_EVERY_S:
            self._status_s = now_s
            self.offer(wire.Status(self._clock.now_s(), self._offset_s, self._round_trip_s, fault))
            self._offset_s = self._round_trip_s = None
        if self._answering and (batch := self.outbox.overdue(now_s)):
            self.offer(batch)

    def close(self) -> None:
        self._hang_up()
        if lost := len(self.outbox) + self.outbox.dropped:
            log.warning(
                "Up to %.1f s of %s's features were never stored.", lost * FRAME_S, self._node_id
            )

    def _handle(self, message: wire.Message) -> None:
        self._heard_s = time.monotonic()
        if not self._answering:
            self._answering, self._complaint = True, None
            log.info("%s is connected to the fusion center.", self._node_id)
        match message:
            case wire.Ack(run, spans) if self.outbox.owns(run):
                for span in spans:
                    self.outbox.acknowledge(*span)
            case wire.Fetch():
                self.fetch = message
            case wire.Echo(sent_s, received_s):
                self._round_trip_s = self._clock.now_s() - sent_s
                self._offset_s = sent_s + self._round_trip_s / 2 - received_s

    def offer(self, message: wire.Message) -> None:
        with suppress(zmq.Again):  # the outbox, or the next fetch, brings it round again
            self.socket.send(wire.encode(message), zmq.NOBLOCK)

    def _dial(self) -> None:
        self.socket = sockets.new_socket(zmq.DEALER)
        self.socket.sndhwm = QUEUED_MESSAGES
        self.socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        for option, value in self._credentials.items():
            self.socket.set(option, value)
        # A name of its own: the default one is still taken when a descriptor is used again.
        self._monitor = self.socket.get_monitor_socket(
            sum(_REFUSALS), f"inproc://link-{self._node_id}-{time.monotonic_ns()}"
        )
        sockets.connect(self.socket, self._network.host, self._network.port)
        self._heard_s, self._answering = time.monotonic(), False

    def _hang_up(self) -> None:
        self.socket.disable_monitor()
        self._monitor.close(linger=0)
        self.socket.close()

    def _complain(self) -> None:
        complaint = "it does not answer. Check that it runs, and host and port under [network]"
        for event in sockets.waiting(self._monitor):
            complaint = _REFUSALS[parse_monitor_message(event)["event"]]
        if complaint != self._complaint:
            self._complaint = complaint
            log.warning(
                "%s cannot reach the fusion center at %s port %d: %s. It keeps trying.",
                self._node_id,
                self._network.host,
                self._network.port,
                complaint,
            )

"""One node's connection to the fusion center."""

import logging
import math
import statistics
import time
from collections import deque
from contextlib import suppress

from hydrofix.core import sockets, wire
from hydrofix.core.clock import Clock
from hydrofix.core.dialler import NO_ANSWER, Dialler
from hydrofix.core.frames import FRAME_S, Frames
from hydrofix.core.site import USUAL_BATCH_S, Site
from hydrofix.node.backfill import Backfill
from hydrofix.node.outbox import Outbox
from hydrofix.node.spool import Spool

log = logging.getLogger(__name__)

STATUS_EVERY_S = 1.0
SILENT_S = 2.0
"""Beyond this and three round trips, dialling again is quicker than TCP's own retries."""
HANDSHAKE_S = 10.0


class Link:
    def __init__(self, site: Site, node_id: str, clock: Clock, spool: Spool) -> None:
        self._node_id, self._site, self._clock, self._spool = node_id, site, clock, spool
        frames = site.batch_frames
        spacing_s = max(frames * FRAME_S - USUAL_BATCH_S, 0)
        self._outbox = Outbox(frames if site.network.batch_s else 1, spacing_s)
        self._backfill = Backfill(spool)
        self.fetch: wire.Fetch | None = None
        """The latest request for a ping's audio, until the daemon has answered it."""
        self._complaint: str | None = None
        self._status_s = -math.inf
        self._fault: str | None = None
        self._reading: tuple[float, float] | tuple[None, None] = None, None
        self._round_trips_s: deque[float] = deque(maxlen=9)
        self._patience_s, self._answered_s = SILENT_S, math.inf
        self._dialler = Dialler(site, node_id)
        self._heard_s, self._answering = time.monotonic(), False

    @property
    def socket(self) -> sockets.Socket:
        return self._dialler.socket

    @property
    def has_delivered(self) -> bool:
        return not (self._outbox or self._spool)

    def send(self, frames: Frames) -> None:
        for message in self._outbox.add(frames, time.monotonic()):
            self.offer(message)

    def offer(self, message: wire.Message) -> None:
        """If the queue is full, the spool or the next fetch brings it round again."""
        self._dialler.offer(message)

    def receive(self) -> None:
        for data, *_ in sockets.waiting(self.socket):
            with suppress(wire.MalformedError):
                self._handle(wire.decode(data))

    def maintain(self, fault: str | None, warning: str | None = None) -> None:
        """Call it ten times a second. A fault stops the audio, and a warning does not."""
        now_s = time.monotonic()
        if overdue := self._outbox.overdue(now_s):
            self._spool.keep(overdue)
        if now_s - self._heard_s > (self._patience_s if self._answering else HANDSHAKE_S):
            self._dial_again(now_s)
        if now_s - self._status_s >= STATUS_EVERY_S or fault != self._fault:
            self._status_s, self._fault = now_s, fault
            self._send_status(fault, warning or self._spool.fault)
        if self._answering:
            for message in self._backfill.due(now_s):
                self.offer(message)

    def close(self) -> None:
        self._dialler.close()
        self._spool.keep(self._outbox.release())
        self._spool.close()
        if kept_s := self._spool.frames_on_disk * FRAME_S:
            log.info("%s keeps %.1f s of features for its next start.", self._node_id, kept_s)
        if lost_s := (len(self._spool) - self._spool.frames_on_disk) * FRAME_S:
            log.warning("Up to %.1f s of %s's features were never stored.", lost_s, self._node_id)

    def _send_status(self, fault: str | None, warning: str | None) -> None:
        if not self._answering and (refusal := self._dialler.refusal()):
            self._complain(refusal)
        (offset_s, trip_s), spooled = self._reading, len(self._spool)
        self.offer(wire.Status(self._clock.now_s(), offset_s, trip_s, fault, warning, spooled))
        self._reading = None, None

    def _handle(self, message: wire.Message) -> None:
        self._heard_s = time.monotonic()
        if isinstance(message, wire.Refused):
            self._answering = False
            self._complain(message.reason)
            return
        if not self._answering:
            self._answering, self._complaint, self._answered_s = True, None, self._clock.now_s()
            self._backfill.start_afresh()
            log.info("%s is connected to the fusion center.", self._node_id)
        match message:
            case wire.Ack():
                self._outbox.acknowledge(message)
                self._backfill.acknowledge(message, self._heard_s)
            case wire.Fetch():
                self.fetch = message
            case wire.Echo():
                self._reading = _, trip_s = message.reading(self._clock.now_s())
                if message.sent_s >= self._answered_s:  # an earlier one waited for the link
                    self._round_trips_s.append(min(abs(trip_s), HANDSHAKE_S / 3))
                    self._patience_s = SILENT_S + 3 * statistics.median_low(self._round_trips_s)

    def _dial_again(self, now_s: float) -> None:
        """A refused socket never tries again, and one to a dead peer may wait for minutes."""
        if not self._answering:
            self._complain(self._dialler.refusal() or self._complaint or NO_ANSWER)
        self._dialler.dial()
        self._heard_s, self._answering, self._status_s = now_s, False, -math.inf

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint, network = complaint, self._site.network
            log.warning(
                "%s cannot reach the fusion center at %s port %d: %s. It keeps trying.",
                *(self._node_id, network.host, network.port, complaint),
            )

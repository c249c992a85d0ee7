"""A live ping's logic, with no sockets: when to ping, and fetching each node's window."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from hydrofix.core import wire
from hydrofix.core.blocks import Block
from hydrofix.core.frames import FRAME_S, OCTAVE_EDGES_HZ
from hydrofix.core.site import Site
from hydrofix.core.waveform import PAD_S, original, share_above, window_s
from hydrofix.fusion_center.boundaries.layout import MIN_RECEIVERS

LEAD_S = 1.0
"""For the request to reach the projector."""
ASK_AGAIN_S = 1.5
BUSY_S = 0.25
"""Over a quick link, the audio comes in one rush, and is then searched."""


@dataclass
class Upload:
    """One piece is asked for at a time, so that a node's features never queue behind many."""

    pieces: list[wire.Piece] = field(default_factory=list)
    asked_s: float = -math.inf

    @property
    def done(self) -> bool:
        return bool(self.pieces) and len(self.pieces) >= self.pieces[0].pieces

    def block(self) -> Block | None:
        if not (self.done and self.pieces[0].pieces):
            return None
        first, data = self.pieces[0], b"".join(piece.samples for piece in self.pieces)
        samples = np.frombuffer(data, "<i2") * np.float32(first.step)
        return Block(0, first.rate_hz, samples[:, None])


class Pinger:
    def __init__(self, site: Site) -> None:
        self._site, self._settings, self._window_s = site, site.required_ping, window_s(site)
        self.wanted = False
        """Set it to ping as soon as the last ping is over."""
        self.wanted_at_m: Sequence[float] | None = None
        self.emitter_m: Sequence[float] = site.required_emitter_m
        """Of the ping under way."""
        self._ping: wire.Fetch | None = None
        self._uploads: dict[str, Upload] = {}
        self._began_s = -math.inf
        in_band = share_above(*original(site), OCTAVE_EDGES_HZ[-1]) < 0.999
        long = self._window_s - 2 * PAD_S + 0.08 > site.tracker.step_s / 3
        self.drowns_steps = in_band and long
        """Pooling leaves out a short ping, and never hears one above the octaves."""

    def begin(self, now_s: float, streaming: Collection[str]) -> wire.Fetch | None:
        """Start a ping, if one is wanted or due."""
        every_s = self._settings.every_s
        due = every_s and abs(now_s - self._began_s) >= every_s and len(streaming) >= MIN_RECEIVERS
        if self._ping or not (self.wanted or due):
            return None
        emit_s, self._began_s, self.wanted = self._clear_of_fixes(now_s + LEAD_S), now_s, False
        self.emitter_m, self.wanted_at_m = self.wanted_at_m or self._site.required_emitter_m, None
        self._ping = wire.Fetch(emit_s, emit_s - PAD_S, emit_s - PAD_S + self._window_s, 0)
        self._uploads = {node_id: Upload() for node_id in self._site.node_ids}
        return self._ping

    def fetches(self, now_s: float) -> Iterator[tuple[str, wire.Fetch]]:
        """The requests to send now."""
        for node_id, upload in self._uploads.items():
            if self._ping and not upload.done and now_s - upload.asked_s > ASK_AGAIN_S:
                upload.asked_s = now_s
                yield node_id, self._ping._replace(number=len(upload.pieces))

    def receive(self, node_id: str, piece: wire.Piece) -> None:
        if self._ping and piece.emit_s == self._ping.emit_s:
            upload = self._uploads[node_id]
            if not piece.pieces:  # even halfway through, if the node has restarted
                upload.pieces = [piece]
            elif piece.number == len(upload.pieces) and not upload.done:
                upload.pieces.append(piece)
                upload.asked_s = -math.inf

    def collect(
        self, now_s: float, streaming: Collection[str]
    ) -> tuple[float, list[Block | None]] | None:
        """The ping's time and audio, once every live node has sent it, or at the deadline."""
        if self._ping is None:
            return None
        awaited = now_s < self._ping.end_s or not all(self._uploads[one].done for one in streaming)
        stepped_back = now_s < self._began_s - LEAD_S
        if awaited and now_s < self._ping.end_s + self._settings.deadline_s and not stepped_back:
            return None
        recorded = self._ping.emit_s, [upload.block() for upload in self._uploads.values()]
        self._ping, self._uploads = None, {}
        return recorded

    def _clear_of_fixes(self, emit_s: float) -> float:
        """A window that would end just before a step does is put off until just after."""
        to_step_s = -(emit_s - PAD_S + self._window_s) % self._site.tracker.step_s
        return round(emit_s + (to_step_s + FRAME_S / 2 if to_step_s < BUSY_S else 0), 3)

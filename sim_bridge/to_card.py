"""Playing a sea through a sound card, with a channel for each node."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Samples
from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAME_S
from hydrofix.core.site import Site
from hydrofix.core.sound_card import find_device, portaudio
from hydrofix.sim_bridge.beats import Beat, Sea

log = logging.getLogger(__name__)

BUFFER_S = 0.3
"""Deep, because a dropout would be heard by every node, and a delay harms nothing."""
LEAD_S = 0.2
"""How long before the card needs it a beat is rendered."""


class Wire(NamedTuple):
    """From a channel of the card, counted from 0, to a node."""

    channel: int
    gain: float = 1
    epoch_s: float = 0
    """When the node hears the stream's first sample."""


class Player:
    """One unbroken stream, on a thread of its own. It is silent where nothing has been put."""

    def __init__(self, name: str, channels: int, rate_hz: int) -> None:
        self.channels, self.rate_hz = channels, rate_hz
        self.written = 0
        """Samples so far."""
        self._sounddevice, device = portaudio(), find_device(name, "output", channels)
        self.name: str = device["name"]
        self._queues: list[deque[tuple[int, Samples]]] = [deque() for _ in range(channels)]
        self._error: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[device["index"]], daemon=True)
        self._thread.start()
        while self.written < 2 * BUFFER_S * rate_hz:  # by when the card sets the pace
            self.check()
            time.sleep(0.01)

    def put(self, channel: int, first: int, samples: Samples) -> None:
        """Play one channel's samples from this sample of the stream on. Put them in order."""
        self.check()
        self._queues[channel].append((first, samples))

    def play(self, heard: Iterable[tuple[str, Block]], wires: Mapping[str, Wire]) -> None:
        for node_id, block in heard:
            if wire := wires.get(node_id):
                if block.rate_hz != self.rate_hz:
                    raise UserError(f"The audio is at {block.rate_hz} Hz. Give that as --rate.")
                first = round((block.start_s - wire.epoch_s) * self.rate_hz)
                self.put(wire.channel, first, wire.gain * block.samples[:, 0])

    def check(self) -> None:
        if self._error:
            raise UserError(
                f"Cannot play {self.channels} channels at {self.rate_hz} Hz through "
                f"{self.name!r}: {self._error}. Check the card, or try another --rate."
            )

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2)

    def _run(self, device: int) -> None:
        options = {"dtype": "float32", "latency": BUFFER_S, "dither_off": True}
        try:
            with self._sounddevice.OutputStream(
                self.rate_hz, device=device, channels=self.channels, **options
            ) as stream:
                while not self._closing.is_set():
                    if stream.write(self._next(round(FRAME_S * self.rate_hz))):
                        log.warning("The card ran dry, and played a gap.")
        except self._sounddevice.PortAudioError as error:
            self._error = error

    def _next(self, count: int) -> Samples:
        samples = np.zeros((count, self.channels), np.float32)
        for channel, queue in zip(samples.T, self._queues, strict=True):
            while queue and (at := queue[0][0] - self.written) < count:
                part = queue[0][1][max(-at, 0) : count - at]
                channel[max(at, 0) :][: len(part)] = part
                if at + len(queue[0][1]) > count:
                    break
                queue.popleft()
        self.written += count
        return samples.clip(-1, 1)


def ahead(
    beats: Iterable[Beat], player: Player, wires: Mapping[str, Wire], lead_s: float
) -> Iterator[Beat]:
    """Pass the beats on, having given each to the card this long before it is taken."""
    held: deque[Beat] = deque()
    for beat in beats:
        player.play(beat.heard, wires)
        held.append(beat)
        if len(held) * FRAME_S > lead_s:
            yield held.popleft()
    yield from held


def play_to_card(site: Site, sea: Sea, name: str, rate_hz: int) -> Iterator[Beat]:
    """With the channels in the site's order. Yields each beat as it sounds."""
    with closing(Player(name, len(site.nodes), rate_hz)) as player:
        log.info("Playing %d channels through %r.", player.channels, player.name)
        epoch_s = time.time() + BUFFER_S - player.written / rate_hz
        wires = {node_id: Wire(n, 1, epoch_s) for n, node_id in enumerate(site.node_ids)}
        start_s = math.ceil(time.time() + BUFFER_S + LEAD_S)
        beats = ahead(sea.beats(start_s, site), player, wires, BUFFER_S + LEAD_S)
        for beat in beats:
            # By the card's own clock, which in an hour may stray from this machine's by the lead.
            while player.written < (beat.end_s + BUFFER_S - epoch_s) * rate_hz:
                player.check()
                time.sleep(FRAME_S / 4)
            yield beat

"""Audio from a sound card, which is opened once for all its nodes and reopened when it fails."""

import atexit
import math
import socket
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydrofix.core.arrays import Samples
from hydrofix.core.clock import Clock
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAME_S
from hydrofix.core.sound_card import find_device, list_devices_again, portaudio
from hydrofix.core.wire import MAX_FAULT_LENGTH
from hydrofix.node.mixer import Mixer
from hydrofix.node.projector import BUFFER_S, Projector
from hydrofix.node.sources.base import Heard, WedgedError
from hydrofix.node.sources.sample_clock import SampleClock

USUAL_RATE_HZ = 48_000
WATCH_S = 0.5
CLOSE_S = 1.2
STALL_S = 3
ZEROS_S = 20
"""No working card gives only zeros, and some recover when they are opened again."""
SAMPLES_CHECKED = 64
WEDGED_S = 15
QUEUED_BLOCKS = 250


class CardSource:
    def __init__(
        self,
        name: str,
        node_ids: Sequence[str],
        channels: Sequence[int],
        rate_hz: int | None,
        clock: Clock,
        projector: Projector | None = None,
        gains_path: Path | None = None,
        is_patient: bool = False,
    ) -> None:
        """Channels count from 0. `gains_path` is where the mixer's gains are kept.

        A patient source waits for a card that is absent, where another raises UserError.
        """
        self._gains_path = gains_path
        self._name, self._clock, self._projector = name, clock, projector
        self._columns = dict(zip(node_ids, channels, strict=True))
        self._sounddevice = portaudio()
        self.rate_hz = rate_hz or 0
        self.fault: str | None = None
        self._timing: SampleClock | None = None
        self._queue: deque[tuple[Samples, float, bool]] = deque()
        self._lost = False
        self._delivered = self._sounded = 0
        self._turned_s = time.monotonic()
        self._alarm, self._bell = socket.socketpair()
        self._alarm.setblocking(False)
        self._bell.setblocking(False)
        self.wakeup = self._alarm.fileno()
        self._closing = threading.Event()
        self._closers: list[threading.Thread] = []
        stream = None
        try:
            stream = self._open()
        except UserError as error:
            if not is_patient:
                raise
            self.fault = f"its card cannot be opened. {error}"[:MAX_FAULT_LENGTH].rstrip(".")
        self._keeper = threading.Thread(target=self._keep_open, args=[stream], daemon=True)
        self._keeper.start()

    def wait_s(self) -> float:
        return math.inf

    def read(self) -> Heard:
        with suppress(BlockingIOError):
            self._alarm.recv(4096)
        if self.fault and time.monotonic() - self._turned_s > WEDGED_S:
            raise WedgedError
        heard = []
        while self._queue:
            self._timing = self._timing or SampleClock(self.rate_hz)
            self._sounded += bool(self._queue[0][0][:SAMPLES_CHECKED].any())
            for block in self._timing.stamp(*self._queue.popleft()):
                channels = block.by_channel()
                heard += [(node_id, channels[column]) for node_id, column in self._columns.items()]
        return heard

    def close(self) -> None:
        self._closing.set()
        self._keeper.join(2)
        if self._keeper.is_alive() or self._is_stuck():
            atexit.unregister(self._sounddevice._exit_handler)  # it would hang on the same card
        self._alarm.close()
        self._bell.close()

    def _on_audio(self, samples: Samples, _count: int, _times: Any, status: Any) -> None:
        # PortAudio's own time stamps can run backwards, so only the arrival is noted.
        self._delivered += 1
        if len(self._queue) >= QUEUED_BLOCKS:
            self._lost = True
            return
        self._queue.append(
            (samples.copy(), self._clock.now_s(), self._lost or status.input_overflow)
        )
        self._lost = False
        with suppress(OSError):
            self._bell.send(b".")

    def _on_both(self, projector: Projector, heard: Samples, played: Samples, *rest: Any) -> None:
        projector.fill(played)
        self._on_audio(heard, *rest)

    def _device(self) -> dict[str, Any]:
        return find_device(self._name, "input", max(self._columns.values()) + 1)

    def _usual_rate_hz(self) -> int:
        device = self._device()
        try:
            self._sounddevice.check_input_settings(device["index"], samplerate=USUAL_RATE_HZ)
        except self._sounddevice.PortAudioError:
            return int(device["default_samplerate"])
        return USUAL_RATE_HZ

    def _open(self) -> Any:
        self.rate_hz = self.rate_hz or self._usual_rate_hz()
        device, channels = self._device(), max(self._columns.values()) + 1
        kind = partial(self._sounddevice.InputStream, channels=channels, callback=self._on_audio)
        if self._projector and self._projector.attach(device["index"], self.rate_hz):
            kind = partial(
                self._sounddevice.Stream,
                channels=(channels, self._projector.channels),
                latency=("high", BUFFER_S),
                callback=partial(self._on_both, self._projector),
            )
        try:
            stream = kind(
                self.rate_hz,
                blocksize=round(self.rate_hz * FRAME_S),
                device=device["index"],
                dtype="float32",
                dither_off=True,
            )
            if self._gains_path:
                Mixer(device["name"]).hold(self._gains_path)
            stream.start()
        except self._sounddevice.PortAudioError as error:
            raise UserError(
                f"Cannot record {channels} channel(s) at {self.rate_hz} Hz from "
                f"{device['name']!r}: {error}. Try another --rate. If another node holds the "
                "card, run both as one: --id h1,h2 --channels 1,2"
            ) from None
        return stream

    def _keep_open(self, stream: Any) -> None:
        stream = stream or self._reopen()
        while stream is not None:
            self.fault = None
            self._watch(stream)
            self.fault = "the sound card has stopped. Check its cable and power"
            # Closing a frozen card hangs, perhaps for good.
            self._closers.append(threading.Thread(target=stream.close, daemon=True))
            self._closers[-1].start()
            self._closers[-1].join(CLOSE_S)
            if self._closing.is_set():
                return
            self._lost = True
            stream = self._reopen()

    def _watch(self, stream: Any) -> None:
        """Returns when the stream has ended, or delivers nothing, or nothing but zeros."""
        delivered, sounded, quiet_s, zeros_s = self._delivered, self._sounded, 0.0, 0.0
        while not self._closing.wait(WATCH_S) and stream.active:
            quiet_s = quiet_s + WATCH_S if self._delivered == delivered else 0.0
            zeros_s = zeros_s + WATCH_S if self._sounded == sounded else 0.0
            delivered, sounded, self._turned_s = self._delivered, self._sounded, time.monotonic()
            if quiet_s >= STALL_S or zeros_s >= ZEROS_S:
                return

    def _reopen(self) -> Any:
        while True:
            with suppress(UserError, self._sounddevice.PortAudioError):
                if not self._is_stuck():
                    self._turned_s = time.monotonic()
                    list_devices_again()
                return self._open()
            if self._closing.wait(WATCH_S):
                return None

    def _is_stuck(self) -> bool:
        self._closers = [closer for closer in self._closers if closer.is_alive()]
        return bool(self._closers)

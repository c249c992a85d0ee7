"""Playing the ping, through the hydrophones' own card or through another."""

import logging
import math
import threading
from contextlib import suppress

import numpy as np

from hydrofix.core.arrays import Samples
from hydrofix.core.clock import Clock
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.core.sound_card import IN_USE, find_device, portaudio
from hydrofix.core.waveform import PAD_S, waveform

log = logging.getLogger(__name__)

BUFFER_S = 0.16
"""How far ahead the card is fed. Deep, because a card that runs dry tears the ping in two."""
LONGEST_WAIT_S = 5
HUSH_S = 0.1
"""Around a ping, on a card that is opened for it, since some cut off the start or the end."""


class Projector:
    def __init__(self, site: Site, name: str, channel: int, clock: Clock) -> None:
        """The channel counts from 1."""
        self._site, self._name, self._clock, self.channels = site, name, clock, channel
        self._volume = site.required_ping.volume
        self._emit_s, self._played = -math.inf, math.inf
        self._shared = False
        self._sound: Samples = np.empty((0, channel), np.float32)

    def attach(self, input_index: int, rate_hz: int) -> bool:
        """Returns whether it is on the card that records, whose stream must then call `fill`."""
        self._rate_hz, samples = rate_hz, waveform(self._site, rate_hz)
        self._sound = np.zeros((len(samples), self.channels), np.float32)
        self._sound[:, -1] = self._volume * samples
        self._shared = False
        with suppress(UserError):  # a projector that has gone must not stop the listening
            device = find_device(self._name, "output", self.channels)
            self._shared = int(device["index"]) == input_index
        return self._shared

    def play_at(self, emit_s: float) -> None:
        """Each ping sounds once, however often it is asked for, and never outside its window."""
        wait_s = emit_s - self._clock.now_s()
        if emit_s == self._emit_s or not -PAD_S / 2 < wait_s < LONGEST_WAIT_S:
            return
        self._emit_s, self._played = emit_s, 0
        if not self._shared:
            timer = threading.Timer(wait_s - BUFFER_S - HUSH_S, self._play_alone)
            timer.daemon = True
            timer.start()

    def fill(self, output: Samples) -> None:
        output.fill(0)
        if self._played < len(self._sound) and self._clock.now_s() >= self._emit_s - BUFFER_S:
            part = self._sound[int(self._played) :][: len(output)]
            output[: len(part)] = part
            self._played += len(part)

    def _play_alone(self) -> None:
        sounddevice, hush = portaudio(), round(HUSH_S * self._rate_hz)
        try:
            with IN_USE:
                device = find_device(self._name, "output", self.channels)["index"]
                padded = np.pad(self._sound, ((hush, 3 * hush), (0, 0)))
                sounddevice.play(padded, self._rate_hz, device=device, blocking=True)
        except (UserError, sounddevice.PortAudioError) as error:
            log.warning("The projector could not play a ping: %s", error)

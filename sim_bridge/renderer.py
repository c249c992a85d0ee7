"""Continuous audio from a scenario: what each node's sound card would deliver."""

import itertools
import logging
import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft

from hydrofix.core.arrays import Floats, Samples
from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAME_S, LOWEST_HZ
from hydrofix.core.site import Site
from hydrofix.sim_bridge.channel import Water, ambient_noise_db
from hydrofix.sim_bridge.pings import Pings
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.voyage import Voyage

log = logging.getLogger(__name__)

Position = tuple[float, float, float]

RUN_IN_HOPS = 3
"""Rendered before the start and thrown away, so that the first sample already has its echoes."""


class Simulation:
    """The same site, scenario and seed always give the same audio."""

    def __init__(self, site: Site, scenario: Scenario, seed: int) -> None:
        self.site, self.rate_hz, self.duration_s = site, scenario.rate_hz, scenario.duration_s
        self._frame = round(FRAME_S * self.rate_hz)
        self._sea = scenario.sea_of(site)
        self._pings = Pings(site, self._sea, self.rate_hz) if site.ping else None
        self._done = 0
        water = Water.of(site, self._sea, scenario.tide_m)
        self._for_noise, for_gains, for_voyages = np.random.default_rng(seed).spawn(3)
        self.voyages = [
            Voyage(site, water, passage, self.rate_hz, *for_voyages.spawn(1))
            for passage in scenario.passages
        ]
        self.gain_errors_db = _gain_errors_db(site, scenario, for_gains)
        self._noises = [
            (noise, [site.index_of(node_id) for node_id in noise.nodes or site.node_ids])
            for noise in scenario.noises
        ]
        gains_db = self.gain_errors_db - [site.full_scale_db(node_id) for node_id in site.node_ids]
        self._per_micropascal = (10 ** (gains_db[:, None] / 20)).astype(np.float32)

    def vessels_m(self, time_s: float) -> list[Position]:
        """Where the vessels are, this long after the start."""
        places = []
        for voyage in self.voyages:
            # A fix is timed by its step's end, so a spell includes its end and not its start.
            if voyage.onset_s < time_s <= voyage.passage.end_s:
                east_m, north_m = voyage.position_m(time_s).tolist()
                places.append((east_m, north_m, -voyage.depth_m))
        return places

    def truth_m(self, time_s: float) -> Position | None:
        """The first of the scenario's vessels that is out."""
        return next(iter(self.vessels_m(time_s)), None)

    def noise_density(self, time_s: float, frequency_hz: Floats) -> Floats:
        """What each node hears beside the vessels, in µPa²/Hz: (nodes, frequencies)."""
        ambient = 10 ** (ambient_noise_db(self._sea.noise_db, frequency_hz) / 10)
        density = np.tile(ambient, (len(self.site.nodes), 1))
        for noise, nodes in self._noises:
            if noise.start_s <= max(time_s, 0) < noise.end_s:
                octaves = np.log2(np.maximum(frequency_hz, LOWEST_HZ) / 1000)
                density[nodes] += 10 ** (
                    (noise.level_db + noise.slope_db_per_octave * octaves) / 10
                )
        return density

    def blocks(self, start_s: float, frames: int = 1) -> Iterator[Block]:
        """Blocks of 40 ms frames, with a channel for each node. They can be taken only once."""
        total = math.ceil(self.duration_s * self.rate_hz / self._frame) if self.duration_s else None
        pressures = itertools.islice(self._pressures(), total)
        for parts in itertools.batched(pressures, frames, strict=False):
            first, pressure = self._done, np.hstack(parts)
            self._done += pressure.shape[1]
            if self._pings:
                self._pings.add_to(pressure, first)
            samples = (pressure * self._per_micropascal).clip(-1, 1).T
            yield Block(start_s + first / self.rate_hz, self.rate_hz, samples)

    def ping(self, ahead_s: float, emitter_m: Sequence[float] | None = None) -> None:
        """Sound the site's ping this long after the last block that was taken, if it can be."""
        try:
            if self._pings:
                self._pings.start(self._done + max(round(ahead_s * self.rate_hz), 0), emitter_m)
        except UserError as error:  # the vessels can be heard without it
            log.warning("A ping is left out. %s", error)

    def ping_on_schedule(self) -> None:
        """With no fusion center to ask for pings: one near the start, and then the site's."""
        if self.site.ping and self.duration_s:
            every_s = self.site.ping.every_s or self.duration_s
            for time_s in np.arange(min(0.5, self.duration_s / 4), self.duration_s, every_s):
                self.ping(time_s)

    def _pressures(self) -> Iterator[Samples]:
        """Frames (nodes, samples) in µPa, by overlap-add.

        Each Hann-windowed stretch of two hops passes through the channel as it is at the middle,
        so one state of the sea fades into the next and nothing clicks.
        """
        frame, nodes = self._frame, len(self.site.nodes)
        hop = 2 * frame
        hop_s = hop / self.rate_hz
        # A frame of room before the stretch, and one and a half after it, for the filter's tails.
        size = scipy.fft.next_fast_len(frame + 2 * hop + 3 * frame // 2, real=True)
        frequency_hz = scipy.fft.rfftfreq(size, 1 / self.rate_hz)
        window = np.hanning(2 * hop + 1)[:-1].astype(np.float32)

        pending = np.zeros((nodes, size), np.float32)
        latest = {voyage: np.zeros((nodes, hop), np.float32) for voyage in self.voyages}
        for index in itertools.count(-RUN_IN_HOPS):
            time_s = index * hop_s
            if self._noises or index == -RUN_IN_HOPS:
                density = self.noise_density(time_s, frequency_hz)
                noise_colour = np.sqrt(density * self.rate_hz / 2).astype(np.float32)
            audible = [one for one in self.voyages if one.audible(time_s, margin_s=2 * hop_s)]
            padded = np.zeros((1 + len(audible), nodes, size), np.float32)
            white, *sounds = padded[..., frame : frame + 2 * hop]
            white[:, :hop] = self._for_noise.standard_normal((nodes, hop), np.float32)
            for voyage, sound in zip(audible, sounds, strict=True):
                np.multiply(latest[voyage], window[:hop], out=sound[:, :hop])
                latest[voyage] = voyage.direct_sound(time_s, (index + 1) * hop_s, hop)
                np.multiply(latest[voyage], window[hop:], out=sound[:, hop:])
            spectrum, *spectra = scipy.fft.rfft(padded)
            spectrum *= noise_colour
            for voyage, own in zip(audible, spectra, strict=True):
                spectrum += own * voyage.response(time_s, frequency_hz[1], len(frequency_hz))
            summed = scipy.fft.irfft(spectrum, size)
            summed[:, :-hop] += pending[:, hop:]
            pending = summed
            # `pending` opens three frames before `time_s`, and its first two are now complete.
            for part, number in enumerate((2 * index - 3, 2 * index - 2)):
                if number >= 0:
                    yield pending[:, part * frame : (part + 1) * frame]


def _gain_errors_db(site: Site, scenario: Scenario, rng: np.random.Generator) -> Floats:
    """How much too loud each node reads. Unless the scenario says, by what `calibrate` found."""
    if not (scenario.gain_error_db or scenario.gain_errors_db):
        return -site.trims_db
    errors_db = rng.normal(0, scenario.gain_error_db, len(site.nodes))
    for node_id, error_db in scenario.gain_errors_db.items():
        errors_db[site.index_of(node_id)] = error_db
    return errors_db

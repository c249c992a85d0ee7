"""One passage of a scenario, with everything that it left open drawn from the seed."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from hydrofix.core.arrays import Complexes, Floats, Samples
from hydrofix.core.errors import UserError
from hydrofix.core.recordings import open_recording
from hydrofix.core.site import Site
from hydrofix.sim_bridge import sounds
from hydrofix.sim_bridge.channel import Channel, Water
from hydrofix.sim_bridge.delay_line import DelayLine
from hydrofix.sim_bridge.routes import (
    Route,
    coverage_m,
    random_points_m,
    random_spiral,
    random_tour,
)
from hydrofix.sim_bridge.scenario import Passage
from hydrofix.sim_bridge.vessel import Aspect, Signature, Tone

DEFAULT_TONE_HZ = 250
TOUR_WAYPOINTS = 24
FADE_S = 0.2
MAX_RANGE_M = 100_000


class Voyage:
    """Times are seconds from the scenario's start, and pressures are in µPa."""

    def __init__(
        self, site: Site, water: Water, passage: Passage, rate_hz: int, rng: np.random.Generator
    ) -> None:
        # A stream each, so that changing one key of a scenario changes nothing else.
        for_route, for_level, for_sound, for_aspect, for_channel = rng.spawn(5)
        self.passage = passage
        self.level_db = passage.level_db or for_level.uniform(*site.target.level_db)
        depths_m = site.target.depth_range_m or (site.target.depth_m,) * 2
        self.depth_m = passage.depth_m or for_level.uniform(*depths_m)
        if self.depth_m >= water.depth_m:
            raise UserError(
                f"A vessel {self.depth_m:g} m deep is under the bottom, at {water.depth_m:g} m. "
                "Mend depth_m under [target], [[vessel]] or [sea]."
            )
        self.route = _route(site, passage, for_route)
        source = passage.source or site.target.source
        self.signature: Signature | Tone = Signature.draw(for_sound)
        if source == "tone":
            self.signature = Tone(passage.tone_hz or site.tone_hz or DEFAULT_TONE_HZ)
        self.channel = Channel(water, self.depth_m, -site.positions_m[:, 2], for_channel)
        self._aspect = Aspect.draw(for_aspect, passage.aspect_db)
        self._nodes_m = site.positions_m[:, :2]
        self._speed_of_sound_mps = site.sound_speed_mps
        self._line = DelayLine(self._sound(source, site, rate_hz, for_sound), rate_hz)
        self._left_at_s = lru_cache(1)(self._trace_back_s)  # each stretch starts at the last's end
        # A vessel that is there from the start has been running for a while.
        self.onset_s = passage.start_s or -np.inf
        farthest_m = np.linalg.norm(self.route.corners_m[:, None] - self._nodes_m, axis=-1).max()
        if farthest_m > MAX_RANGE_M:
            raise UserError(
                f"A route_m lies {farthest_m / 1000:,.0f} km from the nodes. Give metres east and "
                f"north, as for the nodes, within {MAX_RANGE_M // 1000} km."
            )
        self._last_heard_s = passage.end_s + (farthest_m + water.depth_m) / site.sound_speed_mps

    def audible(self, time_s: float, margin_s: float) -> bool:
        return bool(self.onset_s - margin_s <= time_s <= self._last_heard_s + margin_s)

    def position_m(self, time_s: Floats | float) -> Floats:
        return self.route.position_m(time_s - self.passage.start_s)

    def ranges_m(self, time_s: float) -> Floats:
        """To each node, from where the vessel was when the sound now arriving there left it."""
        now_m = np.linalg.norm(self._nodes_m - self.position_m(time_s), axis=1)
        then_m = self.position_m(time_s - now_m / self._speed_of_sound_mps)
        return np.asarray(np.linalg.norm(self._nodes_m - then_m, axis=1))

    def direct_sound(self, from_s: float, to_s: float, samples: int) -> Samples:
        """The sound as it left the source, delayed by its way to each node: (nodes, samples)."""
        first_s, last_s = self._left_at_s(from_s), self._left_at_s(to_s)
        sound = self._line.sweep(first_s, last_s, samples)
        if first_s.min() < self.onset_s + FADE_S or last_s.max() > self.passage.end_s - FADE_S:
            left_s = np.linspace(first_s, last_s, samples, endpoint=False, axis=1)
            fade = np.minimum(left_s - self.onset_s, self.passage.end_s - left_s) / FADE_S
            sound *= np.sin(np.pi / 2 * fade.clip(0, 1)) ** 2
        return sound

    def response(self, time_s: float, bin_hz: float, bins: int) -> Complexes:
        """What turns the direct sound into pressure at each node: (nodes, bins)."""
        heading_rad = self.route.heading_rad(time_s - self.passage.start_s)
        aspect_db = self._aspect.towards_db(self._nodes_m - self.position_m(time_s), heading_rad)
        gain = (10 ** ((self.level_db + aspect_db[:, None]) / 20)).astype(np.float32)
        return np.asarray(self.channel.response(self.ranges_m(time_s), time_s, bin_hz, bins) * gain)

    def _trace_back_s(self, time_s: float) -> Floats:
        """When the sound that now reaches each node left the source."""
        length_m = self.channel.direct_length_m(self.ranges_m(time_s), time_s)
        return time_s - length_m / self._speed_of_sound_mps

    def _sound(
        self, source: str, site: Site, rate_hz: int, rng: np.random.Generator
    ) -> sounds.Sound:
        if isinstance(self.signature, Tone):
            return sounds.tone(self.signature.frequency_hz, rate_hz)
        if source == "vessel":
            return sounds.vessel(self.signature, site.band_hz, rate_hz, rng)
        return sounds.recorded(open_recording(Path(source)), site.band_hz, rate_hz)


def _route(site: Site, passage: Passage, rng: np.random.Generator) -> Route:
    speed_mps = (passage.speed_mps,) * 2 if passage.speed_mps else site.target.speed_mps
    if passage.route_m is None and site.target.route == "spiral":
        return random_spiral(rng, site)
    if passage.route_m is None:
        waypoints_m = random_points_m(rng, coverage_m(site), TOUR_WAYPOINTS)
        return random_tour(rng, waypoints_m, speed_mps)
    loops = passage.route_m[0] == passage.route_m[-1] and len(set(passage.route_m)) > 1
    return Route.through(np.array(passage.route_m), max(sum(speed_mps) / 2, 1e-6), loops)

"""Endless training episodes: a vessel's passage as imperfect nodes in an unknown sea report it."""

from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.core.contract import LONGEST_PAUSE_S, MIN_NODES, Scene
from hydrofix.core.frames import OCTAVES
from hydrofix.core.geometry import distance_outside_m, radius_m
from hydrofix.core.site import Site
from hydrofix.models.tracker.seas import MOMENTS_S, Seas
from hydrofix.sim_bridge.band_levels import BandModel
from hydrofix.sim_bridge.routes import Route, coverage_m, random_points_m, random_tour
from hydrofix.sim_bridge.vessel import Aspect
from hydrofix.sim_bridge.wander import Wander

BANDS = 1 + OCTAVES
MARGIN = 0.15
"""How far beyond the array, in array radii, a vessel still counts as inside."""
OUTSKIRTS = 2.5
"""How far from the array's centre, in array radii, the vessels outside it roam."""
MIDDLE_BAND = np.array([-1.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5], np.float32)
"""Each band's distance from the middle of the spectrum, in octaves."""


class Episodes(NamedTuple):
    """Arrays that open with (episodes, steps), or with (steps,) for a single episode."""

    levels_db: Floats
    """(..., nodes, 7), NaN where missing."""
    elapsed_s: Floats
    position_m: Floats
    """(..., 2), whether or not the vessel is running."""
    scene: Integers


class EpisodeMaker:
    def __init__(self, site: Site, seas: Seas, rng: np.random.Generator) -> None:
        self._site, self._seas, self._rng = site, seas, rng
        self._coverage_m = coverage_m(site.positions_m)
        self._radius_m = radius_m(self._coverage_m)
        bands = BandModel(site.band_hz)
        self.ambient_db = 10 * np.log10(bands.ambient(site.sea.noise_db), dtype=np.float32)
        self._scatter_db = bands.scatter_db(site.tracker.step_frames).astype(np.float32)
        self._bias_db = bands.pooling_bias_db().astype(np.float32)
        depths_m = site.positions_m[:, 2]
        self._alike = abs(depths_m - depths_m[:, None]) < 0.02 * site.sea.depth_m

    def make(self, count: int, steps: int) -> Episodes:
        episodes = [self.episode(steps) for _ in range(count)]
        return Episodes(*map(np.stack, zip(*episodes, strict=True)))

    def episode(self, steps: int) -> Episodes:
        rng = self._rng
        energy_only = rng.random() < 0.12
        elapsed_s = self._intervals_s(steps, uneven=energy_only and rng.random() < 0.5)
        time_s = np.cumsum(elapsed_s)
        route, route_time_s = self._route(time_s)
        position_m = route.position_m(route_time_s)
        running = self._running(steps)

        vessel_db = self._vessel_db(time_s, position_m, route.heading_rad(route_time_s))
        power = 10 ** (self._noise_db(time_s) / 10) + running[:, None, None] * 10 ** (
            vessel_db / 10
        )
        scatter_db = self._scatter_db * np.float32(1 + rng.exponential(0.3))
        levels_db = 10 * np.log10(power) + (self._bias_db + self._gain_errors_db())
        levels_db += scatter_db * rng.standard_normal(power.shape, np.float32)
        levels_db[self._missing(steps, energy_only)] = np.nan

        outside = distance_outside_m(position_m, self._coverage_m) > MARGIN * self._radius_m
        scene = np.select([~running, outside], [Scene.EMPTY, Scene.OUTSIDE], Scene.INSIDE)
        return Episodes(levels_db, _single(elapsed_s), _single(position_m), scene)

    def _intervals_s(self, steps: int, uneven: bool) -> Floats:
        """Live steps are even but for outages. The rows of a table may come at any pace."""
        rng, step_s = self._rng, self._site.tracker.step_s
        longest = LONGEST_PAUSE_S / step_s
        multiples = np.where(rng.random(steps) < 0.003, longest ** rng.random(steps), 1.0)
        if uneven:
            multiples = longest ** (rng.random() * rng.uniform(rng.random(), 1, steps))
        return step_s * multiples

    def _route(self, time_s: Floats) -> tuple[Route, Floats]:
        """A route, and the time along it at each step, which stands still while the vessel does."""
        rng, polygon_m = self._rng, self._coverage_m
        centre_m = polygon_m.mean(axis=0)
        kind = rng.choice(["inside", "edges", "outside"], p=[0.5, 0.35, 0.15])
        waypoints_m = random_points_m(rng, polygon_m, 6)
        if kind == "edges":
            # Tours between uniform points crowd the middle; real traffic also hugs the rim.
            corner = rng.integers(len(polygon_m), size=6)
            along = rng.beta(0.5, 0.5, (6, 1))
            rim_m = along * polygon_m[corner] + (1 - along) * polygon_m[corner - 1]
            waypoints_m = centre_m + (rim_m - centre_m) * rng.uniform(0.8, 1.15, (6, 1))
        elif kind == "outside":
            turn = np.exp(2j * np.pi * rng.random(6)) * np.sqrt(rng.random(6))
            waypoints_m = centre_m + OUTSKIRTS * self._radius_m * np.c_[turn.real, turn.imag]
        slowest, fastest = self._site.target.speed_mps
        speeds_mps = (0.8 * slowest, 1.2 * fastest + 1e-3)
        if rng.random() < 0.3:
            corners_m = np.vstack([waypoints_m, waypoints_m[:1]])
            route = Route.through(corners_m, rng.uniform(*speeds_mps), repeats=True)
        else:
            route = random_tour(rng, waypoints_m, speeds_mps)
        if rng.random() < 0.15:
            stop_s, go_s = np.sort(rng.uniform(-0.5, 1.5, 2)) * time_s[-1]
            time_s = time_s - np.clip(time_s - stop_s, 0, go_s - stop_s)
        return route, time_s + rng.uniform(0, route.times_s[-1])

    def _running(self, steps: int) -> Booleans:
        rng = self._rng
        if rng.random() < 0.75:
            return np.full(steps, rng.random() < 0.8)
        toggles = np.searchsorted(np.sort(rng.uniform(0, 1.5 * steps, 2)), np.arange(steps))
        return np.asarray((toggles + rng.integers(2)) % 2 == 0)

    def _vessel_db(self, time_s: Floats, position_m: Floats, heading_rad: Floats) -> Floats:
        rng, site = self._rng, self._site
        nodes = len(site.nodes)
        nodes_m = site.positions_m[:, :2] + rng.normal(0, site.position_error_m, (nodes, 2))
        offsets_m = nodes_m - position_m[:, None]
        # Nodes at one depth trade tabulated links, so that no sea can be learnt by heart.
        link = (rng.random((nodes, nodes)) * self._alike).argmax(axis=1)
        moment = abs((time_s[:, None] / MOMENTS_S[-1] + rng.uniform(0, 2, nodes)) % 2 - 1)
        gain_db = self._seas.gain_db(
            int(rng.integers(len(self._seas.gains_db))), link, moment, np.hypot(*offsets_m.T).T
        )
        aspect = Aspect.draw(rng, rng.choice([0, rng.uniform(0, 4), 3]))
        quietest_db, loudest_db = site.target.level_db
        source_db = (
            rng.uniform(quietest_db - 3, loudest_db + 5)
            + self._colour_db(tilt_db=1.5, ripple_db=3)
            + self._drift_db(time_s, 1, 1.5)
            + self._drift_db(time_s, BANDS, 0.7)
            + rng.normal(0, rng.exponential(0.4), (len(time_s), 1))
        )
        if rng.random() < 0.12:
            # A band that one line rules stands out, and fades at each node on its own.
            band, share = rng.integers(1, BANDS), rng.random()
            source_db[:, band] += 20 * share
            gain_db[..., band] += self._drift_db(10 * time_s, nodes, 3 * share).clip(-20, 6)
        aspect_db = aspect.towards_db(offsets_m, heading_rad)
        return np.asarray(gain_db + _single(source_db)[:, None] + _single(aspect_db)[..., None])

    def _noise_db(self, time_s: Floats) -> Floats:
        rng, nodes = self._rng, len(self._site.nodes)
        weather_db = rng.normal(0, 2) if rng.random() < 0.7 else rng.uniform(-12, 20)
        common_db = (
            self.ambient_db
            + weather_db
            + self._colour_db(tilt_db=0.8, ripple_db=1)
            + self._drift_db(time_s, 1, 0.8)
        )
        if rng.random() < 0.12:
            # Rain, shrimp, far traffic or a noisy amplifier: any sound that all nodes hear alike.
            common_db += rng.uniform(-20, 25) + self._colour_db(tilt_db=3, ripple_db=3)
            common_db += self._drift_db(5 * time_s, 1, 2)
        local_db = rng.normal(0, rng.exponential(0.5), nodes) + self._drift_db(time_s, nodes, 0.2)
        noise_db = _single(common_db)[:, None] + _single(local_db)[..., None]
        if rng.random() < 0.05:
            # Flow or a chafing mooring at one node.
            noise_db[:, rng.integers(nodes)] += (rng.uniform(0, 25) + self._colour_db(2, 3)).clip(0)
        return np.asarray(noise_db)

    def _colour_db(self, tilt_db: float, ripple_db: float) -> Floats:
        rng = self._rng
        ripple = rng.normal(0, rng.uniform(0, ripple_db), BANDS)
        return np.asarray(rng.normal(0, tilt_db) * MIDDLE_BAND + ripple)

    def _drift_db(self, time_s: Floats, columns: int, typical_db: float) -> Floats:
        wander = Wander(self._rng, (1, columns), memory_s=5 * 20 ** self._rng.random())
        return wander.at(time_s[:, None]) * self._rng.exponential(typical_db)

    def _gain_errors_db(self) -> Floats:
        rng, nodes = self._rng, len(self._site.nodes)
        spread_db = rng.choice([0, rng.uniform(0, 3), 2], p=[0.2, 0.4, 0.4])
        errors_db = rng.normal(0, spread_db, (nodes, 1))
        if rng.random() < 0.08:
            errors_db[rng.integers(nodes)] += rng.uniform(-8, 8)
        colour = rng.normal(0, 0.5, (nodes, 1)) * MIDDLE_BAND + rng.normal(0, 1, (nodes, BANDS))
        return np.asarray(errors_db + rng.exponential(0.1) * spread_db * colour, np.float32)

    def _missing(self, steps: int, energy_only: bool) -> Booleans:
        rng, nodes = self._rng, len(self._site.nodes)
        spare = nodes - MIN_NODES
        # Up to three nodes down is ordinary; the rest must only give an honest ellipse.
        down = rng.integers(spare + 1) if rng.random() < 0.2 else rng.choice([0, 0, 1, 2, 3, 3])
        missing = np.zeros((steps, nodes, BANDS), bool)
        for node in rng.permutation(nodes)[: min(down, spare)]:
            for_a_spell = slice(*np.sort(rng.integers(-steps // 2, 2 * steps, 2).clip(0)))
            now_and_then = rng.random(steps) < rng.random()
            ways = (slice(None), for_a_spell, now_and_then)
            missing[ways[rng.choice(3, p=[0.65, 0.25, 0.1])], node] = True
        if energy_only:
            missing[..., 1:] = True
        elif rng.random() < 0.12:
            # Slow sample rates leave out the top octaves, on some nodes or all.
            missing[:, rng.random(nodes) < 2 * rng.random(), -rng.choice([1, 1, 1, 2]) :] = True
        return missing


def _single(values: Floats) -> Floats:
    return values.astype(np.float32)

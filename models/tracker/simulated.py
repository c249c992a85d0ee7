"""Episodes in the seas that a site might have, with all that goes wrong in them."""

from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Booleans, Complexes, Floats, Integers
from hydrofix.core.contract import LONGEST_PAUSE_S, Scene
from hydrofix.core.covariance import covariance_feature, without_phases
from hydrofix.core.frames import BIN_HZ
from hydrofix.core.site import Site
from hydrofix.models.tracker.episode_maker import MIDDLE_BAND, EpisodeMaker
from hydrofix.models.tracker.episodes import BANDS, Episodes, decibels_of, power_of
from hydrofix.models.tracker.seas import MOMENTS_S, Seas, SeaTable
from hydrofix.sim_bridge.band_levels import BandModel
from hydrofix.sim_bridge.routes import Route, coverage_m, random_points_m, random_spiral
from hydrofix.sim_bridge.vessel import Aspect

UNCALIBRATED_DB = 3.5
"""Gain errors that spread wider, with the worst node left out, spoil a fix."""
SNAPSHOTS = 8
"""Of the tone in a step. They stand for its frames."""


class Source(NamedTuple):
    position_m: Floats
    power: Floats
    """At the nodes: (steps, nodes, 7)."""
    tone: Complexes | None
    """(steps, nodes, snapshots)"""


class SimulatedEpisodes(EpisodeMaker):
    """With `stated`, they hold nothing but one vessel in coverage, in the site as described."""

    def __init__(
        self, site: Site, seas: Seas, rng: np.random.Generator, stated: bool = False
    ) -> None:
        super().__init__(len(site.nodes), coverage_m(site), rng)
        self._site, self._seas, self._stated = site, seas, stated
        bands = BandModel(site.band_hz)
        self._ambient_db = decibels_of(bands.ambient(site.sea.noise_db))
        self._scatter_db = bands.scatter_db(site.tracker.step_frames).astype(np.float32)
        self._pooling_bias_db = bands.pooling_bias_db().astype(np.float32)
        apart_m = abs(site.positions_m[:, 2, None] + seas.link_depths_m)
        nearest_m = apart_m.min(axis=1, keepdims=True)
        self._links_at_depth = apart_m < nearest_m + 0.02 * site.sea.depth_m

    def episode(self, steps: int) -> Episodes:
        rng, seas, faulty = self.rng, self._seas, not self._stated
        # A network that never met a well-kept site could not make the most of one.
        ideal = self._stated or rng.random() < 0.3
        choices = seas.stated if ideal or rng.random() < 0.2 else seas.varied
        sea = choices[rng.integers(len(choices))]
        energy_only = faulty and rng.random() < 0.08
        elapsed_s = self._intervals_s(steps, uneven=energy_only and rng.random() < 0.5)
        time_s = np.cumsum(elapsed_s)

        vessel = self._vessel(sea, time_s, ideal)
        running = self._on_and_off(steps, 0.85) | self._stated
        vessels = [vessel]
        if faulty and rng.random() < 0.16:
            vessels.append(self._vessel(sea, time_s, ideal))
        judged = slice(0, 1) if self._site.target.source == "tone" else slice(-4, -1)
        position_m, power, scene = self._traffic([one[:2] for one in vessels], running, judged)

        noise = self._noise(time_s, ideal)
        # Even well-calibrated nodes are a little off, and a network must not count on less.
        slight_db = rng.normal(0, faulty * max(rng.uniform(-0.3, 1.2), 0), (self.nodes, 1))
        errors_db = slight_db.astype(np.float32) if ideal else self._gain_errors_db()
        if _spread_but_for_the_worst(errors_db.mean(axis=1)) > UNCALIBRATED_DB:
            scene[running] = Scene.UNCALIBRATED
        offset_db = self._pooling_bias_db + errors_db
        levels_db = decibels_of(noise + power) + offset_db
        scatter_db = self._scatter_db * np.float32(1 + (not ideal) * rng.exponential(0.3))
        levels_db += scatter_db * rng.standard_normal(power.shape, np.float32)
        floors_db = self._floors_db(levels_db, decibels_of(noise[0]) + offset_db, running)
        if faulty:
            levels_db[self._outages(steps)] = np.nan
        if energy_only:
            levels_db[..., 1:] = np.nan
        elif faulty and rng.random() < 0.1:
            # Slow sample rates leave out the top octaves, on some nodes or all.
            slow = rng.random(self.nodes) < 2 * rng.random()
            levels_db[:, slow, -rng.choice([1, 1, 1, 2]) :] = np.nan

        covariance = None
        if vessel.tone is not None:
            heard = ~np.isnan(levels_db[..., 0]) & (not energy_only)
            tone = vessel.tone * running[:, None, None]
            covariance = self._covariance(tone, noise, errors_db, heard)
        bias_db = _bias_db(power[..., judged].sum(-1), noise[..., judged].sum(-1), errors_db)
        up_m = -sea.source_depth_m * bool(self._site.target.depth_range_m)
        return Episodes.of(
            levels_db, floors_db, covariance, elapsed_s, position_m, up_m, bias_db, scene
        )

    def _intervals_s(self, steps: int, uneven: bool) -> Floats:
        """Live steps are even but for outages. The rows of a table may come at any pace."""
        rng, step_s = self.rng, self._site.tracker.step_s
        longest = LONGEST_PAUSE_S / step_s
        multiples = np.where(rng.random(steps) < 0.003, longest ** rng.random(steps), 1.0)
        if uneven:
            multiples = longest ** (rng.random() * rng.uniform(rng.random(), 1, steps))
        return step_s * multiples

    def _route(self, time_s: Floats) -> tuple[Route, Floats]:
        rng, polygon_m = self.rng, self._coverage_m
        centre_m, kind = polygon_m.mean(axis=0), 0 if self._stated else rng.random()
        if self._site.target.route == "spiral" and kind < 0.75:
            route = random_spiral(rng, self._site)
            return route, time_s + rng.uniform(0, route.times_s[-1])
        if kind < 0.5:
            waypoints_m = random_points_m(rng, polygon_m, 6)
        elif kind < 0.78:
            # Tours between uniform points crowd the middle; real traffic also hugs the rim.
            corner = rng.integers(len(polygon_m), size=6)
            along = rng.beta(0.5, 0.5, (6, 1))
            rim_m = along * polygon_m[corner] + (1 - along) * polygon_m[corner - 1]
            waypoints_m = centre_m + (rim_m - centre_m) * rng.uniform(0.8, 1.15, (6, 1))
        else:
            waypoints_m = self._far_waypoints_m()
        slowest, fastest = self._site.target.speed_mps
        return self._tour(waypoints_m, (0.8 * slowest, 1.2 * fastest + 1e-3), time_s)

    def _vessel(self, sea: SeaTable, time_s: Floats, ideal: bool) -> Source:
        rng, site = self.rng, self._site
        route, route_time_s = self._route(time_s)
        position_m = route.position_m(route_time_s)
        survey_errors_m = rng.normal(0, site.position_error_m * (not ideal), (self.nodes, 2))
        nodes_m = site.positions_m[:, :2] + survey_errors_m
        offsets_m = nodes_m - position_m[:, None]
        range_m = np.hypot(*offsets_m.T).T
        links = *self._links(time_s), range_m
        level_db = self._seas.look_up(sea.gains_db, *links)
        quietest_db, loudest_db = site.target.level_db
        loudness_db = rng.uniform(quietest_db - 3, loudest_db + 5)
        source_db = loudness_db + self._colour_db(tilt_db=1.5, ripple_db=3)
        source_db = source_db + self._drift_db(time_s, 1, 1.5) + self._drift_db(time_s, BANDS, 0.7)
        source_db += rng.normal(0, rng.exponential(0.4), (len(time_s), 1))
        if not ideal and rng.random() < 0.17:
            # A band that one line rules stands out, and fades at each node on its own.
            band, share = rng.integers(1, BANDS), rng.random()
            source_db[:, band] += 20 * share
            level_db[..., band] += self._drift_db(10 * time_s, self.nodes, 3 * share).clip(-20, 6)
        if not ideal and rng.random() < 0.75:
            aspect = Aspect.draw(rng, rng.uniform(0, 4) if rng.random() < 0.5 else 3)
            level_db += aspect.towards_db(offsets_m, route.heading_rad(route_time_s))[..., None]

        tone = None
        if site.tracker.features == "covariance":
            ago_s = np.linspace(0, site.tracker.step_s, SNAPSHOTS)
            earlier_m = route.position_m(route_time_s[:, None] - ago_s)
            tone = self._seas.look_up(sea.tone, *links) * self._travel(nodes_m, earlier_m, time_s)
            # A vessel's line holds only a part of its power.
            weaker_db = rng.uniform(5, 25) * (site.target.source != "tone")
            tone *= 10 ** ((loudness_db - weaker_db) / 20)
        return Source(position_m, power_of(level_db + source_db[:, None]), tone)

    def _links(self, time_s: Floats) -> tuple[Integers, Floats]:
        """Nodes at one depth trade tabulated links, so that no sea can be learnt by heart."""
        rng = self.rng
        link = (rng.random(self._links_at_depth.shape) * self._links_at_depth).argmax(axis=1)
        phase = time_s[:, None] / MOMENTS_S[-1] + rng.uniform(0, 2, self.nodes)
        return link, abs(phase % 2 - 1)  # to and fro through the tabulated time

    def _noise(self, time_s: Floats, ideal: bool) -> Floats:
        rng, nodes, steps = self.rng, self.nodes, len(time_s)
        noise_db = np.broadcast_to(self._ambient_db, (steps, nodes, BANDS))
        if not ideal:
            weather_db = rng.normal(0, 2) if rng.random() < 0.6 else rng.uniform(-12, 20)
            common_db = weather_db + self._colour_db(0.8, 1) + self._drift_db(time_s, 1, 0.8)
            local_db = rng.normal(0, rng.exponential(0.7), nodes)
            local_db = local_db + self._drift_db(time_s, nodes, 0.2)
            noise_db = noise_db + common_db[:, None] + local_db[..., None].astype(np.float32)
        noise = power_of(noise_db)
        if self._stated:
            return noise
        if rng.random() < 0.12:
            # Rain, shrimp, far traffic or a noisy amplifier: any sound that all nodes hear alike.
            rain_db = self._ambient_db + rng.uniform(-5, 30) + self._colour_db(3, 3)
            rain = power_of(rain_db + self._drift_db(5 * time_s, 1, 2))
            noise += (rain * self._on_and_off(steps, 1)[:, None])[:, None]
        if rng.random() < 0.25:
            # A pump beside one node, which the others may just hear, or flow or a chafing mooring.
            node, nodes_m = rng.integers(nodes), self._site.positions_m[:, :2]
            apart_m = np.linalg.norm(nodes_m - nodes_m[node], axis=1)
            beside_m = np.delete(apart_m, node).min() * 10 ** rng.uniform(-3, -1.5)
            loss_db = -10 * self._site.sea.spreading * np.log10(np.maximum(apart_m / beside_m, 1))
            pump_db = self._ambient_db + rng.triangular(0, 20, 35) + self._colour_db(2.5, 3)
            pump = power_of(pump_db + loss_db[:, None] + self._drift_db(time_s, 1, 1)[..., None])
            noise += pump * self._on_and_off(steps, 1)[:, None, None]
        if self._site.tracker.lowest_hz < 500 and rng.random() < 0.12:
            # The harmonics of mains hum.
            hum_db = rng.uniform(0, 45) + rng.normal(0, 8 * rng.random(), (nodes, 1))
            hum_db = hum_db + self._ambient_db[1] - rng.uniform(3, 20) * (MIDDLE_BAND + 2.5)
            hum_db[:, 0], hum_db[:, 3:] = hum_db[:, 1], 0
            noise += power_of(hum_db) * (rng.random((nodes, 1)) < 1.5 * rng.random())
        return noise

    def _gain_errors_db(self) -> Floats:
        rng, nodes, kind = self.rng, self.nodes, self.rng.random()
        spread_db = rng.uniform(0, 3) if kind < 0.55 else 2 if kind < 0.88 else rng.uniform(4, 10)
        errors_db = rng.normal(0, spread_db, (nodes, 1))
        if rng.random() < 0.15:
            errors_db[rng.integers(nodes)] += rng.choice([-1, 1]) * rng.uniform(3, 9)
        colour = rng.normal(0, 0.5, (nodes, 1)) * MIDDLE_BAND + rng.normal(0, 1, (nodes, BANDS))
        return np.asarray(errors_db + rng.exponential(0.1) * min(spread_db, 3) * colour, np.float32)

    def _travel(self, nodes_m: Floats, places_m: Floats, time_s: Floats) -> Complexes:
        """The turn of the tone on its way from places (steps, snapshots, 2) to each node."""
        site = self._site
        assert site.tone_hz
        range_m = np.linalg.norm(nodes_m[:, None] - places_m[:, None], axis=-1)
        sway_m = site.sea.theta * min(1.0, site.sea.depth_m / 10)
        range_m += self._drift_db(time_s, self.nodes, sway_m + 1e-9)[..., None]
        length_m = np.hypot(range_m, site.positions_m[:, 2, None] + site.target.depth_m)
        return np.asarray(np.exp(-2j * np.pi * site.tone_hz / site.sound_speed_mps * length_m))

    def _covariance(
        self, tone: Complexes, noise: Floats, errors_db: Floats, heard: Booleans
    ) -> Floats:
        rng, (low_hz, high_hz) = self.rng, self._site.band_hz
        in_bin = noise[..., :1] * min(1.5 * BIN_HZ / min(high_hz - low_hz, 600), 1)
        hiss = rng.standard_normal((*tone.shape, 2)).view(complex)[..., 0]
        peaks = tone + np.sqrt(in_bin / 2) * hiss
        # A card's own delay is hidden from the fusion center, which sees only the clocks.
        hidden = rng.random() if not self._stated and rng.random() < 0.3 else 0.02
        turn = np.exp(2j * np.pi * rng.normal(0, hidden, (self.nodes, 1)))
        feature = covariance_feature(
            peaks * turn * 10 ** (errors_db[:, :1] / 20) * heard[..., None]
        )
        if not self._stated and rng.random() < 0.3:
            return without_phases(feature, rng.random(self.nodes) < 2 * rng.random())
        return feature


def _bias_db(power: Floats, noise: Floats, errors_db: Floats) -> Floats:
    """How much louder than the usual node each one reads, for the same vessel: (steps, nodes)."""
    usual = np.sort(noise, axis=1)[:, [noise.shape[1] // 2]]
    gains_db = errors_db.mean(axis=1)
    return decibels_of((power + noise) / (power + usual)) + gains_db - np.median(gains_db)


def _spread_but_for_the_worst(errors_db: Floats) -> float:
    return float(np.delete(errors_db, abs(errors_db - np.median(errors_db)).argmax()).std(ddof=1))

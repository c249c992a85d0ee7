"""Endless episodes through a survey's level map, and those of the survey itself."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.core.contract import Contract, Scene
from hydrofix.core.geometry import distance_outside_m
from hydrofix.core.site import Site
from hydrofix.models.tracker.episode_maker import EpisodeMaker
from hydrofix.models.tracker.episodes import BANDS, Episodes, decibels_of, median_over, power_of
from hydrofix.models.tracker.level_map import Atlas, LevelMap
from hydrofix.models.tracker.survey import Survey
from hydrofix.sim_bridge.routes import random_points_m
from hydrofix.sim_bridge.wander import Wander

FASTEST = 0.15
"""In radii a step. A vessel that crosses the area in fewer rows leaves nothing to follow."""
HAUNT = 0.025
"""In radii: the size of a place to which a vessel returns."""
ATLAS_CELLS = 56
FEWEST_QUIET_ROWS = 10
LONGEST_EPISODE = 1024


class SurveyedEpisodes(EpisodeMaker):
    def __init__(
        self, site: Site, survey: Survey, contract: Contract, rng: np.random.Generator
    ) -> None:
        coverage_m, pause_s = np.array(contract.coverage_m), contract.longest_pause_s
        super().__init__(len(site.nodes), coverage_m, rng)
        self._site, self._survey = site, survey.rows(survey.has_vessel)
        nodes_m = site.positions_m[:, :2] if site.placed else None
        self.map = LevelMap.fit(self._survey, coverage_m, nodes_m)
        self._bands = 1 if np.isnan(survey.levels_db[..., 1:]).all() else BANDS
        self._intervals_s, follows = self._survey.intervals_s(site.tracker.step_s, pause_s)
        self._places_m = _without_scatter(self._survey.position_m, follows)
        self._moves_m = np.diff(self._places_m @ [1, 1j], prepend=0) * follows
        self._habit = self._share_of_habit()
        self.shows_movement = bool((self._moves_m != 0).mean() > 0.1)
        self._replayed_share = 0.3 + 0.7 * self._habit if self.shows_movement else 0.1

        quiet_db = survey.levels_db[~survey.has_vessel]
        self._floor_is_known = (~np.isnan(quiet_db[..., 0])).sum(axis=0).min() >= FEWEST_QUIET_ROWS
        if self._floor_is_known:
            self._floor_db = median_over(quiet_db, 0)
        else:
            # All that is known is that the noise lies below the quietest level.
            gains_db = self.map.gains_db[:, None]
            quietest_db = np.fmin.reduce(self._survey.levels_db, axis=0)
            self._floor_db = median_over(quietest_db - gains_db, 0) + gains_db

    def episode(self, steps: int) -> Episodes:
        rng, site = self.rng, self._site
        rows = self._some_rows(steps)
        elapsed_s = self._intervals_s[rows]
        if rng.random() < 0.05:  # the pace of a live network, which the survey's may not be
            elapsed_s = np.full(steps, site.tracker.step_s)
        time_s, running = np.cumsum(elapsed_s), self._on_and_off(steps, 0.92)
        floor_db = self._floor_db - (0 if self._floor_is_known else rng.uniform(3, 25))
        first_m = self._path_m(rows, time_s)
        first, chance = self._vessel(first_m, floor_db)
        vessels = [(first_m, first)]
        if rng.random() < 0.04:
            second_m = self._path_m(rows, time_s)
            vessels.append((second_m, self._vessel(second_m, floor_db)[0]))
        position_m, power, scene = self._traffic(vessels, running, judged=slice(0, 1))

        noise_db = floor_db + rng.normal(0, rng.exponential(1), (self.nodes, 1))
        noise_db = noise_db + rng.exponential(0.3) * rng.standard_normal(power.shape, np.float32)
        if rng.random() < 0.3:
            noise_db += rng.uniform(-8, 15) + self._colour_db(tilt_db=1, ripple_db=2)
        bias_db = rng.normal(0, rng.exponential(0.3), self.nodes)
        if rng.random() < 0.05:
            bias_db[rng.integers(self.nodes)] += rng.choice([-1, 1]) * rng.uniform(3, 9)
        levels_db = decibels_of(power + power_of(noise_db)) + bias_db[:, None]
        floors_db = self._floors_db(levels_db, noise_db[0], running)
        levels_db[running[:, None] & (rng.random(chance.shape) > chance)] = np.nan
        if rng.random() < 0.25:
            levels_db[self._outages(steps)] = np.nan
        if rng.random() < 0.05:
            levels_db[..., 1:] = np.nan
        return Episodes.of(levels_db, floors_db, None, elapsed_s, position_m, 0, bias_db, scene)

    def atlas(self) -> Atlas:
        """The map at a grid over the coverage, weighted towards the vessel's haunts."""
        axis_m = np.linspace(-1.1, 1.1, ATLAS_CELLS) * self._radius_m
        places_m = np.stack(np.meshgrid(axis_m, axis_m), -1).reshape(-1, 2) + self.map.centre_m
        places_m = places_m[distance_outside_m(places_m, self._coverage_m) < 0.03 * self._radius_m]
        visits_m = self._places_m[:: len(self._places_m) // 3000 + 1]
        apart = cdist(places_m, visits_m) / (HAUNT * self._radius_m)
        haunted = np.exp(-(apart**2) / 2).sum(axis=1) + 1e-9
        prior = self._habit * haunted / haunted.mean() + (1 - self._habit) ** 2 + 0.01
        level_db, heard, _ = self.map.at(places_m)
        steady_db = self.map.fine_db[:, : self._bands].mean()
        # A table mostly follows one tag or beacon, while recordings hear any vessel.
        loudness_prior = 3 if self._bands == 1 else 0.02
        jitter_db = self.map.jitter_db[..., 0].std()
        return Atlas(
            places_m,
            (1 + self._habit) * np.log(prior),
            level_db,
            heard.clip(0.05, 0.95),
            max(float(steady_db), 0.5),
            float(jitter_db),
            loudness_prior,
        )

    def _some_rows(self, steps: int) -> Integers:
        """Consecutive rows of the survey, from anywhere in it and round its end."""
        rows = len(self._survey.time_s)
        return (self.rng.integers(rows) + np.arange(steps)) % rows

    def _share_of_habit(self) -> float:
        """How much more often the vessel came back to a place than chance would bring it there."""
        first = self._survey.spells(16) % 2 == 0
        visited = KDTree(self._places_m[first])
        returns, by_chance = (
            np.mean(visited.query(places_m)[0] < 2 * HAUNT * self._radius_m)
            for places_m in (
                self._places_m[~first],
                random_points_m(self.rng, self._coverage_m, 1000),
            )
        )
        return max(float(returns - by_chance), 0)

    def _path_m(self, rows: Integers, time_s: Floats) -> Floats:
        """The survey's own movements, in their place or elsewhere, or else a tour."""
        rng, places_m, radius_m = self.rng, self._places_m, self._radius_m
        if rng.random() < self._replayed_share:
            if rng.random() < 0.2 + 0.8 * self._habit:
                aside_m = rng.normal(0, rng.exponential(HAUNT) * radius_m, 2)
                return np.asarray(places_m[rows] + aside_m)
            path_m = np.cumsum(self._moves_m[rows]) * np.exp(2j * np.pi * rng.random())
            path_m -= path_m.mean()
            return np.asarray(np.c_[path_m.real, path_m.imag] + self._waypoints_m()[0])
        step_s = np.median(np.diff(time_s, prepend=0))
        fastest_mps = FASTEST * radius_m / step_s
        speeds_mps = np.array([0.7, 1.3]) * fastest_mps * 0.04 ** rng.random()
        if self._site.target.speed_mps[1] < fastest_mps and rng.random() < 0.7:
            speeds_mps = np.array([0.8, 1.2]) * self._site.target.speed_mps + 1e-3
        route, route_time_s = self._tour(self._waypoints_m(), tuple(speeds_mps), time_s)
        return route.position_m(route_time_s)

    def _waypoints_m(self) -> Floats:
        rng, kind = self.rng, self.rng.random()
        if kind < 0.06:
            return self._far_waypoints_m()
        if kind < 0.6:
            return random_points_m(rng, self._coverage_m, 6)
        return rng.choice(self._survey.position_m, 6)

    def _vessel(self, position_m: Floats, floor_db: Floats) -> tuple[Floats, Floats]:
        """Its power at the nodes (steps, nodes, 7), and their chances of hearing it."""
        rng, level_map, steps = self.rng, self.map, len(position_m)
        level_db, chance, doubt = level_map.at(position_m)
        # The map is wrong in ways that stay as long as the vessel does.
        fine_m = self._radius_m * rng.uniform(0.01, 0.06)
        error = doubt[..., None] * self._field(position_m / level_map.reach_m)
        error += self._field(position_m / fine_m + np.arange(steps)[:, None] * 0.01 * rng.random())
        level_db += level_map.fine_db * error + level_map.jitter_db[self._some_rows(steps)]
        chance += level_map.fine_heard * error[..., 0]

        power = power_of(level_db)
        power = np.maximum(power - power_of(floor_db), power / 30)
        if rng.random() < (0.3 if self._bands == 1 else 0.6):  # another vessel than the survey's
            louder_db = rng.uniform(-15, 20)
            power *= power_of(louder_db + self._colour_db(1.5, 3) * (np.arange(BANDS) > 0))
            chance += louder_db * level_map.heard_per_db
        return power, chance.clip(0.01, 0.995)

    def _field(self, place: Floats) -> Floats:
        """Random values of unit variance (steps, nodes, bands), alike within a unit of place."""
        parts = 1 if self._bands == 1 else 1 + BANDS
        wander = Wander(self.rng, (2, 1, self.nodes, parts), memory_s=1)
        values = wander.at(place.T[..., None, None]).sum(axis=0) * np.float32(0.5**0.5)
        return np.asarray(values if parts == 1 else 0.8 * values[..., :1] + 0.6 * values[..., 1:])


def _without_scatter(position_m: Floats, follows: Booleans) -> Floats:
    """Truth that jumps to and fro is noisy, and a tracker must not learn that for movement."""
    moves_m = np.diff(position_m, axis=0) * follows[1:, None]
    turns_back = np.sign((moves_m[1:] * moves_m[:-1]).sum(axis=1)).mean() < -0.1
    return median_filter(position_m, (9, 1), mode="nearest") if turns_back else position_m


def as_episodes(survey: Survey, contract: Contract) -> Iterator[Episodes]:
    """The survey's own rows, in a batch for each unbroken run of them."""
    elapsed_s, follows = survey.intervals_s(contract.step_s, contract.longest_pause_s)
    starts = np.flatnonzero(~follows | (np.arange(len(follows)) % LONGEST_EPISODE == 0))
    scene = np.where(survey.has_vessel, Scene.INSIDE, Scene.EMPTY)
    position_m, unknown_db = np.nan_to_num(survey.position_m), np.nan * survey.levels_db
    whole = Episodes.of(survey.levels_db, unknown_db, None, elapsed_s, position_m, 0, 0, scene)
    for rows in np.split(np.arange(len(follows)), starts[1:]):
        yield Episodes._make(part[None, rows] for part in whole)

"""What simulated and surveyed episodes share: routes, traffic, noise floors and outages."""

from abc import ABC, abstractmethod

import numpy as np

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.core.contract import FLOOR_MEMORY_S, MIN_NODES, Scene
from hydrofix.core.geometry import distance_outside_m, radius_m
from hydrofix.models.tracker.episodes import BANDS, Episodes, decibels_of, power_of
from hydrofix.sim_bridge.routes import Route, random_tour
from hydrofix.sim_bridge.wander import Wander

MARGIN = 0.15
"""How far beyond the coverage, in its radii, a vessel still counts as inside."""
OUTSKIRTS = 3.0
"""How far from the coverage's centre, in its radii, the vessels outside it roam."""
CROWDED_DB = 1.0
"""A second vessel that bends the pattern of levels by more, in rms, spoils the first one's fix."""
MIDDLE_BAND = np.array([-1.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5], np.float32)
"""Each band's distance from the middle of the spectrum, in octaves."""


class EpisodeMaker(ABC):
    """Endless episodes."""

    def __init__(self, nodes: int, coverage_m: Floats, rng: np.random.Generator) -> None:
        self.nodes, self.rng = nodes, rng
        self._coverage_m, self._radius_m = coverage_m, radius_m(coverage_m)

    @abstractmethod
    def episode(self, steps: int) -> Episodes: ...

    def make(self, count: int, steps: int) -> Episodes:
        episodes = [self.episode(steps) for _ in range(count)]
        return Episodes(*map(np.stack, zip(*episodes, strict=True)))

    def _tour(
        self, waypoints_m: Floats, speeds_mps: tuple[float, float], time_s: Floats
    ) -> tuple[Route, Floats]:
        """A route, and the time along it at each step, which stands still while the vessel does."""
        rng = self.rng
        if rng.random() < 0.25:
            corners_m = np.vstack([waypoints_m, waypoints_m[:1]])
            route = Route.through(corners_m, rng.uniform(*speeds_mps), repeats=True)
        else:
            route = random_tour(rng, waypoints_m, speeds_mps)
        if rng.random() < 0.15:
            stop_s, go_s = np.sort(rng.uniform(-0.5, 1.5, 2)) * time_s[-1]
            time_s = time_s - np.clip(time_s - stop_s, 0, go_s - stop_s)
        return route, time_s + rng.uniform(0, route.times_s[-1])

    def _far_waypoints_m(self) -> Floats:
        turn = np.exp(2j * np.pi * self.rng.random(6)) * np.sqrt(self.rng.random(6))
        reach_m = OUTSKIRTS * self._radius_m
        return np.asarray(self._coverage_m.mean(axis=0) + reach_m * np.c_[turn.real, turn.imag])

    def _traffic(
        self, vessels: list[tuple[Floats, Floats]], running: Booleans, judged: slice
    ) -> tuple[Floats, Floats, Integers]:
        """The louder vessel's position, the power of all, and the scene.

        One or two vessels each give a position and a power. Loudness is that of the `judged` bands.
        """
        (position_m, alone), *others = vessels
        power, scene = alone * running[:, None, None], np.where(running, Scene.INSIDE, Scene.EMPTY)
        for second_m, second in others:
            second = second * (self._on_and_off(len(running), 1) & running)[:, None, None]
            share_db = decibels_of(second[..., judged].sum(-1) / alone[..., judged].sum(-1) + 1e-9)
            louder = share_db.mean(axis=1, keepdims=True) > 0
            bend_db = decibels_of(1 + power_of(np.where(louder, -share_db, share_db)))
            scene[bend_db.std(axis=1) > CROWDED_DB] = Scene.CROWDED
            position_m, power = np.where(louder, second_m, position_m), power + second
        outside = distance_outside_m(position_m, self._coverage_m) > MARGIN * self._radius_m
        scene[running & outside] = Scene.OUTSIDE
        return position_m, power, scene

    def _floors_db(self, levels_db: Floats, noise_db: Floats, running: Booleans) -> Floats:
        """As the fusion center would track them, having perhaps heard this noise earlier."""
        rng, quiet = self.rng, ~running
        if rng.random() < 0.1:
            # A vessel that is missed passes for noise, and must still be found.
            quiet = quiet | (np.arange(len(quiet)) < len(quiet) * rng.random() ** 2)
        known = 0.0 if rng.random() < 0.55 else FLOOR_MEMORY_S
        if rng.random() < 0.3:
            # The weather has changed since, or a pump has started.
            noise_db = np.sort(noise_db, axis=0)[self.nodes // 2] + rng.normal(0, 4)
        weight = (quiet * np.exp(np.cumsum(quiet) / FLOOR_MEMORY_S))[:, None, None]
        total_db = known * noise_db + np.cumsum(weight * levels_db, axis=0) - weight * levels_db
        count = known + np.cumsum(weight, axis=0) - weight
        return np.asarray(total_db / np.where(count > 0.5, count, np.nan))

    def _on_and_off(self, steps: int, chance: float) -> Booleans:
        """When something is on: mostly throughout, by this chance, or never; at times in part."""
        rng = self.rng
        if rng.random() < 0.75:
            return np.full(steps, rng.random() < chance)
        toggles = np.searchsorted(np.sort(rng.uniform(0, 1.5 * steps, 2)), np.arange(steps))
        return (toggles + rng.integers(2)) % 2 == 0

    def _colour_db(self, tilt_db: float, ripple_db: float) -> Floats:
        """A random spectrum (7,): a slope, in dB an octave, and some ripple about it."""
        rng = self.rng
        ripple = rng.normal(0, rng.uniform(0, ripple_db), BANDS)
        return np.asarray(rng.normal(0, tilt_db) * MIDDLE_BAND + ripple, np.float32)

    def _drift_db(self, time_s: Floats, columns: int, typical_db: float) -> Floats:
        """Slow random changes, shaped (steps, columns)."""
        wander = Wander(self.rng, (1, columns), memory_s=5 * 20 ** self.rng.random())
        return wander.at(time_s[:, None]) * self.rng.exponential(typical_db)

    def _outages(self, steps: int) -> Booleans:
        """Which nodes are down at each step: (steps, nodes)."""
        rng, spare = self.rng, self.nodes - MIN_NODES
        # Up to four nodes down is ordinary; the rest must only give an honest ellipse.
        is_severe = rng.random() < 0.1
        down = rng.integers(spare + 1) if is_severe else rng.choice([0, 0, 0, 1, 2, 3, 3, 4, 4])
        missing = np.zeros((steps, self.nodes), bool)
        for node in rng.permutation(self.nodes)[: min(down, spare)]:
            for_a_spell = slice(*np.sort(rng.integers(-steps // 2, 2 * steps, 2).clip(0)))
            now_and_then = rng.random(steps) < rng.random()
            way = rng.random()
            if way < 0.65:
                missing[:, node] = True
            else:
                missing[for_a_spell if way < 0.9 else now_and_then, node] = True
        return missing

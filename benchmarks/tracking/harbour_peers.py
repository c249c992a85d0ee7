"""The paper's recipe and Stone Soup's filters on `harbour`.

They learn from runs in the very sea that they are scored in, with the same kind of errors. The
filters are told the ambient noise, read all six octaves, and are told that a vessel is there.
"""

from functools import partial

import numpy as np
from scipy.linalg import helmert
from scipy.spatial.distance import cdist

import filters
import recipe
from hydrofix import Site
from hydrofix.core.arrays import Booleans, Floats
from hydrofix.sim_bridge.band_levels import BandModel
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.routes import coverage_m, random_points_m
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.to_levels import simulated_levels_db

STEPS, SPARE_RUNS, TUNING_RUNS = 120, 100, 10
KNOTS_M = 10 * np.sinh(np.linspace(0, np.arcsinh(70), 64))
PEERS = (("paper", 0), ("unscented", 0), ("particle", 0), ("unscented", 3), ("particle", 3))
"""Each with a number of dead nodes."""


def spare_runs(site: Site, imperfect: bool) -> tuple[Floats, Floats]:
    """Levels (runs, steps, nodes, 7) and positions."""
    ends_s, runs = np.arange(1.0, STEPS + 1), []
    scenario = Scenario(gain_error_db=2 * imperfect, vessel=[{"aspect_db": 3 * imperfect}])
    for seed in range(SPARE_RUNS):
        simulation = Simulation(site, scenario, seed)
        levels_db = simulated_levels_db(simulation, ends_s, np.random.default_rng(seed))
        runs.append((levels_db, simulation.voyages[0].position_m(ends_s)))
    return tuple(map(np.array, zip(*runs, strict=True)))


class OctaveLaw(filters.Law):
    """Each octave's mean level by range. Differences between nodes cancel the vessel's spectrum."""

    step_s, speed_mps = 1, 2.5

    def __init__(self, site: Site, levels_db: Floats, position_m: Floats) -> None:
        bands, self._all_nodes_m = BandModel(site.band_hz), site.positions_m[:, :2]
        self._noise = (bands.ambient(site.sea.noise_db) * 10 ** (bands.pooling_bias_db() / 10))[1:]
        self.starts_m = random_points_m(np.random.default_rng(0), coverage_m(site), 6000)
        range_m = cdist(position_m.reshape(-1, 2), self._all_nodes_m)
        hats = np.stack([np.interp(range_m, KNOTS_M, one) for one in np.eye(len(KNOTS_M))], axis=-1)
        contrast = helmert(len(site.nodes))
        terms = (contrast @ hats).reshape(-1, len(KNOTS_M))
        level_db = (contrast @ self._signal_db(levels_db)).reshape(len(terms), -1)
        smooth = np.diff(np.eye(len(KNOTS_M)), 2, axis=0)
        normal = terms.T @ terms + 10 * smooth.T @ smooth + 1e-6 * np.eye(len(KNOTS_M))
        law_db = np.linalg.solve(normal, terms.T @ level_db)
        self._whiten = np.linalg.inv(np.linalg.cholesky(np.cov((level_db - terms @ law_db).T))).T
        metres = np.arange(3000)
        self._table = np.stack(
            [np.interp(metres, KNOTS_M, one) for one in (law_db @ self._whiten).T], 1
        )

    def measure(self, levels_db: Floats, alive: Booleans) -> Floats:
        """A run's measurements. From here on, the law is that of the living nodes."""
        self._nodes_m, self._contrast = self._all_nodes_m[alive], helmert(alive.sum())
        white = self._contrast @ self._signal_db(levels_db[:, alive]) @ self._whiten
        return white.reshape(len(levels_db), -1)

    def expected(self, places_m: Floats) -> Floats:
        metres = np.rint(cdist(places_m, self._nodes_m)).astype(int).clip(max=len(self._table) - 1)
        return (self._contrast @ self._table[metres]).reshape(len(places_m), -1)

    def variances(self, place_m: Floats) -> Floats:
        return np.ones(len(self._contrast) * self._table.shape[1])

    def log_likelihood(self, measured: Floats, places_m: Floats) -> Floats:
        return -np.square(self.expected(places_m) - measured).sum(axis=1) / 2

    def _signal_db(self, levels_db: Floats) -> Floats:
        return 10 * np.log10(
            np.maximum(10 ** (levels_db[..., 1:] / 10) - self._noise, self._noise / 10)
        )


def row(
    site: Site, imperfect: bool, runs: list[tuple[Floats, Floats]], peer: tuple[str, int]
) -> str:
    kind, dead = peer
    spare_db, spare_m = spare_runs(site, imperfect)
    levels_db, true_m = (
        np.array([run[part][~np.isnan(run[1][:, 0])] for run in runs]) for part in (0, 1)
    )
    if kind == "paper":
        network = recipe.train(spare_db[:, None, :, :, 0], spare_m, 64, recipe.Budget()).network
        miss_m = network.estimate_m(levels_db[..., 0])[..., :2] - recipe.windows(true_m)
        return (
            f"| {len(site.nodes)} | {np.median(np.linalg.norm(miss_m, axis=-1)):.1f} m | {kind} |"
        )
    law = OctaveLaw(site, spare_db[TUNING_RUNS:], spare_m[TUNING_RUNS:])

    def median_error_m(levels_db: Floats, true_m: Floats, tuning: filters.Tuning) -> float:
        rng, found_m = np.random.default_rng(0), []
        for run_db in levels_db:
            measurements = law.measure(run_db, rng.permutation(len(site.nodes)) >= dead)
            found_m.append(filters.FILTERS[kind](law, tuning, measurements))
        return np.median(np.linalg.norm(found_m - true_m, axis=-1))

    on_spare_runs = partial(median_error_m, spare_db[:TUNING_RUNS], spare_m[:TUNING_RUNS])
    tuning = filters.tuned(on_spare_runs, (0.1, 0.3, 1, 3, 10), (1, 2, 4, 8))
    error_m = median_error_m(levels_db, true_m, tuning)
    return f"| {len(site.nodes) - dead} | {error_m:.1f} m | {kind}, tuned to {tuple(tuning)} |"

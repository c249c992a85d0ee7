"""The paper's benchmark: hydrofix, the paper's recipe and Stone Soup, on the same unseen spirals.

The figure is the mean absolute error along a horizontal axis, from power at 10 dB.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

import filters
import hydrofix
import recipe
from dataset import SENSORS_M, Bank, draw_spirals, paper_set, tone, with_noise
from hydrofix.core.arrays import Floats
from hydrofix.sim_bridge.routes import SPIRAL_STEP_S
from lstm import SNR_DB, THETAS, site_folder

TEST_SEED, TUNING_SEED, TUNING_SPIRALS = 900, 1, 30


class TabulatedLaw(filters.Law):
    """The whole distribution of a sensor's level at every 2 m of range, from the generator."""

    step_s, speed_mps = SPIRAL_STEP_S, 6
    CELL_M, EDGES_DB = 2, np.arange(-90, 20, 0.1)

    def __init__(self, theta: float) -> None:
        rng = np.random.default_rng(TUNING_SEED)
        bank, per_cell = Bank(rng, theta), round(self.CELL_M / Bank.STEP_M)
        phasors = bank.phasors[: len(bank.phasors) // per_cell * per_cell]
        phasors = np.broadcast_to(phasors, (len(phasors), 48)).reshape(-1, per_cell * 48)
        level_db = with_noise(rng, phasors, SNR_DB).level_db
        self._mean_db, self._variance = level_db.mean(axis=1), level_db.var(axis=1)
        densities = [
            gaussian_filter1d(np.histogram(cell, self.EDGES_DB)[0] / len(cell), 3 * cell.std())
            for cell in level_db
        ]
        self._log_density = np.log(np.array(densities) + 1e-5)
        self.starts_m = draw_spirals(rng, 40_000).position_m[:, 0].copy()

    def expected(self, places_m: Floats) -> Floats:
        centres_m = (np.arange(len(self._mean_db)) + 0.5) * self.CELL_M
        return np.interp(cdist(places_m, SENSORS_M), centres_m, self._mean_db)

    def variances(self, place_m: Floats) -> Floats:
        return self._variance[self._cells(place_m[None])[0]]

    def log_likelihood(self, measured: Floats, places_m: Floats) -> Floats:
        bins = (self.EDGES_DB.searchsorted(measured) - 1).clip(0, len(self.EDGES_DB) - 2)
        return self._log_density[self._cells(places_m), bins].sum(axis=1)

    def _cells(self, places_m: Floats) -> Floats:
        return (
            (cdist(places_m, SENSORS_M) / self.CELL_M).astype(int).clip(max=len(self._mean_db) - 1)
        )


def unseen(theta: float, count: int, seed: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng([seed, round(10 * theta), 1])
    spirals = draw_spirals(rng, count)
    phasor = tone(rng, theta, spirals.range_m, spirals.closing_mps)
    return with_noise(rng, phasor, SNR_DB).level_db, spirals.position_m


def ours(theta: float, level_db: Floats, true_m: Floats) -> float:
    tracker, found_m = hydrofix.Tracker(hydrofix.load_site(site_folder(theta))), []
    for spiral_db in level_db:
        tracker.reset()
        fixes = [tracker.step(SPIRAL_STEP_S * n, point_db) for n, point_db in enumerate(spiral_db)]
        found_m.append([fix.position_m[:2] for fix in fixes])
    return abs(found_m - true_m).mean()


def papers(theta: float, level_db: Floats, true_m: Floats) -> float:
    network = recipe.train(*paper_set(theta, SNR_DB, "power"), 64, recipe.Budget()).network
    return abs(network.estimate_m(level_db)[..., :2] - recipe.windows(true_m)).mean()


def stone_soup(kind: str, theta: float, level_db: Floats, true_m: Floats) -> float:
    law = TabulatedLaw(theta)

    def error_m(level_db: Floats, true_m: Floats, tuning: filters.Tuning) -> float:
        return abs([filters.FILTERS[kind](law, tuning, one) for one in level_db] - true_m).mean()

    spare = unseen(theta, TUNING_SPIRALS, TUNING_SEED)
    tuning = filters.tuned(partial(error_m, *spare), (0.1, 0.3, 1, 3, 10), (1, 2, 4, 16))
    return error_m(level_db, true_m, tuning)


METHODS = {"hydrofix": ours, "paper": papers} | {
    kind: partial(stone_soup, kind) for kind in filters.FILTERS
}


def run(method: str, count: int, theta: float) -> str:
    return f"{METHODS[method](theta, *unseen(theta, count, TEST_SEED)):.1f} m"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spirals", type=int, default=1000)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    print(f"| θ | {' | '.join(map(str, THETAS))} |")
    with ProcessPoolExecutor(options.workers) as pool:
        for method in options.methods:
            cells = pool.map(partial(run, method, options.spirals), THETAS)
            print(f"| {method} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

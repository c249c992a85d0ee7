"""Redraws the tracking paper's Figures 6 to 8, with its own data set, network and recipe.

The quick grid has four values of θ, every N at 10 dB and every SNR at N = 64. By default a run
takes a twentieth of the paper's steps at twenty times its learning rate, with smaller batches and
fewer draws of the noise.
"""

import argparse
import itertools
import os
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from matplotlib.figure import Figure

import recipe
from dataset import SENSORS_M, paper_set
from hydrofix.core.arrays import Floats

FEATURES, SNRS_DB, UNITS = ("power", "covariance"), (0, 10, 20), (8, 16, 32, 64, 128)
STYLES = {"power": "-", "covariance": "--"}


class Setting(NamedTuple):
    feature: str
    theta: float
    snr_db: int
    units: int


class Outcome(NamedTuple):
    training_mse_m2: list[float]
    validation_mse_m2: list[float]
    validation_mae_m: float
    true_m: Floats
    """Of two validation spirals."""
    found_m: Floats


def grid(full: bool) -> list[Setting]:
    thetas = [tenth / 10 for tenth in range(11)] if full else (0.0, 0.2, 0.5, 1.0)
    every = itertools.starmap(Setting, itertools.product(FEATURES, thetas, SNRS_DB, UNITS))
    chosen = {one for one in every if full or one.snr_db == 10 or one.units == 64}
    return sorted(chosen | {Setting(feature, 0.4, 10, 64) for feature in FEATURES})


@lru_cache(maxsize=1)
def data(feature: str, theta: float, snr_db: int, repeats: int) -> tuple[Floats, Floats]:
    return paper_set(theta, snr_db, feature, repeats)


def run(budget: recipe.Budget, repeats: int, setting: Setting) -> Outcome:
    features, position_m = data(*setting[:3], repeats)
    network, *figures = recipe.train(features, position_m, setting.units, budget)
    found_m = network.estimate_m(features[-2:, 0])[:, :: recipe.WINDOW, :, :2]
    return Outcome(*figures, position_m[-2:], found_m.reshape(2, -1, 2))


def draw_tracks(outcomes: dict[Setting, Outcome], figure: Figure) -> None:
    for axes, theta in zip(figure.subplots(1, 2), (0.0, 0.4), strict=True):
        axes.plot(*SENSORS_M.T, "k^", label="sensors")
        for spiral in range(2):
            for colour, feature in enumerate(FEATURES):
                outcome = outcomes[Setting(feature, theta, 10, 64)]
                label = None if spiral else feature
                axes.plot(*outcome.found_m[spiral].T, f"C{colour}.", markersize=4, label=label)
            axes.plot(*outcome.true_m[spiral].T, "k", lw=1, label=None if spiral else "truth")
        axes.set(title=f"θ = {theta:g}", xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", "datalim")
    axes.legend()
    figure.suptitle("Figure 6: two validation spirals, at N = 64 and 10 dB")


def draw_losses(outcomes: dict[Setting, Outcome], figure: Figure) -> None:
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for (row, feature), (column, theta) in itertools.product(
        enumerate(FEATURES), enumerate((0, 0.5, 1))
    ):
        axes = panels[row, column]
        for colour, snr_db in enumerate(SNRS_DB):
            outcome = outcomes[Setting(feature, theta, snr_db, 64)]
            done = np.linspace(0, 100, len(outcome.training_mse_m2) + 1)[1:]
            axes.semilogy(
                done, outcome.training_mse_m2, f"C{colour}:", label=f"{snr_db} dB, training"
            )
            axes.semilogy(
                done, outcome.validation_mse_m2, f"C{colour}", label=f"{snr_db} dB, validation"
            )
        axes.set_title(f"{feature}, θ = {theta:g}", fontsize=10)
    panels[0, 0].legend(fontsize=7, ncols=2)
    figure.supxlabel("training done (%)", fontsize=10)
    figure.supylabel("mean squared error (m²)", fontsize=10)
    figure.suptitle("Figure 7: losses at N = 64")


def draw_errors(outcomes: dict[Setting, Outcome], figure: Figure) -> None:
    panels = figure.subplots(1, len(SNRS_DB), sharey=True)
    for axes, snr_db in zip(panels, SNRS_DB, strict=True):
        for feature, (colour, units) in itertools.product(FEATURES, enumerate(UNITS)):
            points = [
                (one.theta, outcome.validation_mae_m)
                for one, outcome in outcomes.items()
                if one == Setting(feature, one.theta, snr_db, units)
            ]
            label = f"N = {units}" if feature == "power" else None
            if points:
                axes.plot(*np.transpose(points), f"C{colour}o{STYLES[feature]}", ms=3, label=label)
        axes.set(title=f"{snr_db} dB", xlabel="θ")
    panels[0].set(ylabel="mean absolute error (m)", ylim=0)
    panels[1].legend(fontsize=8)
    figure.suptitle("Figure 8: validation error over x, y and z; power solid, covariance dashed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="all 330 settings of the paper")
    parser.add_argument("--steps", type=int, default=2300, help="the paper takes 46,000")
    parser.add_argument("--batch", type=int, default=64, help="the paper takes 8,192")
    parser.add_argument("--repeats", type=int, default=5, help="the paper takes 100")
    parser.add_argument("--output", type=Path, default=Path("tracking.png"))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    settings, outcomes = grid(options.full), {}
    print("| feature | θ | SNR | N | validation error |")
    with ProcessPoolExecutor(options.workers) as pool:
        runs = pool.map(
            partial(run, recipe.Budget(options.steps, options.batch), options.repeats), settings
        )
        for setting, outcome in zip(settings, runs, strict=True):
            outcomes[setting] = outcome
            print(
                f"| {' | '.join(map(str, setting))} | {outcome.validation_mae_m:.0f} m |",
                flush=True,
            )
    figure = Figure(figsize=(11, 13), layout="constrained")
    parts = figure.subfigures(3, height_ratios=(4, 5, 4))
    for draw, part in zip((draw_tracks, draw_losses, draw_errors), parts, strict=True):
        draw(outcomes, part)
    figure.savefig(options.output, dpi=90)


if __name__ == "__main__":
    main()

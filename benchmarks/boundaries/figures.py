"""Redraw Figures 6 and 7 of the boundary paper, with every method on the same unseen scenes."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from matplotlib.figure import Figure

import trials
from hydrofix.core.arrays import Floats
from trials import BOUND, LEAST_SQUARES, MATCHED, NO_UNET, OURS, SAGE, Trial

SNRS_DB = (*range(5, 18), 19, 21)
STYLES = {
    LEAST_SQUARES: {"color": "#868e96", "marker": "s"},
    MATCHED: {"color": "#74c0fc", "marker": "v"},
    SAGE: {"color": "#1971c2", "marker": "^"},
    "AIC": {"color": "#2f9e44", "marker": "x"},
    "MDL": {"color": "#9c36b5", "marker": "+"},
    NO_UNET: {"color": "#ffc078", "marker": "o", "markersize": 10},
    OURS: {"color": "#e8590c", "marker": "o", "markersize": 4},
    BOUND: {"color": "black", "linestyle": "--"},
}
Curves = dict[str, list[float]]


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def count_threshold(runs: list[Trial], name: str) -> float:
    """The peak height at which the paper's pipeline counts best."""
    heights, walls = np.array([r.heights[name] for r in runs]), [r.walls for r in runs]
    levels = np.linspace(0.02, 0.9, 45)
    return float(min(levels, key=lambda level: ((heights > level).sum(axis=1) != walls).sum()))


def rmse(by_snr: list[list[Trial]], column: int, unit: float) -> Curves:
    return {
        name: [unit * rms(np.vstack([r.errors[name] for r in runs])[:, column]) for runs in by_snr]
        for name in STYLES
        if name in by_snr[0][0].errors
    }


def wrong_counts(by_snr: list[list[Trial]]) -> Curves:
    return {
        name: [100 * np.mean([r.counts[name] != r.walls for r in runs]) for runs in by_snr]
        for name in STYLES
        if name in by_snr[0][0].counts
    }


def of_reported_walls(by_snr: list[list[Trial]]) -> Curves:
    rows = [np.vstack([run.reported for run in runs]) for runs in by_snr]
    walls = [sum(run.walls for run in runs) for runs in by_snr]
    return {
        "range RMSE (m)": [rms(row[:, 0]) for row in rows],
        "walls missed (%)": [100 * (1 - len(row) / n) for row, n in zip(rows, walls, strict=True)],
        "range within 2σ (%)": [100 * np.mean(abs(row[:, 0]) < 2 * row[:, 2]) for row in rows],
        "azimuth within 2σ (%)": [100 * np.mean(abs(row[:, 1]) < 2 * row[:, 3]) for row in rows],
    }


def print_table(title: str, curves: Curves) -> None:
    print(f"\n| {title} |", *(f"{snr_db} dB |" for snr_db in SNRS_DB))
    for name, values in curves.items():
        print(f"| {name} |", *(f"{value:.3g} |" for value in values))


def draw(panels: dict[str, Curves], path: Path) -> None:
    figure = Figure(figsize=(14, 5), layout="constrained")
    lines = {}
    for axes, (title, curves) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for name, values in curves.items():
            (lines[name],) = axes.plot(SNRS_DB, values, **STYLES[name])
        axes.set(title=title, xlabel="SNR, Er / N0 (dB)", xticks=SNRS_DB[::2], yscale="log")
        axes.grid(alpha=0.3)
    axes.set_yscale("symlog", linthresh=0.1)  # a count can be always right
    axes.set_ylim(-0.01, 110)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=8, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=2500, help="for each SNR; a fifth are empty")
    parser.add_argument("--seed", type=int, default=930)
    parser.add_argument("--picture", type=Path, default=Path("docs/boundaries.png"))
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:

        def scenes(seed: int, snr_db: int, count: int) -> list[Trial]:
            runs = list(pool.map(partial(trials.run, seed, snr_db), range(count), chunksize=25))
            if refused := runs.count(None):
                print(
                    f"At {snr_db} dB, {refused} of {count} scenes were refused, and are left out."
                )
            return [run for run in runs if run]

        spare = [run for snr_db in range(9, 22, 2) for run in scenes(options.seed + 1, snr_db, 100)]
        by_snr = [scenes(options.seed, snr_db, options.scenes) for snr_db in SNRS_DB]
    everything = [run for runs in by_snr for run in runs]
    for name in (SAGE, MATCHED):
        level = count_threshold(spare, name)
        for run in everything:
            run.counts[name] = int((run.heights[name] > level).sum())

    panels = {
        "Range RMSE (m)": rmse(by_snr, 0, 1),
        "Azimuth RMSE (°)": rmse(by_snr, 1, 180 / np.pi),
        "Wrong count (%)": wrong_counts(by_snr),
    }
    for title, curves in (
        panels | {"Walls that hydrofix reports": of_reported_walls(by_snr)}
    ).items():
        print_table(title, curves)
    empty = [run.counts[OURS] > 0 for run in everything if not run.walls]
    print(f"\nA wall in open water: {sum(empty)} of {len(empty)} pings")
    draw(panels, options.picture)


if __name__ == "__main__":
    main()

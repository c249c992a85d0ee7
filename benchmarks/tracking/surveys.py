"""Trackers learnt from real measurements, with default settings, beside a tuned kNN.

The hall is trained on its survey and scored on its walks. The lake takes four trainings, each
without every fourth day, so that all its days are scored. `lake-late` holds out the last days
instead, which the animal spent where it had never been.
"""

import argparse
import itertools
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy.spatial import KDTree

import hydrofix
from hydrofix.cli.sites import SURVEY_UPDATES
from hydrofix.core.arrays import Floats
from hydrofix.core.new_site import create_site
from hydrofix.fusion_center.tracking.scoring import summarise
from hydrofix.models.tracker.survey import Survey, read_survey
from hydrofix.models.tracker.training import Run

DATA = Path(__file__).parents[3] / "shared" / "data"
FOLDS = {"hall": 1, "lake": 4, "lake-late": 1}
KNN_CHOICES = list(itertools.product((1, 5, 15, 50), (-10, -3, 5, 15), (0, 0.5, 0.7, 0.85)))


def knn_m(known: Survey, asked: Survey, k: int, blank_db: float, smoothing: float) -> Floats:
    """The mean place of the nearest rows, with levels smoothed along each track, causally."""

    def features(survey: Survey) -> Floats:
        floor_db = np.nanmin(known.levels_db[..., 0]) + blank_db
        levels_db = np.nan_to_num(survey.levels_db[..., 0], nan=floor_db)
        for row in np.flatnonzero(survey.intervals_s(0, 3 * 3600)[1]):
            levels_db[row] += smoothing * (levels_db[row - 1] - levels_db[row])
        return levels_db

    _, nearest = KDTree(features(known)).query(features(asked), range(1, k + 1))
    return known.position_m[nearest].mean(axis=1)


def tables(data: Path, folder: Path, name: str, fold: int) -> tuple[Path, Path]:
    """One to learn from, and one to score on."""
    if name == "hall":
        return data / "survey.csv", data / "walks.csv"
    header, *rows = (data / "levels.csv").read_text().splitlines()
    day = np.array([float(row.split(",")[0]) // 86_400 for row in rows])
    held_out = (day - day[0]) % 4 == fold if name == "lake" else day > np.quantile(day, 0.75)
    paths = folder / "learn.csv", folder / "score.csv"
    for path, chosen in zip(paths, (~held_out, held_out), strict=True):
        path.write_text("\n".join([header, *itertools.compress(rows, chosen)]))
    return paths


def trial(options: argparse.Namespace, name: str, fold: int) -> tuple[list, Floats, Floats, float]:
    """The fixes, their truth, each choice of kNN's error at each row, and the training time."""
    data = options.data / name.removesuffix("-late")
    with tempfile.TemporaryDirectory() as temporary:
        folder, nodes = Path(temporary), data / "nodes.csv"
        learn, score = tables(data, folder, name, fold)
        if options.no_positions:
            ids = [line.split(",")[0] for line in nodes.read_text().splitlines()]
            (nodes := folder / "ids.csv").write_text("\n".join(ids))
        site, began_s = create_site(folder, nodes_file=nodes), time.monotonic()
        known = read_survey(site, [learn], None)
        run = Run(site, folder / "tracker.onnx", options.updates, options.seed, lambda *_: None)
        run.from_survey(known, fine_tune=False)
        took_s, asked = time.monotonic() - began_s, read_survey(site, [score], None)
        fixes = sorted(hydrofix.track(site, score), key=lambda fix: fix.time_s)
    misses_m = [knn_m(known, asked, *choice) - asked.position_m for choice in KNN_CHOICES]
    true_m = asked.position_m[np.argsort(asked.time_s)]
    return fixes, true_m, np.linalg.norm(misses_m, axis=-1).T, took_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FOLDS))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--no-positions", action="store_true", help="of the nodes")
    parser.add_argument("--updates", type=int, default=SURVEY_UPDATES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    print("| data | hydrofix | rows placed | in the ellipse | kNN | smoothed kNN | training |")
    with ProcessPoolExecutor(options.workers) as pool:
        jobs = {
            name: pool.map(partial(trial, options, name), range(FOLDS[name]))
            for name in options.names
        }
        for name, trials in jobs.items():
            *columns, took_s = zip(*trials, strict=True)
            fixes, true_m, knn_errors_m = map(np.concatenate, columns)
            # A row with no position counts as the worst of errors.
            places_m = [(fix.position_m or (np.inf, np.inf))[:2] for fix in fixes]
            errors_m, figures = np.hypot(*(places_m - true_m).T), summarise(fixes, true_m)
            # The kNN is tuned on the very rows that it is scored on, which flatters it.
            medians_m, plain = np.median(knn_errors_m, axis=0), np.array(KNN_CHOICES)[:, 2] == 0
            print(
                f"| {name} | {np.median(errors_m):.2f} m | {figures['tracking_with_vessel']:.1%} | "
                f"{figures['inside_95_ellipse']:.1%} | {medians_m[plain].min():.2f} m | "
                f"{medians_m[~plain].min():.2f} m | {np.mean(took_s):.0f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()

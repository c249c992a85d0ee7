"""Whether a `tracking` fix can be believed when the sea, the traffic or the nodes misbehave.

It runs on `harbour`, and on six of its nodes whose gains are up to 10 dB off until one pass of a
boat calibrates them. Levels come straight from the channel, as the model never saw them.
"""

import argparse
import math
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from hydrofix import Fix, Site, Status, Tracker
from hydrofix.core.arrays import Floats
from hydrofix.core.geometry import ELLIPSE_95
from hydrofix.core.new_site import create_site
from hydrofix.models.tracker.calibration import fit_gains
from hydrofix.models.tracker.survey import Survey
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.routes import coverage_m, random_points_m
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.to_levels import simulated_levels_db

LAYOUTS = {
    "square": ("h1", "h3", "h5", "h6", "h8", "h10"),
    "ring": ("h1", "h3", "h4", "h7", "h8", "h10"),
}
RUN_S, PASS_S, DAY_S = 150, 400, 86_400
PUMP_DB = 125
"""At 1 m. Three metres from a node, that is about 20 dB above the sea."""

Rng = np.random.Generator


def outside(site: Site, rng: Rng) -> dict:
    """From just beyond the rim to three array radii out, on an arc."""
    turn_rad = rng.uniform(0, 2 * np.pi) + np.linspace(0, 1.5, 8)
    arc_m = rng.uniform(320, 900) * np.c_[np.cos(turn_rad), np.sin(turn_rad)]
    return {"vessel": [{"route_m": arc_m.tolist()}]}


def stopped(site: Site, rng: Rng) -> dict:
    return {"vessel": [{"route_m": random_points_m(rng, coverage_m(site), 1).tolist()}]}


def rain(site: Site, rng: Rng) -> dict:
    """Moderate to heavy, and starting during the run."""
    return {"noise": [{"level_db": rng.uniform(65, 85), "start_s": rng.uniform(0, 50)}]}


def one_node_off(site: Site, rng: Rng) -> dict:
    return {"gain_errors_db": {rng.choice(site.node_ids): rng.choice([-6.0, 6.0])}}


def pump(site: Site, rng: Rng, alone_s: float = 0) -> dict:
    """A second source, which no fix may take for the vessel."""
    east_m, north_m, up_m = rng.choice(site.positions_m)
    machine = {"route_m": [[east_m + 3, north_m]], "depth_m": -up_m - 0.5, "level_db": PUMP_DB}
    return {"vessel": [{"start_s": alone_s}, machine]}


CASES: dict[str, Callable[[Site, Rng], dict]] = {
    "nothing amiss": lambda *_: {},
    "outside coverage": outside,
    "two vessels": lambda *_: {"vessel": [{}, {}]},
    "stopped": stopped,
    "rain": rain,
    "a node 6 dB off": one_node_off,
    "a pump beside a node": pump,
    "a pump, heard first": partial(pump, alone_s=30),
    "hard sand": lambda *_: {"sea": {"bottom_speed_mps": 1700, "bottom_density_kgpm3": 2000}},
    "rock, twice as deep": lambda *_: {"sea": {"bottom_speed_mps": 3000, "depth_m": 30}},
    "a 3 m tide": lambda *_: {"tide_m": 3},
    "24 hours": lambda *_: {"tide_m": 3},
}


def calibrated(site: Site, gains_db: dict[str, float], rng: Rng) -> Site:
    """After a boat of its own has toured the array, with a GPS that is good to 3 m."""
    boat = {"level_db": 160, "speed_mps": 4, "aspect_db": 3}
    simulation = Simulation(
        site, Scenario(gain_errors_db=gains_db, vessel=[boat]), rng.integers(2**31)
    )
    ends_s = np.arange(1.0, PASS_S + 1)
    gps_m = simulation.voyages[0].position_m(ends_s) + rng.normal(0, 3, (PASS_S, 2))
    survey = Survey(ends_s, simulated_levels_db(simulation, ends_s, rng), gps_m, 0 * ends_s, None)
    gains = fit_gains(site, survey)
    return with_nodes(site, {gain.node: gain.trim_db for gain in gains})


def with_nodes(site: Site, trims_db: dict[str, float]) -> Site:
    values = site.model_dump(by_alias=True, exclude_unset=True)
    nodes = [
        one | {"trim_db": trims_db[one["id"]]} for one in values["node"] if one["id"] in trims_db
    ]
    return Site.model_validate(values | {"node": nodes})


def run(
    site: Site, model: Path | None, case: str, gains_db: dict[str, float], seed: int
) -> Counter:
    rng = np.random.default_rng([seed, 1])
    keys = CASES[case](site, rng)
    errors_db = Counter(gains_db)
    errors_db.update(keys.pop("gain_errors_db", {}))
    simulation = Simulation(site, Scenario(rate_hz=16_000, gain_errors_db=errors_db, **keys), seed)
    ends_s = np.arange(1.0, (DAY_S if case == "24 hours" else RUN_S) + 1)
    if case == "a 3 m tide":
        ends_s += rng.integers(DAY_S)
    tracker, tally = Tracker(site, model), Counter()
    for end_s, levels_db in zip(ends_s, simulated_levels_db(simulation, ends_s, rng), strict=True):
        fix = tracker.step(end_s, levels_db)
        if end_s <= simulation.voyages[0].onset_s and fix.status is not Status.TRACKING:
            continue  # rightly, with no vessel yet
        tally[fix.reason.name.lower() if fix.reason else fix.status.value] += 1
        if fix.status is Status.TRACKING:
            voyages = simulation.voyages[: 2 if case == "two vessels" else 1]
            vessels_m = [voyage.position_m(end_s) for voyage in voyages]
            tally["held"] += any(holds(fix, vessel_m) for vessel_m in vessels_m)
            tally[round(min(math.dist(fix.position_m[:2], at) for at in vessels_m))] += 1
    return tally


def holds(fix: Fix, vessel_m: Floats) -> bool:
    miss_m = fix.position_m[:2] - vessel_m
    return miss_m @ np.linalg.solve(fix.covariance_m2, miss_m) <= ELLIPSE_95


def row(case: str, tally: Counter) -> str:
    errors_m = [key for key in tally.elements() if isinstance(key, int)]
    statuses = Counter(
        {key: n for key, n in tally.items() if isinstance(key, str) and key != "held"}
    )
    steps, tracked = statuses.total(), statuses.pop("tracking", 0)
    others = ", ".join(
        f"{key} {n / steps:.0%}" for key, n in statuses.most_common() if n > steps / 200
    )
    held = f"{tally['held'] / tracked:.1%} | {np.median(errors_m):.0f} m" if tracked else "|"
    return f"| {case} | {tracked / steps:.1%} | {held} | {others} |"


def six_nodes(harbour: Site, ids: tuple[str, ...], seed: int) -> tuple[Site, dict[str, float]]:
    rng = np.random.default_rng([seed, 2])
    gains_db = dict(zip(ids, rng.uniform(-10, 10, len(ids)), strict=True))
    return calibrated(with_nodes(harbour, dict.fromkeys(ids, 0)), gains_db, rng), gains_db


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=810_000)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--model", type=Path, help="in place of the shipped one")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--six", default="square", choices=LAYOUTS)
    parser.add_argument("--skip-ten", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(options.workers) as pool:
        harbour, ids = create_site(Path(folder)), LAYOUTS[options.six]
        six = list(pool.map(partial(six_nodes, harbour, ids), seeds))
        left_db = [
            np.std(site.trims_db + list(gains_db.values()), ddof=1) for site, gains_db in six
        ]
        print(
            f"After calibrate, gains differ by {np.sqrt(np.mean(np.square(left_db))):.2f} dB rms."
        )
        raw = with_nodes(harbour, dict.fromkeys(ids, 0))
        tables = {
            "Ten nodes": (options.cases, [(harbour, {})] * len(seeds)),
            "Six nodes, calibrated": (options.cases, six),
            "Six nodes, not calibrated": (["nothing amiss"], [(raw, gains) for _, gains in six]),
        }
        if options.skip_ten:
            del tables["Ten nodes"]
        jobs = {
            (title, case): [
                pool.submit(run, site, options.model, case, gains_db, seed)
                for (site, gains_db), seed in zip(
                    setups, seeds[: 1 if case == "24 hours" else None], strict=False
                )
            ]
            for title, (cases, setups) in tables.items()
            for case in cases
        }
        for title, (cases, _) in tables.items():
            print(f"\n| {title} | Tracked | In the ellipse | Median error | Otherwise |")
            for case in cases:
                print(
                    row(case, sum((job.result() for job in jobs[title, case]), Counter())),
                    flush=True,
                )


if __name__ == "__main__":
    main()

"""Accuracy on `harbour`, from rendered audio through the nodes' and the fusion center's own code.

Each run has a spell with a vessel and a spell without, in either order. With `--peers`, the
paper's recipe and Stone Soup's filters are given the spells with the vessel.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import harbour_peers
from hydrofix import Site
from hydrofix.core.arrays import Floats
from hydrofix.core.framer import Framer
from hydrofix.core.new_site import create_site
from hydrofix.fusion_center.tracking.scoring import summarise
from hydrofix.fusion_center.tracking.steps import Steps
from hydrofix.fusion_center.tracking.tracker import Tracker
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario

VESSEL_S, EMPTY_S = 120, 60
COLUMNS = {
    "median_error_m": "{:.1f} m",
    "p95_error_m": "{:.0f} m",
    "inside_95_ellipse": "{:.1%}",
    "tracking_with_vessel": "{:.1%}",
    "tracking_without_vessel": "{:.3%}",
}


def listen(
    site: Site, options: argparse.Namespace, imperfect: bool, seed: int
) -> tuple[Floats, Floats]:
    """One run's levels (steps, nodes, 7) and truth (steps, 2)."""
    start_s, duration_s = seed % 2 * EMPTY_S, VESSEL_S + EMPTY_S
    vessel = {
        "start_s": start_s,
        "end_s": start_s + VESSEL_S,
        "source": options.source[seed % len(options.source)],
        "aspect_db": 3 * imperfect,
    }
    scenario = Scenario(
        duration_s=duration_s, rate_hz=options.rate, gain_error_db=2 * imperfect, vessel=[vessel]
    )
    simulation, steps = Simulation(site, scenario, seed), Steps(site)
    framers = [Framer.for_node(site, node_id) for node_id in site.node_ids]
    for block in simulation.blocks(0, frames=50):
        for node, channel in enumerate(block.by_channel()):
            steps.add(node, framers[node].push(channel))
    ends_s, levels_db, _ = zip(*map(steps.close, range(duration_s)), strict=True)
    true_m = [simulation.truth_m(end_s) or (np.nan,) * 3 for end_s in ends_s]
    return np.array(levels_db), np.array(true_m)[:, :2]


def report(site: Site, title: str, runs: list[tuple[Floats, Floats]], model: Path | None) -> None:
    tracker, rng = Tracker(site, model), np.random.default_rng(0)
    fixes, truths = defaultdict(list), defaultdict(list)
    for levels_db, true_m in runs:
        for dead in (0, 3, 3, 3, 3, 8):
            heard_db = levels_db.copy()
            heard_db[:, rng.permutation(len(site.nodes))[:dead]] = np.nan
            tracker.reset()
            fixes[dead] += map(tracker.step, range(len(heard_db)), heard_db, strict=True)
            truths[dead].append(true_m)
    for dead, found in fixes.items():
        figures = summarise(found, np.concatenate(truths[dead]))
        cells = [
            "" if figures[key] is None else layout.format(figures[key])
            for key, layout in COLUMNS.items()
        ]
        print(f"| {title} | {len(site.nodes) - dead} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=900_000)
    parser.add_argument("--rate", type=int, default=16_000, help="the features end at 8 kHz")
    parser.add_argument("--source", nargs="+", default=["vessel"], help="recordings, used in turn")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--model", type=Path, help="in place of the shipped one")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(options.workers) as pool:
        site = create_site(Path(folder))
        print(f"| errors | nodes | {' | '.join(COLUMNS)} |")
        for title, imperfect in {"none": False, "gain and aspect": True}.items():
            runs = list(pool.map(partial(listen, site, options, imperfect), seeds))
            report(site, title, runs, options.model)
            if options.peers:
                for line in pool.map(
                    partial(harbour_peers.row, site, imperfect, runs), harbour_peers.PEERS
                ):
                    print(f"| {title} {line}", flush=True)


if __name__ == "__main__":
    main()

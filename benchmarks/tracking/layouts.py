"""`hydrofix init --nodes` and `hydrofix train` on very different layouts, timed and then tried."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import hydrofix
from hydrofix.fusion_center.tracking.scoring import summarise
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.to_levels import simulated_levels_db

RUNS, STEPS, FIRST_SEED = 30, 100, 700_000


class Layout(NamedTuple):
    nodes: int
    across_m: float
    depths_m: tuple[float, float]
    edits: tuple[tuple[str, str], ...] = ()
    """Of the site file that `init` writes."""


LAYOUTS = {
    "pond": Layout(3, 40, (5, 5)),
    "bay": Layout(10, 1000, (10, 14)),
    "strait": Layout(10, 10_000, (150, 200), (("[140, 170]", "[165, 185]"),)),
    "field": Layout(64, 2000, (12, 14)),
    "diver": Layout(
        8, 300, (20, 60), (("depth_m = 2 ", "depth_range_m = [5, 50]\ndepth_m = 25 "),)
    ),
}


def nodes_table(layout: Layout) -> str:
    """A sunflower's pattern, which fills a disc evenly with any number of nodes."""
    order = np.arange(layout.nodes)
    places = np.sqrt((order + 1) / layout.nodes) * np.exp(2.4j * order) * layout.across_m / 2
    depths_m = np.random.default_rng(0).uniform(*layout.depths_m, layout.nodes)
    rows = (f"n{n},{at.real:.1f},{at.imag:.1f},{-depths_m[n]:.1f}" for n, at in enumerate(places))
    return "\n".join(["id,x,y,z", *rows])


def command(*arguments: object) -> None:
    program = [sys.executable, "-m", "hydrofix", *map(str, arguments)]
    subprocess.run(program, check=True, capture_output=True)


def tried(site: hydrofix.Site) -> str:
    """On unseen vessels, in the site as described."""
    tracker, ends_s, fixes, true_m = hydrofix.Tracker(site), np.arange(1.0, STEPS + 1), [], []
    for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
        simulation = Simulation(site, Scenario(), seed)
        tracker.reset()
        levels_db = simulated_levels_db(simulation, ends_s, np.random.default_rng(seed))
        fixes += map(tracker.step, ends_s, levels_db, strict=True)
        true_m += map(simulation.truth_m, ends_s)
    figures = summarise(fixes, np.array(true_m)[:, :2])
    line = "{tracking_with_vessel:.0%} | {median_error_m:.1f} m | {inside_95_ellipse:.0%}"
    if site.target.depth_range_m:
        pairs = zip(fixes, true_m, strict=True)
        misses_m = [abs(fix.position_m[2] - at[2]) for fix, at in pairs if fix.position_m]
        line += f" | depth {np.median(misses_m):.1f} m"
    return line.format(**figures) if figures["tracking_with_vessel"] else "0%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(LAYOUTS))
    parser.add_argument("--updates", type=int)
    options = parser.parse_args()
    print("| layout | nodes | across | training | tracked | median error | in the ellipse |")
    for name in options.names:
        with tempfile.TemporaryDirectory() as temporary:
            folder, layout = Path(temporary), LAYOUTS[name]
            (folder / "nodes.csv").write_text(nodes_table(layout))
            command("init", folder, "--nodes", folder / "nodes.csv")
            for old, new in layout.edits:
                (folder / "site.toml").write_text(
                    (folder / "site.toml").read_text().replace(old, new)
                )
            began_s = time.monotonic()
            command("train", folder, *["--updates", options.updates] * bool(options.updates))
            took = f"{(time.monotonic() - began_s) / 60:.1f} min"
            figures = tried(hydrofix.load_site(folder))
            print(
                f"| {name} | {layout.nodes} | {layout.across_m:g} m | {took} | {figures} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

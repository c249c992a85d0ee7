"""A tracker update for ten nodes, beside the filters of tracking/harbour.py on the same levels."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import filters
import hydrofix
from harbour_peers import OctaveLaw, spare_runs
from hydrofix.core.new_site import create_site
from timing import race, row


def main(folder: Path) -> None:
    site = create_site(folder)
    runs_db, runs_m = spare_runs(site, imperfect=False)
    law, levels_db = OctaveLaw(site, runs_db[1:], runs_m[1:]), runs_db[0]
    measured = law.measure(levels_db, np.ones(len(site.nodes), bool))
    tracker = hydrofix.Tracker(site)

    def ours() -> None:
        tracker.reset()
        fixes = [tracker.step(time_s, step_db) for time_s, step_db in enumerate(levels_db)]
        assert fixes[-1].position_m

    filters.PARTICLES = 2000
    rivals = {
        f"Stone Soup, {name}": partial(follow, law, filters.Tuning(1, 2), measured)
        for name, follow in filters.FILTERS.items()
    }
    taken_s = race({"hydrofix": ours} | rivals)
    for name, one_s in taken_s.items():
        row(name, f"{1e6 * one_s / len(levels_db):.0f} µs", f"{one_s / taken_s['hydrofix']:.1f} ×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

"""How good a wall chance can make, out of the reverberation of pings from several places.

A small array hears each stray echo on all its channels, so they are far from the independent
witnesses that the test against noise assumes. Shifting the pings against each other keeps their
reverberation and breaks up every true wall. Whatever a search then finds is a decoy.
"""

import statistics
from dataclasses import replace

import numpy as np

from hydrofix.fusion_center.boundaries.cells import Cells
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.enclosure import Enclosure
from hydrofix.fusion_center.boundaries.fitting import fit_one
from hydrofix.fusion_center.boundaries.judging import Judge
from hydrofix.fusion_center.boundaries.likelihood import Likelihood, likeliest

DECOYS = 5
SHIFT = 25
"""The most, in pulse widths or in the slack, whichever is longer."""
MARGIN = 1.6
"""Over the median decoy. A greater one leaves fewer false walls, but loses faint ones."""


def least_merit(echoes: Echoes, cells: Cells, judge: Judge) -> float:
    """Of a wall, given echoes that lack the strongest walls'. Zero if no decoy passes for one."""
    layout = cells.layout
    places, place_of = np.unique(layout.emitters_m, axis=0, return_inverse=True)
    most = SHIFT * max(echoes.width_m, judge.slack_m) / echoes.step_m
    shifts = np.linspace(-most, most, len(places)).astype(int)
    rng, floors = np.random.default_rng(0), np.ones(len(place_of))
    merits, is_fooled = [], False
    for _ in range(DECOYS):
        rolled = map(np.roll, echoes.traces, rng.permutation(shifts)[place_of], strict=True)
        shifted = replace(echoes, traces=np.array([*rolled]))
        likelihood, open_water = Likelihood(layout, shifted), Enclosure(layout, shifted, [])
        best = likeliest(likelihood.totals(cells), layout.dimensions)
        if (start_m := likelihood.zoom(best, cells, open_water, 0)) is not None:
            decoy = fit_one(layout, shifted, start_m)
            merits.append(judge.merit(decoy, shifted, floors))
            is_fooled |= judge.is_echo(decoy, shifted, [], floors)
    return MARGIN * statistics.median(merits) if is_fooled else 0

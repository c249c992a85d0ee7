"""Echoes of the surface and the bottom, which a search for upright walls must set aside.

However often such an echo has bounced, its image lies straight above or below the emitter.
"""

from dataclasses import replace

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.echoes import Arrival, Echoes
from hydrofix.fusion_center.boundaries.enclosure import by_level_m
from hydrofix.fusion_center.boundaries.fitting import Fit, best_near, fit_together, slack_m
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.fusion_center.boundaries.likelihood import Likelihood

HOPEFUL = 0.7
UP = np.array([0, 0, 1.0])


def level_above(rival: Fit, layout: Layout, echoes: Echoes, likelihood: Likelihood) -> Fit | None:
    """The best such echo, if it stands out more than the rival does."""

    def images_m(rises_m: Floats) -> Floats:
        return layout.emitter_m + rises_m[:, None] * UP

    rises_m = np.arange(-2 * layout.reach_m, 2 * layout.reach_m, echoes.width_m / 2)
    votes = likelihood.votes(layout.paths_m(images_m(rises_m)), 0).sum(axis=1)
    if votes.max() < HOPEFUL * likelihood.votes(rival.arrival.paths_m[None], 0).sum():
        return None
    near_m = images_m(rises_m[votes.argmax()] + echoes.width_m * np.linspace(-0.5, 0.5, 21))
    image_m = near_m[abs(echoes.at(layout.paths_m(near_m))).sum(axis=1).argmax()]
    paths_m, _ = best_near(echoes, layout.paths_m(image_m), slack_m(layout, echoes))
    (level,) = fit_together(layout, echoes, [image_m], [paths_m], pinned=1)
    own, other = (np.log(one.evidence.clip(1)).mean() for one in (level, rival))
    return level if own > other else None


def folded(echoes: Echoes, direct: Arrival, levels: list[Fit]) -> Echoes:
    """Each path's magnitude, pooled with those of its copies by way of the surface and the bottom.

    A level adds the same to the square of every upright path. So a wall whose own echo other
    arrivals cover at some receivers still shows, and a chance alignment fades.
    """
    if not levels:
        return echoes
    paths_m = echoes.first_m + echoes.step_m * np.c_[np.arange(echoes.traces.shape[1])]
    power, weights = abs(echoes.traces.T) ** 2, 1.0
    for level in (one.arrival for one in levels):
        weight = min(float(np.median(level.strengths / direct.strengths)), 1)
        power += weight * echoes.power(by_level_m(paths_m, level, direct.paths_m))
        weights += weight
    return replace(echoes, traces=np.sqrt(power.T / weights).astype(np.complex64, order="C"))

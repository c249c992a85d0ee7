"""Echoes of the surface and the bottom, which a search for upright walls must set aside.

However often such an echo has bounced, its image lies straight above or below the emitter.
"""

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.fitting import Fit, best_near, fit_together, slack_m
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.fusion_center.boundaries.likelihood import Likelihood

HOPEFUL = 0.7
UP = np.array([0, 0, 1.0])


def level_above(rival: Fit, layout: Layout, echoes: Echoes, likelihood: Likelihood) -> Fit | None:
    """The best such echo, if it stands out more than the rival does."""

    def images_m(rises_m: Floats) -> Floats:
        return np.asarray(layout.emitter_m + rises_m[:, None] * UP)

    rises_m = np.arange(-2 * layout.reach_m, 2 * layout.reach_m, echoes.width_m / 2)
    votes = likelihood.votes(layout.paths_m(images_m(rises_m)), 0).sum(axis=1)
    if votes.max() < HOPEFUL * likelihood.votes(rival.arrival.paths_m, 0).sum():
        return None
    near_m = images_m(rises_m[votes.argmax()] + echoes.width_m * np.linspace(-0.5, 0.5, 21))
    image_m = near_m[abs(echoes.at(layout.paths_m(near_m))).sum(axis=1).argmax()]
    paths_m, _ = best_near(echoes, layout.paths_m(image_m), slack_m(layout, echoes))
    (level,) = fit_together(layout, echoes, [image_m], [paths_m], pinned=1)
    own, other = (np.log(one.evidence.clip(1)).mean() for one in (level, rival))
    return level if own > other else None

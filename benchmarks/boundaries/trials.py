"""Every method on one scene of the benchmark."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

import paper
import scene
from hydrofix import Boundary, UserError
from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.describing import walls_among
from hydrofix.fusion_center.boundaries.listening import Heard
from hydrofix.fusion_center.boundaries.search import Search
from hydrofix.fusion_center.boundaries.survey import survey_heard
from hydrofix.fusion_center.boundaries.unet import SHIPPED, UNet

OURS, NO_UNET = "hydrofix", "hydrofix, no U-Net"
SAGE, MATCHED = "paper, SAGE", "paper, matched filter"
LEAST_SQUARES, BOUND = "least squares, true labels", "Cramér-Rao bound"

unet = cache(UNet)


class Trial(NamedTuple):
    walls: int
    counts: dict[str, int]
    errors: dict[str, Floats]
    """In range and azimuth (walls, 2), of each method's best guesses when told how many."""
    reported: Floats
    """For each wall that hydrofix reported: its two errors, and their stated deviations (n, 4)."""
    heights: dict[str, Floats]
    """Of the paper's two highest peaks, from which it counts."""


def run(seed: int, snr_db: int, number: int) -> Trial | None:
    """A fifth of the scenes are open water. None if even the direct arrival was not heard."""
    walls = (0, 1, 2, 1, 2)[number % 5]
    drawn = scene.draw(np.random.default_rng([seed, snr_db, number]), snr_db, walls)
    with suppress(UserError):
        return _compare(drawn, paper.hear(drawn))
    return None


def _compare(drawn: scene.Scene, heard: Heard) -> Trial:
    walls = len(drawn.ranges_m)
    found = {
        OURS: survey_heard([heard], unet(SHIPPED)).boundaries,
        NO_UNET: walls_among(Search(heard).run([]), heard)[0],
    }
    counts = {name: len(boundaries) for name, boundaries in found.items()}
    counts["AIC"], counts["MDL"] = paper.information_counts(heard)
    guesses = {name: _at_least(walls, boundaries, heard) for name, boundaries in found.items()}
    heights = {}
    for name, paths_of in {SAGE: paper.sage_paths_m, MATCHED: paper.matched_filter_paths_m}.items():
        peaks = np.array(paper.u_cotans(unet(paper.WEIGHTS, channels=1), heard, paths_of(heard)))
        guesses[name], heights[name] = peaks[:, :2], peaks[:, 2]
    errors = {name: _errors(drawn, guess[:walls]) for name, guess in guesses.items()}
    errors[BOUND] = np.reshape([_bound(drawn, heard, wall) for wall in range(walls)], (-1, 2))
    labelled = paper.labelled_least_squares(heard, drawn.images_m) if walls else []
    errors[LEAST_SQUARES] = _wrapped(np.reshape(labelled, (-1, 2)) - _truth(drawn))

    best = found[OURS][:walls]
    stated = np.reshape([(b.range_std_m, np.radians(b.theta_std_deg)) for b in best], (-1, 2))
    return Trial(walls, counts, errors, np.c_[_errors(drawn, _polar(best)), stated], heights)


def _at_least(count: int, boundaries: list[Boundary], heard: Heard) -> Floats:
    if len(boundaries) < count:
        search = Search(heard)
        search.judge.threshold = 0
        boundaries = walls_among(search.run([], most=count), heard)[0]
    # With no candidate at all, the guess is the middle of the scenes' ranges.
    return np.vstack([_polar(boundaries), [(6, 0)] * count + [(6, 0)]])


def _polar(boundaries: list[Boundary]) -> Floats:
    return np.reshape([(one.range_m, np.radians(one.theta_deg)) for one in boundaries], (-1, 2))


def _truth(drawn: scene.Scene) -> Floats:
    return np.c_[drawn.ranges_m, drawn.azimuths_rad]


def _wrapped(errors: Floats) -> Floats:
    return np.c_[errors[:, 0], np.angle(np.exp(1j * errors[:, 1]))]


def _errors(drawn: scene.Scene, guesses: Floats) -> Floats:
    """Against the true walls, in whichever order fits better."""
    orders = (truth[: len(guesses)] for truth in (_truth(drawn), _truth(drawn)[::-1]))
    return min(
        (_wrapped(guesses - truth) for truth in orders), key=lambda e: (e**2 @ (1, 25)).sum()
    )


def _bound(drawn: scene.Scene, heard: Heard, wall: int) -> Floats:
    """The least standard deviation of a wall's range and azimuth, for echoes of unknown phase."""

    def paths_m(range_m: float, azimuth_rad: float) -> Floats:
        normal = np.array([np.cos(azimuth_rad), np.sin(azimuth_rad), 0])
        return drawn.layout.paths_m(drawn.layout.image_m(normal, np.array(range_m)))

    true = _truth(drawn)[wall]
    slopes = np.array(
        [(paths_m(*true + nudge) - paths_m(*true)) / 1e-6 for nudge in 1e-6 * np.eye(2)]
    )
    information = 2 * 10 ** (drawn.snr_db / 10) / heard.echoes.width_m**2 * slopes @ slopes.T
    return np.sqrt(np.linalg.inv(information).diagonal())

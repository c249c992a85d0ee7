"""Each node's gain, from one boat whose positions are known.

    level = the boat's loudness now + the node's gain + a law of range + a pattern about the hull

The loudness drops out of differences between nodes. The law and the pattern are fitted along with
the gains, so the sea need not be the one in the site file. Only differences of gain can be found.
"""

import logging
import statistics
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Booleans, Floats
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import radius_m
from hydrofix.core.site import Site
from hydrofix.models.tracker.survey import Survey

log = logging.getLogger(__name__)

KNOTS = 10
"""Of the broken line by which the law of range may bend."""
MAX_STEPS = 3000
SPELLS = 8
OUTLIER_DB = 2.5
FADING_DB = 2.0
"""What a spell's mean level may be off by, against which the priors below are weighed."""
BEND_DB, PATTERN_DB, GAIN_DB = 2.0, 1.0, 100.0
LEAST_FALL_DB_PER_DECADE = 4
WORST_MISS_DB = 5.0
LEAST_FOLLOWING = 0.3
"""The swing of a node's level, over that of its fit."""


class Gain(NamedTuple):
    node: str
    trim_db: float
    """What to add to the node's levels."""
    std_db: float


def fit_gains(site: Site, survey: Survey) -> list[Gain]:
    """Of the nodes that the survey holds. Raises UserError if it cannot show them."""
    nodes_m = site.positions_m
    survey = survey.rows(survey.has_vessel)
    survey = survey.rows(np.arange(0, len(survey.time_s), len(survey.time_s) // MAX_STEPS + 1))
    survey.check_reach(nodes_m[:, :2])
    level_db = _loudness_db(site, survey.levels_db)
    heard = ~np.isnan(level_db)
    heard &= heard.sum(axis=1, keepdims=True) > 1
    offsets_m = nodes_m[:, :2] - survey.position_m[:, None]
    range_m = np.hypot(np.hypot(*offsets_m.T).T, nodes_m[:, 2] + site.target.depth_m)
    decades = np.log10(np.maximum(range_m, 0.02 * radius_m(nodes_m[:, :2])))
    terms, priors_db = _terms(survey.position_m, offsets_m, decades)
    excess_db = level_db + 10 * site.sea.spreading * decades

    def solve(used: Booleans) -> tuple[Floats, Floats]:
        return _robust_fit(terms, excess_db, used, priors_db)

    values, miss_db = solve(heard)
    count, spell, unfit = len(nodes_m), survey.spells(SPELLS)[:, None], list[str]()
    while (node := _worst_node(level_db, miss_db, heard)) is not None and len(unfit) < count // 3:
        heard[:, node] = False
        unfit.append(site.node_ids[node])
        values, miss_db = solve(heard)
    fall_db = 10 * site.sea.spreading - values[count]
    if fall_db < LEAST_FALL_DB_PER_DECADE or miss_db[heard].std() > WORST_MISS_DB:
        raise UserError(
            "The levels do not follow the boat's range from the nodes. Check that the boat is "
            "heard well above the noise and is alone, and check the truth's times, the nodes' "
            "positions and the order of their channels."
        )
    for node_id in unfit:
        log.warning(
            "%s is left as it was: its level does not follow the boat's range. Check its "
            "hydrophone, its position, and for noise beside it.",
            node_id,
        )
    present = heard.sum(axis=0) > 0
    # A jackknife: how far the gains move when each spell in turn is left out.
    again = np.array([solve(heard & (spell != number))[0][:count] for number in range(SPELLS)])
    again -= again[:, present].mean(axis=1, keepdims=True)
    std_db = np.sqrt((SPELLS - 1) * again.var(axis=0))
    # Most nodes are likely to be as the site file says.
    trims_db = np.median(values[:count][present]) - values[:count]
    return [
        Gain(node_id, round(float(trims_db[node]), 1) + 0.0, round(float(std_db[node]), 1))
        for node, node_id in enumerate(site.node_ids)
        if present[node]
    ]


def _worst_node(level_db: Floats, miss_db: Floats, heard: Booleans) -> int | None:
    """One that does not rise and fall with the fit, or that fits far worse than most."""
    following, rms_db = {}, {}
    for node in np.flatnonzero(heard.sum(axis=0) > 2).tolist():
        own_db, own_miss_db = level_db[heard[:, node], node], miss_db[heard[:, node], node]
        swing_db = np.std(own_db - own_miss_db)
        following[node] = own_db.std() / swing_db if swing_db > 1 else 1
        rms_db[node] = float(np.sqrt(np.mean(own_miss_db**2)))
    if min(following.values(), default=1) < LEAST_FOLLOWING:
        return min(following, key=following.__getitem__)
    if rms_db and max(rms_db.values()) > max(OUTLIER_DB, 2 * statistics.median(rms_db.values())):
        return max(rms_db, key=rms_db.__getitem__)
    return None


def _loudness_db(site: Site, levels_db: Floats) -> Floats:
    """The mean of the octaves that the tracker reads and all nodes have, or else the energy."""
    octaves_db = levels_db[..., site.tracker.first_band :]
    shared = (np.isnan(octaves_db) == np.isnan(levels_db[..., :1])).mean(axis=(0, 1)) > 0.99
    if site.target.source == "tone" or not shared.any():
        return levels_db[..., 0]
    return octaves_db[..., shared].mean(axis=-1)


def _terms(position_m: Floats, offsets_m: Floats, decades: Floats) -> tuple[Floats, Floats]:
    """What a level is the sum of, shaped (steps, nodes, terms), and each term's likely size."""
    steps, count = decades.shape
    knots = np.linspace(decades.min(), decades.max(), KNOTS)
    bends = np.maximum(1 - abs(decades[..., None] - knots) / (knots[1] - knots[0]), 0)
    ahead, behind = (np.clip(np.arange(steps) + rows, 0, steps - 1) for rows in (3, -3))
    heading = (position_m[ahead] - position_m[behind]) @ [1, 1j]
    bearing_rad = np.angle(offsets_m @ [1, 1j] * heading.conj()[:, None])[..., None] * [1, 2]
    gains = np.broadcast_to(np.eye(count), (steps, count, count))
    parts = [gains, decades[..., None], bends, np.cos(bearing_rad), np.sin(bearing_rad)]
    sizes_db = [GAIN_DB, GAIN_DB, BEND_DB, PATTERN_DB, PATTERN_DB]
    return np.concatenate(parts, axis=-1), np.repeat(sizes_db, [part.shape[-1] for part in parts])


def _robust_fit(
    terms: Floats, level_db: Floats, used: Booleans, priors_db: Floats
) -> tuple[Floats, Floats]:
    """Huber's regression on the differences within each step. Returns the terms, and the misses."""
    both = np.concatenate([terms, np.nan_to_num(level_db)[..., None]], axis=-1)
    weight = used.astype(float)
    # Neighbouring steps share their fading, so a node's whole pass is worth only a few samples.
    worth = 4 * SPELLS / len(used) / FADING_DB**2
    for _ in range(4):
        share = weight / weight.sum(axis=1, keepdims=True).clip(1e-9)
        centred = both - (share[..., None] * both).sum(axis=1, keepdims=True)
        rows = centred.reshape(-1, both.shape[-1])
        moments = worth * (rows.T * weight.ravel()) @ rows
        values = np.linalg.solve(moments[:-1, :-1] + np.diag(priors_db**-2.0), moments[:-1, -1])
        miss_db = centred[..., -1] - centred[..., :-1] @ values
        weight = used * OUTLIER_DB / np.maximum(abs(miss_db), OUTLIER_DB)
    return values, miss_db

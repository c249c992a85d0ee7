"""Holding the site's sound speed and positions to the direct arrivals, where the clocks allow."""

import math
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.layout import Layout

LEAST_RECEIVERS = 5
MOST_SPEED_ERROR = 0.06
"""Fresh water near freezing, taken for the sea."""
SURE = 4
"""In deviations."""
TIMING = 0.15
"""Of a clear direct arrival, in pulse widths."""
BY_CHANCE = 1e-6
CARDS = 4
"""So many clocks have as much freedom as one clock and a source's position."""


class Checked(NamedTuple):
    speed_ratio: float = 1
    """The true sound speed over the stated one, if it surely differs."""
    speed_error: float = 0
    """Its deviation then, as a share."""
    position_error_m: float = 0
    """What the arrivals show, if that is surely more than is stated."""


def check_directs(layout: Layout, arrived_m: Floats, echoes: Echoes, one_clock: bool) -> Checked:
    """`arrived_m` is when each receiver's direct sound came, as metres at the stated speed.

    Unless the site says that there is `one_clock`, only arrivals that agree on a line show it.
    """
    count, apart_m = len(arrived_m), layout.direct_m - layout.direct_m.mean()
    if count < LEAST_RECEIVERS or not apart_m.any():
        return Checked()
    slope = apart_m @ arrived_m / (apart_m @ apart_m)
    scatter_m = math.sqrt(
        ((arrived_m - arrived_m.mean() - slope * apart_m) ** 2).sum() / (count - 2)
    )
    expected_m = math.hypot(math.sqrt(2) * layout.position_error_m, TIMING * echoes.width_m)
    agree = scatter_m < 2 * expected_m
    if not (agree or (one_clock and scatter_m < 0.02 * layout.direct_m.mean())):
        if scatter_m > max(echoes.width_m, 2 * expected_m):
            _refuse_another_source(layout, arrived_m, one_clock)
        return Checked()
    position_error_m = 0 if agree else scatter_m / math.sqrt(2)
    # A few faint arrivals can line up by chance more closely than noise lets them be timed.
    noise_m = math.sqrt(np.mean(echoes.timing_error_m(abs(echoes.traces).max(axis=1)) ** 2))
    error = max(scatter_m, expected_m / 2, noise_m) / math.sqrt(apart_m @ apart_m)
    if SURE * error < abs(slope - 1) < MOST_SPEED_ERROR:
        return Checked(float(1 / slope), error, position_error_m)
    return Checked(position_error_m=position_error_m)


def _refuse_another_source(layout: Layout, arrived_m: Floats, one_clock: bool) -> None:
    """Clocks that disagree leave arrivals that fit no source. A misplaced emitter's fit one."""
    receivers_m = layout.receivers_m
    if np.ptp(arrived_m) > np.linalg.norm(np.ptp(receivers_m, axis=0)):
        return
    from scipy.optimize import least_squares  # slow to import, and seldom needed

    def misses_m(source_m: Floats) -> Floats:
        late_m = arrived_m - np.linalg.norm(receivers_m - source_m, axis=1)
        return np.asarray(late_m - late_m.mean())

    starts_m = layout.emitter_m, receivers_m.mean(axis=0)
    best = min((least_squares(misses_m, start_m) for start_m in starts_m), key=lambda fit: fit.cost)
    late_m, left_m = misses_m(layout.emitter_m), np.linalg.norm(best.fun)
    if not one_clock and _left_by_cards_m(late_m) < 2 * left_m:
        return
    if (left_m / np.linalg.norm(late_m)) ** (len(arrived_m) - 4) < BY_CHANCE:
        raise UserError(
            f"The direct arrivals come from about {best.x.round(2).tolist()}, and the emitter is "
            f"said to be at {layout.emitter_m.round(2).tolist()}. Mend its position."
        )


def _left_by_cards_m(late_m: Floats) -> float:
    """What a few cards, each late by its own amount, leave unexplained."""
    ordered_m = np.sort(late_m)
    widest_gaps = np.diff(ordered_m).argsort()[1 - CARDS :]
    cards = np.split(ordered_m, np.sort(widest_gaps) + 1)
    return math.sqrt(sum(len(card) * card.var() for card in cards))

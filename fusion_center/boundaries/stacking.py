"""Several pings as one, so that echoes too faint for any of them add up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hydrofix.fusion_center.boundaries.echoes import Arrival
from hydrofix.fusion_center.boundaries.fitting import Fit
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.fusion_center.boundaries.listening import Heard

MAX_PINGS, MAX_CHANNELS, MAX_OUTPUTS = 16, 200, 6_000_000
LAST_PINGS = 3


def is_full(pings: Sequence[Heard]) -> bool:
    """Whether another like the last would pass a limit."""
    channels, outputs = pings[-1].echoes.traces.shape
    count = len(pings) + 1
    return (
        count > MAX_PINGS
        or count * channels > MAX_CHANNELS
        or count * channels * outputs > MAX_OUTPUTS
    )


def stacked(pings: Sequence[Heard]) -> Heard:
    if len(pings) == 1:
        return pings[0]
    first = pings[0].echoes
    length = max(one.echoes.traces.shape[1] for one in pings)
    # Recordings of different lengths have slightly different steps.
    along_m = first.step_m * np.c_[np.arange(length)]
    traces = [
        one.echoes.at(one.echoes.first_m + along_m).T
        * (one.echoes.step_m * one.echoes.traces.shape[1] > along_m.T)
        for one in pings
    ]
    first_m = np.concatenate([one.echoes.first_m for one in pings])
    measured = max(pings, key=lambda one: one.speed_error)
    return pings[0]._replace(
        layout=Layout.of_pings([one.layout for one in pings]),
        echoes=replace(
            first, traces=np.vstack(traces).astype(np.complex64, order="C"), first_m=first_m
        ),
        direct=Arrival(*map(np.concatenate, zip(*(one.direct for one in pings), strict=True))),
        timing_error_m=np.concatenate([one.timing_error_m for one in pings]),
        left_out={node_id: why for one in pings for node_id, why in one.left_out.items()},
        speed_ratio=measured.speed_ratio,
        speed_error=measured.speed_error,
    )


def has_gone(fit: Fit, pings: Sequence[Heard]) -> bool:
    """Whether the last few pings lack an echo that was clear in the earlier ones."""
    if len(pings) <= LAST_PINGS:
        return False
    first_late = sum(len(one.timing_error_m) for one in pings[:-LAST_PINGS])
    early, late = map(np.median, np.split(fit.evidence, [first_late]))
    return bool(early > 9 and late < 0.1 * early and late < 3)

"""From recorded samples to timed echoes: which channels to trust, and when the ping left."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Booleans, Complexes, Floats
from hydrofix.core.errors import UserError
from hydrofix.core.features import CLIPPING
from hydrofix.fusion_center.boundaries.direct_checks import Checked, check_directs
from hydrofix.fusion_center.boundaries.echoes import (
    STEP,
    Arrival,
    Echoes,
    MatchedFilter,
    median,
    noise_power,
    peak_offset,
)
from hydrofix.fusion_center.boundaries.fitting import best_near, slack_m
from hydrofix.fusion_center.boundaries.layout import MIN_RECEIVERS, Layout

MAX_OUTPUTS = 2**24
LEAD_WIDTHS = 20
"""Of each trace, kept before the direct arrival and after the last echo."""
DYNAMIC_RANGE = 1e6
STRONG_SHARE = 0.2
"""The direct arrival is the first with this share of the greatest power, not always the largest."""
ABOVE_BEATS = 2.2
CLEARLY_HEARD = 100


class Heard(NamedTuple):
    """For the receivers that are used. The direct arrival has been taken out of the echoes."""

    layout: Layout
    echoes: Echoes
    direct: Arrival
    timing_error_m: Floats
    """One sigma, of each trace's paths, from timing it by its direct arrival."""
    left_out: dict[str, str]
    speed_ratio: float = 1
    """The sound speed that is used, over the stated one."""
    speed_error: float = 0
    """As a share, if it was measured."""


class Cut(NamedTuple):
    """The stretch of each output that can hold echoes, and values for each channel."""

    echoes: Echoes
    zeros_m: Floats
    """Where the ping began."""
    first_m: Floats
    """Where its first strong arrival is."""
    strength: Floats
    """Its greatest power, as a multiple of the most that noise would give."""


def listen(
    layout: Layout,
    node_ids: Sequence[str],
    channels: Sequence[Floats | str],
    waveform: Floats,
    metres_per_sample: float,
    emitted_m: Floats | None,
) -> Heard:
    """A channel is its samples, or why it has none.

    `emitted_m` is how far into each the ping began, in metres of sound, if that is known.
    """
    ids = np.array(node_ids)
    left_out = require_enough(node_ids, channels)
    sound = np.array([node_id not in left_out for node_id in node_ids])
    usable = [samples for samples in channels if not isinstance(samples, str)]
    matched = MatchedFilter(waveform, max(map(len, usable)), metres_per_sample)
    if matched.outputs > MAX_OUTPUTS:
        raise UserError(
            "The recording is too long to search. Cut it to a few seconds around a ping."
        )

    layout, ids = layout.only(sound), ids[sound]
    known_m = None if emitted_m is None else emitted_m[sound] + matched.silence_m
    lengths_m = np.array([len(samples) for samples in usable]) * metres_per_sample
    _require_length(
        layout, lengths_m, -layout.direct_m if known_m is None else known_m, metres_per_sample
    )
    cut, not_before_m = _cut(layout, matched, usable, lengths_m, known_m), 0.0
    if known_m is None and np.ptp(cut.first_m) < matched.width_m / 2 < np.ptp(layout.direct_m) / 4:
        # Only crosstalk from the projector reaches every channel at once. The direct sound follows.
        crosstalk_m = cut.first_m.max() + 2 * matched.lobe * matched.step_m
        later = _cut(layout, matched, usable, lengths_m, None, crosstalk_m)
        if np.ptp(later.zeros_m) < np.ptp(cut.zeros_m) / 2:
            cut, not_before_m = later, crosstalk_m
    checked = Checked()
    if cut.strength.min() > 2:
        arrived_m = cut.first_m - (0 if known_m is None else known_m)
        checked = check_directs(layout, arrived_m, matched.width_m, one_clock=known_m is not None)
    if checked != Checked():
        layout = replace(
            layout, position_error_m=max(layout.position_error_m, checked.position_error_m)
        )
        ratio, lengths_m = checked.speed_ratio, lengths_m * checked.speed_ratio
        matched = MatchedFilter(waveform, max(map(len, usable)), ratio * metres_per_sample)
        known_m = None if known_m is None else ratio * known_m
        cut = _cut(layout, matched, usable, lengths_m, known_m, ratio * not_before_m)
    echoes, zeros_m, first_m, strength = cut

    if known_m is None:
        # A propeller's beats lift the noise a little over the ceiling, at every node alike.
        heard = strength > (1 if median(strength) > ABOVE_BEATS else ABOVE_BEATS)
        direct_m = layout.direct_m
    else:
        direct_m, evidence = best_near(echoes, layout.direct_m, slack_m(layout, echoes))
        _check_emit_time(evidence, first_m - zeros_m - layout.direct_m, strength, echoes)
        heard = evidence > (5 if median(evidence) > CLEARLY_HEARD else -np.inf)
    if 2 * heard.sum() < len(heard):
        raise UserError(NOT_HEARD)
    left_out |= dict.fromkeys(ids[~heard].tolist(), "the ping is not in it")
    _require_enough(heard, left_out)
    used = layout.only(heard)
    used.require_spread()
    _require_length(layout, lengths_m, zeros_m, metres_per_sample)

    direct = echoes.take_out(direct_m)
    _check_shape(echoes, direct)
    timing_error_m = echoes.width_m / np.sqrt(2 * abs(direct.amplitudes[heard]) ** 2 + 1e-9)
    return Heard(
        used,
        replace(echoes, traces=echoes.traces[heard], first_m=echoes.first_m[heard]),
        Arrival(direct.paths_m[heard], direct.amplitudes[heard]),
        timing_error_m * (known_m is None),
        left_out,
        checked.speed_ratio,
        checked.speed_error,
    )


def require_enough(node_ids: Sequence[str], channels: Sequence[Floats | str]) -> dict[str, str]:
    """Returns why each channel that has no samples has none."""
    left_out = {
        one: why for one, why in zip(node_ids, channels, strict=True) if isinstance(why, str)
    }
    _require_enough(np.array([node_id not in left_out for node_id in node_ids]), left_out)
    return left_out


NOT_HEARD = (
    "The ping's waveform is not in the recording. Check that the projector sounded, and that "
    "waveform under [ping] is what it played."
)


def _cut(
    layout: Layout,
    matched: MatchedFilter,
    channels: Sequence[Floats],
    lengths_m: Floats,
    emitted_m: Floats | None,
    not_before_m: float = 0,
) -> Cut:
    step_m = matched.step_m
    lead = len(matched.kernel) // 2 + round(
        (LEAD_WIDTHS * matched.width_m + 5 * layout.position_error_m) / step_m
    )
    span = math.ceil((layout.longest_paths_m(layout.reach_m) - layout.direct_m).max() / step_m)
    traces = np.zeros((len(channels), span + 2 * lead), np.complex64)
    zeros_m, starts_m, first_m, strength = np.empty((4, len(channels)))
    for row, outputs in enumerate(matched(channels)):
        power = abs(outputs[: math.ceil(lengths_m[row] / step_m)]) ** 2 + 1e-30
        first, strength[row] = _first_strong(power, matched, round(not_before_m / step_m))
        first_m[row] = first * step_m
        zeros_m[row] = first_m[row] - layout.direct_m[row] if emitted_m is None else emitted_m[row]
        direct = round((zeros_m[row] + layout.direct_m[row]) / step_m)
        start = direct - lead
        starts_m[row] = start * step_m
        # Noise is judged where the echoes are, so that reverberation counts as noise.
        stretch = power[max(start, 0) :][: 2 * span + 2 * lead]
        noise = max(noise_power(stretch if len(stretch) else power), power.max() / DYNAMIC_RANGE)
        kept = np.arange(max(start, len(power) - len(outputs)), min(direct + span + lead, len(power)))
        traces[row][kept - start] = outputs.take(kept) * (1 / math.sqrt(noise))
    echoes = Echoes(traces, starts_m - zeros_m, step_m, matched.width_m, matched.kernel)
    return Cut(echoes, zeros_m, first_m, strength)


def _first_strong(power: Floats, matched: MatchedFilter, skip: int) -> tuple[float, float]:
    """Its place among the outputs, and the channel's strength. The first `skip` do not count."""
    ceiling = noise_power(power) * (math.log(len(power) * STEP + 1) + 5)
    power = power.copy()
    power[:skip] = 1e-30
    greatest = float(power.max())
    place = int((power >= min(greatest, max(STRONG_SHARE * greatest, 1.3 * ceiling))).argmax())
    place += int(power[place : place + matched.lobe + 2].argmax())
    offset = peak_offset(*np.log(power.take([place - 1, place, place + 1], mode="clip")))
    return place + min(max(float(offset), -0.5), 0.5), greatest / ceiling


def _check_emit_time(evidence: Floats, late_m: Floats, strength: Floats, echoes: Echoes) -> None:
    loudest = median(abs(echoes.traces).max(axis=1) ** 2)
    if median(evidence) > max(4, 0.1 * loudest):
        return
    if median(strength) < 1:
        raise UserError(NOT_HEARD)
    raise UserError(
        f"The direct arrivals are {median(late_m):+.3g} m of sound from where emit_time_s and "
        "the positions put them. Check the waveform, or remove emit_time_s under [ping], to time "
        "each channel by its own."
    )


def _check_shape(echoes: Echoes, direct: Arrival) -> None:
    """Another sound than the waveform does not compress to a peak, and leaves a smear around it."""
    offsets_m = echoes.width_m * np.arange(1, 8.5, 0.5)[:, None]
    before, after, far = echoes.power(direct.paths_m + np.multiply.outer([-1, 1, 2], offsets_m))
    beside = np.maximum(np.minimum(before.mean(axis=0), after.mean(axis=0)), median(far.T) / 3)
    smear = (beside - 1.5) / (abs(direct.amplitudes) ** 2 + 1)
    if median(smear) > 0.1:
        raise UserError(NOT_HEARD)


def fault_of(samples: Floats) -> str | None:
    if not len(samples) or not np.isfinite(samples).all():
        return "missing"
    low, high = samples.min(), samples.max()
    if low == high:
        return "silent"
    extreme = max(low, high, key=abs)
    repeats = np.count_nonzero(abs(samples) == abs(extreme))
    # Below full scale, only a rail repeats a value that often, unless the steps are coarse.
    railed = repeats > 2 and abs(extreme) >= CLIPPING
    return "clipped" if railed or (repeats > 4 and len(np.unique(samples)) > 500) else None


def _require_length(
    layout: Layout, lengths_m: Floats, zeros_m: Floats, metres_per_sample: float
) -> None:
    ends_m = zeros_m + layout.longest_paths_m(layout.max_range_m)
    if (shortfall_m := median(ends_m - lengths_m)) > 0:
        raise UserError(
            f"The recording ends too soon for echoes from {layout.max_range_m:g} m. Lower "
            f"max_range_m, or add at least {math.ceil(shortfall_m / metres_per_sample)} samples."
        )


def _require_enough(used: Booleans, left_out: dict[str, str]) -> None:
    if used.sum() < MIN_RECEIVERS:
        faults = "".join(f" {node_id}: {fault}." for node_id, fault in left_out.items())
        raise UserError(
            f"Walls need {MIN_RECEIVERS} usable channels, and there are {used.sum()}.{faults}"
        )

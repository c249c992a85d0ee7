"""From recorded samples to timed echoes: which channels to trust, and when the ping left."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Booleans, Floats
from hydrofix.core.errors import UserError
from hydrofix.core.features import CLIPPING
from hydrofix.fusion_center.boundaries.direct_checks import Checked, check_directs
from hydrofix.fusion_center.boundaries.echoes import (
    STEP,
    Arrival,
    Echoes,
    MatchedFilter,
    matched_filter,
    median,
    noise_power,
    peak_offset,
)
from hydrofix.fusion_center.boundaries.fitting import best_near, slack_m
from hydrofix.fusion_center.boundaries.layout import MIN_RECEIVERS, Layout

MAX_OUTPUTS = 2**24
LEAD_WIDTHS = 20
"""Of each trace, kept before the direct arrival and after the last echo."""
LEAD_ERRORS = 5
"""The same again, in the positions' deviations."""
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


class Audio(NamedTuple):
    """The channels that have samples, with time counted in metres of sound."""

    channels: Sequence[Floats]
    waveform: Floats
    metres_per_sample: float
    emitted_m: Floats | None
    not_before_m: float = 0
    """Anything earlier is crosstalk."""

    @property
    def lengths_m(self) -> Floats:
        return np.array([len(samples) * self.metres_per_sample for samples in self.channels])

    @property
    def matched(self) -> MatchedFilter:
        return matched_filter(self.waveform, max(map(len, self.channels)), self.metres_per_sample)

    @property
    def sounded_m(self) -> Floats | None:
        """Where the waveform's first sound left, if that is known."""
        return None if self.emitted_m is None else self.emitted_m + self.matched.silence_m

    def at_speed(self, ratio: float) -> Audio:
        """If sound is that many times as fast."""
        return self._replace(
            metres_per_sample=ratio * self.metres_per_sample,
            emitted_m=None if self.emitted_m is None else ratio * self.emitted_m,
            not_before_m=ratio * self.not_before_m,
        )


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
    left_out = require_enough(node_ids, channels)
    sound = np.array([node_id not in left_out for node_id in node_ids])
    layout, ids, is_timed = layout.only(sound), np.array(node_ids)[sound], emitted_m is not None
    usable = [samples for samples in channels if not isinstance(samples, str)]
    emitted_m = None if emitted_m is None else emitted_m[sound]
    audio, cut = _first_cut(layout, Audio(usable, waveform, metres_per_sample, emitted_m))

    checked = Checked()
    if cut.strength.min() > 2:
        arrived_m = cut.first_m - is_timed * cut.zeros_m
        checked = check_directs(layout, arrived_m, cut.echoes, one_clock=is_timed)
    if (rougher_m := checked.position_error_m - layout.position_error_m) > 0:
        layout = replace(layout, position_error_m=checked.position_error_m)
    # Positions that are only a little worse than stated fit within the traces' lead as it is.
    if checked.speed_ratio != 1 or LEAD_ERRORS * rougher_m > LEAD_WIDTHS / 2 * cut.echoes.width_m:
        audio = audio.at_speed(checked.speed_ratio)
        cut = _cut(layout, audio)

    direct_m, heard = _direct_paths(layout, cut, is_timed)
    left_out |= dict.fromkeys(ids[~heard].tolist(), "the ping is not in it")
    _require_enough(heard, left_out)
    used, echoes = layout.only(heard), cut.echoes
    used.require_spread()
    _require_length(layout, audio, cut.zeros_m)

    direct = echoes.take_out(direct_m)
    _check_shape(echoes, direct)
    timing_error_m = echoes.timing_error_m(abs(direct.amplitudes[heard]))
    return Heard(
        used,
        replace(echoes, traces=echoes.traces[heard], first_m=echoes.first_m[heard]),
        Arrival(direct.paths_m[heard], direct.amplitudes[heard]),
        timing_error_m * (not is_timed),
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


def _first_cut(layout: Layout, audio: Audio) -> tuple[Audio, Cut]:
    """By the site as it is stated. The audio comes back with any crosstalk marked."""
    matched, sounded_m = audio.matched, audio.sounded_m
    if matched.outputs > MAX_OUTPUTS:
        raise UserError(
            "The recording is too long to search. Cut it to a few seconds around a ping."
        )
    _require_length(layout, audio, -layout.direct_m if sounded_m is None else sounded_m)
    cut = _cut(layout, audio)
    if (
        sounded_m is None
        and np.ptp(cut.first_m) < matched.width_m / 2 < np.ptp(layout.direct_m) / 4
    ):
        # Only crosstalk from the projector reaches every channel at once. The direct sound follows.
        leaked_m = float(cut.first_m.max())
        after = audio._replace(not_before_m=leaked_m + 2 * matched.lobe * matched.step_m)
        later = _cut(layout, after)
        if np.ptp(later.zeros_m) < np.ptp(cut.zeros_m) / 2:
            return after, later
    return audio, cut


def _direct_paths(layout: Layout, cut: Cut, is_timed: bool) -> tuple[Floats, Booleans]:
    """Each channel's, and whether the ping is in that channel."""
    echoes, zeros_m, first_m, strength = cut
    if is_timed:
        direct_m, evidence = best_near(echoes, layout.direct_m, slack_m(layout, echoes))
        _check_emit_time(evidence, first_m - zeros_m - layout.direct_m, strength, echoes)
        heard = evidence > (5 if median(evidence) > CLEARLY_HEARD else -np.inf)
    else:
        direct_m = layout.direct_m
        # A propeller's beats lift the noise a little over the ceiling, at every node alike.
        heard = strength > (1 if median(strength) > ABOVE_BEATS else ABOVE_BEATS)
    if 2 * heard.sum() < len(heard):
        raise UserError(NOT_HEARD)
    return direct_m, heard


def _cut(layout: Layout, audio: Audio) -> Cut:
    matched, lengths_m, sounded_m = audio.matched, audio.lengths_m, audio.sounded_m
    step_m, channels = matched.step_m, audio.channels
    lead = len(matched.kernel) // 2 + round(
        (LEAD_WIDTHS * matched.width_m + LEAD_ERRORS * layout.position_error_m) / step_m
    )
    span = math.ceil((layout.longest_paths_m(layout.reach_m) - layout.direct_m).max() / step_m)
    traces = np.zeros((len(channels), span + 2 * lead), np.complex64)
    zeros_m, starts_m, first_m, strength = np.empty((4, len(channels)))
    for row, outputs in enumerate(matched(channels)):
        power = abs(outputs[: math.ceil(lengths_m[row] / step_m)]) ** 2 + 1e-30
        first, strength[row] = _first_strong(power, matched, round(audio.not_before_m / step_m))
        first_m[row] = first * step_m
        zeros_m[row] = first_m[row] - layout.direct_m[row] if sounded_m is None else sounded_m[row]
        direct = round((zeros_m[row] + layout.direct_m[row]) / step_m)
        start = direct - lead
        starts_m[row] = start * step_m
        # Noise is judged where the echoes are, so that reverberation counts as noise.
        stretch = power[max(start, 0) :][: 2 * span + 2 * lead]
        least = float(power.max()) / DYNAMIC_RANGE
        noise = max(noise_power(stretch if len(stretch) else power), least)
        kept = np.arange(
            max(start, len(power) - len(outputs)), min(direct + span + lead, len(power))
        )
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
    loudest = float(median(abs(echoes.traces).max(axis=1) ** 2))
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
    quieter = np.minimum(before.mean(axis=0), after.mean(axis=0))
    beside = np.maximum(quieter, median(far.T) / 3)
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


def _require_length(layout: Layout, audio: Audio, zeros_m: Floats) -> None:
    ends_m = zeros_m + layout.longest_paths_m(layout.max_range_m)
    if (shortfall := median(ends_m - audio.lengths_m) / audio.metres_per_sample) > 0:
        raise UserError(
            f"The recording ends too soon for echoes from {layout.max_range_m:g} m. Lower "
            f"max_range_m, or add at least {math.ceil(shortfall)} samples."
        )


def _require_enough(used: Booleans, left_out: dict[str, str]) -> None:
    if used.sum() < MIN_RECEIVERS:
        faults = "".join(f" {node_id}: {fault}." for node_id, fault in left_out.items())
        raise UserError(
            f"Walls need {MIN_RECEIVERS} usable channels, and there are {used.sum()}.{faults}"
        )

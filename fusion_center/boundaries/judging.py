"""Whether a fitted image's echo is real: against noise, clicks, and what other arrivals leak."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.fusion_center.boundaries.echoes import STEP, Arrival, Echoes, median, noise_power
from hydrofix.fusion_center.boundaries.fitting import Fit, evidence_for, slack_m
from hydrofix.fusion_center.boundaries.likelihood import running_maximum
from hydrofix.fusion_center.boundaries.listening import Heard
from hydrofix.fusion_center.boundaries.shadows import is_blurred

FALSE_ALARMS_PER_PING = 2.5e-4
LOOKS_PER_CELL = 5
"""A search off the grid gives noise more than one chance in a cell. Measured in open water."""
EVENNESS = 0.7
"""The least (mean magnitude)² / mean power. A chance line through a few other echoes has less."""
CLICK = 4.0
"""A magnitude that Gaussian noise as good as never reaches."""
LOUD = 6.0
FAINTEST = 0.4
CLARITY = 40
"""The least contrast over scatter of a wall at ten receivers. Measured in small tanks."""
LEAKAGE = 0.02
RESOLUTION = 2
NEAR_LAGS = np.arange(0, 40, 0.5)
"""In pulse widths."""
_AROUND = np.arange(-60, 61, 1.5)[:, None]
"""In pulse widths, where the noise at an echo is measured."""
_SIDES, _SIGNS = np.array([(1, 1, -1, -1), (1, -1, 1, -1)])[..., None]
"""A level's image lies above or below, after an odd or an even count of bounces."""
_MAGNITUDES = np.arange(0, 7, 0.02)
_RAYLEIGH = _MAGNITUDES * np.exp(-(_MAGNITUDES**2))


class Judge:
    def __init__(self, heard: Heard) -> None:
        self._layout, self._direct, echoes = heard.layout, heard.direct, heard.echoes
        aperture_m = math.sqrt(
            (self._layout.receivers_m + self._layout.emitters_m).var(axis=0).mean()
        )
        bearings = (1 + 2 * np.pi * aperture_m / echoes.width_m) ** (self._layout.dimensions - 1)
        looks = LOOKS_PER_CELL * bearings * 2 * self._layout.reach_m / echoes.width_m
        self._chance = FALSE_ALARMS_PER_PING / looks
        self.threshold = _reached(_rayleigh_sum(len(echoes.traces)), self._chance)
        """The sum of magnitudes that an echo must exceed."""
        self.slack_m = slack_m(heard.layout, echoes)
        self._fades = is_blurred(heard.layout, echoes)
        self._lags, self._leakage = _leakage(heard)

    def stands_out(self, fit: Fit, left: Echoes, floors: Floats) -> bool:
        """Whether there is anything here at all, be it a wall or loud clutter."""
        return bool(self._magnitudes(fit, left, [], floors).sum() > self.threshold)

    def is_echo(self, fit: Fit, left: Echoes, others: Sequence[Arrival], floors: Floats) -> bool:
        """Whether most receivers hear it, it lies beyond them all, and it is none of the others."""
        magnitudes = self._magnitudes(fit, left, others, floors)
        # A receiver that is very sure must not make the others seem deaf.
        magnitudes = np.minimum(magnitudes, 2.5 * np.sort(magnitudes)[len(magnitudes) // 3])
        # At long range the surface's copy can nearly cancel an echo, so clear ones count alike.
        heard = np.minimum(magnitudes, 2 * LOUD) if self._fades else magnitudes
        even = heard.sum() ** 2 >= EVENNESS * len(heard) * (heard @ heard)
        if self._layout.dimensions == 3 and self._layout.moved_m is None:
            # With one more freedom, a ghost can meet other echoes at most receivers, but not all.
            fifth, half = np.percentile(abs(fit.arrival.amplitudes), [15, 50])
            even &= half < LOUD or fifth > FAINTEST * half
        lags_m = self._layout.paths_m(fit.image_m) - self._layout.direct_m
        apart_m = RESOLUTION * left.width_m
        beyond = lags_m.min() > 0 and lags_m.mean() > apart_m
        distinct = all(abs(fit.arrival.paths_m - one.paths_m).max() > apart_m for one in others)
        return bool(even and magnitudes.sum() > self.threshold and beyond and distinct)

    def is_doubtful(self, fit: Fit, left: Echoes) -> bool:
        """Whether crowded echoes may have lined up by chance. `left` lacks all that walls explain.

        A wall's echo rises clear of what is left before it, and is as strong against the direct
        arrival at one receiver as at another. Each further channel makes chance less likely.
        """
        if self._fades or not self.is_loud(fit):
            return False
        paths_m, amplitudes = fit.arrival
        before = left.power(paths_m - left.width_m * np.arange(0, 12, 0.5)[:, None]).mean(axis=0)
        contrast = np.exp(np.log(abs(amplitudes) / np.sqrt(before + 0.1) + 1e-3).mean())
        shares = np.log(fit.arrival.strengths / self._direct.strengths)
        scatter = float(median(abs(shares - median(shares))))
        return bool(contrast < CLARITY ** min(7 / (len(paths_m) - 3), 1) * min(scatter, 0.27))

    def merit(self, fit: Fit, left: Echoes, floors: Floats) -> float:
        """Its typical magnitude, which a few loud channels barely raise."""
        return math.expm1(np.log1p(self._magnitudes(fit, left, [], floors)).mean())

    def is_loud(self, fit: Fit) -> bool:
        """Whether its own echoes off other walls could be heard."""
        return bool(fit.arrival.magnitude > LOUD)

    def is_level(self, fit: Fit) -> bool:
        """In two dimensions, whether the surface or the bottom explains it as well as a wall."""
        layout, paths_m = self._layout, fit.arrival.paths_m
        if layout.dimensions == 3:
            return False
        apart_m2 = ((layout.emitters_m - layout.receivers_m)[:, :2] ** 2).sum(axis=1)
        rises_m = np.sqrt(abs(paths_m**2 - apart_m2))
        weights = 1 / (fit.variance_m2 + self.slack_m**2)
        says = weights * (rises_m / paths_m) ** 2 + 1e-12
        offsets_m = _SIDES * (layout.receivers_m[:, 2] + _SIGNS * layout.emitters_m[:, 2])
        heights_m = (rises_m + offsets_m) @ says[:, None] / says.sum()
        misfits = (np.sqrt(apart_m2 + (heights_m - offsets_m) ** 2) - paths_m) ** 2 @ weights
        return bool(misfits.min() < 2 * weights @ (paths_m - layout.paths_m(fit.image_m)) ** 2 + 4)

    def despite_clicks(self, fits: Sequence[Fit], unexplained: Echoes) -> Booleans:
        """Which of them the clicks and clutter in this ping could not have made by lining up."""
        count, magnitudes = len(unexplained.traces), np.minimum(abs(unexplained.traces), CLICK)
        if not (fits and (magnitudes == CLICK).any()):
            return np.ones(len(fits), bool)
        density = np.bincount(np.rint(magnitudes.ravel() / _MAGNITUDES[1]).astype(np.intp))
        needed = min(_reached(_sum_of(density, count), self._chance), 0.9 * CLICK * count)
        return np.array([np.sqrt(fit.evidence.clip(0, CLICK**2)).sum() > needed for fit in fits])

    def _magnitudes(
        self, fit: Fit, left: Echoes, others: Sequence[Arrival], floors: Floats
    ) -> Floats:
        """Over the noise, the shadows, the reverberation, and leakage from stronger arrivals."""
        paths_m = fit.arrival.paths_m
        around = left.power(paths_m + left.width_m * _AROUND)
        reverberation = max(0.8 * noise_power(around), 1)
        noise = np.maximum(floors**2, reverberation)
        for other in others:
            apart = abs(paths_m - other.paths_m) / left.width_m
            noise += (
                np.interp(apart, self._lags, self._leakage, right=0) * abs(other.amplitudes) ** 2
            )
        evidence = fit.evidence
        # Reverberation, like noise, has a peak within any slack, so the price rises with it.
        if reverberation > 1:
            strays_m = paths_m - self._layout.paths_m(fit.image_m)
            evidence = evidence_for(left, fit.power / reverberation, strays_m, self.slack_m)
        return np.sqrt(evidence.clip(0) * reverberation / noise)


def _leakage(heard: Heard) -> tuple[Floats, Floats]:
    """Lags in pulse widths, and the share of an arrival's power that may be left at each.

    No waveform is known exactly, so some of its peak is left, and its sidelobes are in doubt.
    """
    echoes = heard.echoes
    lags = np.arange(0, max(NEAR_LAGS[-1] + 1, len(echoes.kernel) * STEP / 2 + 5), 0.5)
    sidelobes = abs(echoes.kernel_at(lags * echoes.width_m)) ** 2 * (lags > 3)
    shares = LEAKAGE / (1 + (lags / 5) ** 2) ** 2 + np.minimum(running_maximum(sidelobes, 6), 2e-3)
    shares[: len(NEAR_LAGS)] += 4 * ringing(heard)
    return lags, shares


def ringing(heard: Heard) -> Floats:
    """The tail that the direct arrival drags at most receivers, as a share of its power.

    A tail only falls, whereas a gap comes before an echo.
    """
    echoes, direct = heard.echoes, heard.direct
    after = echoes.power(direct.paths_m + echoes.width_m * NEAR_LAGS[:, None])
    shares = median((after - 3) / (abs(direct.amplitudes) ** 2 + 1)).clip(0)
    shares[NEAR_LAGS < 2] = shares[NEAR_LAGS <= 2].max()
    return np.minimum.accumulate(shares)


def _sum_of(density: Floats | Integers, count: int) -> Floats:
    """The chance that a sum of magnitudes, each drawn from this density, exceeds each value."""
    total, doubled = np.ones(1), density / density.sum()
    while count:
        total = np.convolve(total, doubled) if count % 2 else total
        count //= 2
        doubled = np.trim_zeros(np.convolve(doubled, doubled).round(40), "b") if count else doubled
    return total[::-1].cumsum()[::-1]


@cache
def _rayleigh_sum(count: int) -> Floats:
    return _sum_of(_RAYLEIGH, count)


def _reached(chances: Floats, chance: float) -> float:
    return float(_MAGNITUDES[1] * np.count_nonzero(chances >= chance))

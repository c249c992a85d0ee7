"""Matched-filter outputs, indexed by path length, from which arrivals can be taken out.

An arrival of unknown phase is one complex amplitude times the waveform's autocorrelation, so
estimating and subtracting here is the same as doing so on the samples, and far cheaper.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import batched
from typing import NamedTuple, Self

import numpy as np
import scipy.fft

from hydrofix.core.arrays import Booleans, Complexes, Floats, Integers

STEP = 0.2
"""Between outputs, in pulse widths: fine enough for straight lines between them to do."""
WEAKEST_SIDELOBE = 1e-3
BATCH_SAMPLES = 2**18
"""Short channels are transformed together, which is faster. Long ones would only cost memory."""
_NEIGHBOURS = np.array([-1.0, 0, 1])


class MatchedFilter:
    """For recordings of one length. Outputs are complex, with the carrier taken out."""

    def __init__(self, waveform: Floats, samples: int, metres_per_sample: float) -> None:
        silence = int((abs(waveform) > 1e-4 * abs(waveform).max()).argmax())
        self.silence_m = silence * metres_per_sample
        """Before the waveform's first sound, from which the outputs are timed."""
        waveform = waveform[silence:]
        self._size = scipy.fft.next_fast_len(max(samples, len(waveform)) + len(waveform), True)
        spectrum = scipy.fft.rfft(waveform, self._size)
        power, bins = abs(spectrum) ** 2, np.arange(len(spectrum))
        middle = bins @ power / power.sum()
        spread = math.sqrt((bins - middle) ** 2 @ power / power.sum())
        span_m = self._size * metres_per_sample
        self.width_m = span_m / (2 * np.pi * spread)
        """The pulse's width: its output's power falls as about exp(−(offset / width)²)."""
        self.outputs = scipy.fft.next_fast_len(math.ceil(span_m / (STEP * self.width_m)))
        self.step_m = span_m / self.outputs
        self._middle, reach = round(middle), self.outputs // 2
        self._band = slice(max(self._middle - reach + 1, 0), self._middle + reach)
        self._template = spectrum[self._band].conj().astype(np.complex64)

        own = self._outputs(spectrum)
        half = np.flatnonzero(abs(own[: self.outputs // 2]) > WEAKEST_SIDELOBE * abs(own[0]))[-1]
        self.kernel = own[np.arange(-half, half + 1)] / own[0]
        self.lobe = half + 1 - int((abs(self.kernel) > 0.3).argmax())
        """How many outputs an arrival's peak may lie after its first strong one."""

    def __call__(self, channels: Sequence[Floats]) -> Iterator[Complexes]:
        """Each one's outputs, with its mean removed. The last wrap round to before it began."""
        count = max(BATCH_SAMPLES // self._size, 1)
        for batch in batched(channels, count, strict=False):
            padded = np.zeros((len(batch), self._size), np.float32)
            for row, samples in zip(padded, batch, strict=True):
                row[: len(samples)] = samples - samples.mean()
            yield from self._outputs(scipy.fft.rfft(padded))

    def _outputs(self, spectra: Complexes) -> Complexes:
        band, below = spectra[..., self._band] * self._template, self._middle - self._band.start
        shifted = np.zeros((*band.shape[:-1], self.outputs), np.complex64)
        shifted[..., : band.shape[-1] - below] = band[..., below:]
        shifted[..., self.outputs - below :] = band[..., :below]
        return scipy.fft.ifft(shifted, overwrite_x=True)


def matched_filter(waveform: Floats, samples: int, metres_per_sample: float) -> MatchedFilter:
    """The last one is kept, since ping after ping is recorded alike."""
    return _matched_filter(np.asarray(waveform, float).tobytes(), samples, metres_per_sample)


@lru_cache(maxsize=1)
def _matched_filter(waveform: bytes, samples: int, metres_per_sample: float) -> MatchedFilter:
    return MatchedFilter(np.frombuffer(waveform), samples, metres_per_sample)


class Arrival(NamedTuple):
    """One at each receiver."""

    paths_m: Floats
    amplitudes: Complexes

    @property
    def magnitude(self) -> float:
        """The mean over the receivers."""
        return float(abs(self.amplitudes).sum()) / len(self.amplitudes)

    @property
    def strengths(self) -> Floats:
        """Its magnitudes with the spreading taken out."""
        return np.asarray(abs(self.amplitudes) * self.paths_m + 1e-12)


@dataclass(frozen=True)
class Echoes:
    traces: Complexes
    """(receivers, outputs), scaled so that noise has unit power. Each end has a kernel to spare."""
    first_m: Floats
    """The path length at each trace's first output."""
    step_m: float
    width_m: float
    kernel: Complexes

    def copy(self) -> Self:
        return replace(self, traces=self.traces.copy())

    @cached_property
    def spare(self) -> int:
        return len(self.kernel) // 2 + 2

    @cached_property
    def _lags(self) -> Integers:
        """Of the kernel's values from its middle, and of the one after them, in outputs."""
        return np.arange(len(self.kernel) + 1) - len(self.kernel) // 2

    @cached_property
    def _shapes(self) -> tuple[Complexes, Complexes]:
        """At those lags: the kernel, and how it changes if it comes one output later."""
        padded = np.concatenate([[0], self.kernel, [0]])
        return padded[1:], padded[:-1] - padded[1:]

    @cached_property
    def _landmarks(self) -> tuple[Floats, Floats, Floats]:
        """In the flattened traces: each one's path of zero, and its first and last usable place."""
        receivers, outputs = self.traces.shape
        starts = outputs * np.arange(receivers, dtype=float)
        ends = starts + outputs - 1
        return starts - self.first_m / self.step_m, starts + self.spare, ends - self.spare

    def places(self, paths_m: Floats) -> Floats:
        """Where paths (..., receivers) lie in the flattened traces."""
        zeros, firsts, lasts = self._landmarks
        return (paths_m / self.step_m + zeros).clip(firsts, lasts)

    def at(self, paths_m: Floats) -> Complexes:
        places = self.places(paths_m)
        before = places.astype(np.intp)
        early = self.traces.take(before)
        return np.asarray(early + (places - before) * (self.traces.take(before + 1) - early))

    def kernel_at(self, offsets_m: Floats) -> Complexes:
        """The output at these offsets from an arrival of amplitude 1."""
        return np.interp(offsets_m / self.step_m, self._lags[:-1], self.kernel, 0, 0)

    def timing_error_m(self, magnitudes: Floats) -> Floats:
        """The deviation that noise gives the paths of arrivals so strong."""
        return self.width_m / np.sqrt(2 * magnitudes**2 + 1e-9)

    def power(self, paths_m: Floats) -> Floats:
        return np.asarray(abs(self.at(paths_m)) ** 2)

    def to_peak_m(self, paths_m: Floats) -> tuple[Floats, Floats]:
        """A Newton step from each path towards its nearest peak, and the power where it stands."""
        around = self.power(np.add.outer(self.step_m * _NEIGHBOURS, paths_m)) + 1e-12
        # For a Gaussian pulse, the logarithm is a parabola and one step is exact.
        step_m = np.log(around[2] / around[0]) * (self.width_m**2 / (4 * self.step_m))
        return step_m.clip(-self.width_m, self.width_m), around[1]

    def take_out(self, paths_m: Floats) -> Arrival:
        arrival = Arrival(paths_m, self.at(paths_m))
        self.subtract(arrival)
        return arrival

    def take_out_beside(self, paths_m: Floats, others_m: Floats, slack_m: float) -> None:
        """Take out arrivals at about these paths, NaN where there is none, and leave the others.

        Both are (arrivals, channels). Amplitudes are fitted together, so that overlaps are shared.
        """
        ends_m = self.first_m + self.step_m * (self.traces.shape[1] - self.spare - 1)
        paths_m = np.sort(np.where(paths_m < ends_m, paths_m, np.nan), axis=0)
        paths_m = paths_m[: np.isfinite(paths_m).sum(axis=0).max(initial=0)]
        if not len(paths_m):
            return
        absent = np.isnan(paths_m)
        paths_m = np.where(absent, ends_m, paths_m)
        spread_m = min(2 * slack_m, self.width_m)
        # With a rough survey, one copy of the pulse cannot stand for an arrival.
        if slack_m > self.width_m / 2:
            for path_m, none in zip(paths_m, absent, strict=True):
                self._hush(path_m, 3 * slack_m, others_m, ~none)
            return
        paths_m = paths_m + np.clip(self.to_peak_m(paths_m)[0], -spread_m, spread_m)
        every_m = np.vstack([paths_m, others_m]).T
        overlap = self.kernel_at(every_m[:, :, None] - every_m[:, None])
        doubt = np.r_[[0.03] * len(paths_m), [1e-3] * len(others_m)]
        amplitudes = np.linalg.solve(overlap + np.diag(doubt), self.at(every_m.T).T[..., None])
        for path_m, amplitude in zip(
            paths_m, amplitudes[..., 0].T * np.r_[~absent, others_m > -1], strict=False
        ):
            self.subtract(Arrival(path_m, 1.03 * amplitude))

    def _hush(self, paths_m: Floats, reach_m: float, others_m: Floats, where: Booleans) -> None:
        where = where & (abs(others_m - paths_m) > reach_m + 3 * self.width_m).all(axis=0)
        half, flat = round(reach_m / self.step_m), self.traces.reshape(-1)
        places = self.places(paths_m + self.step_m * np.c_[np.arange(-half, half + 1)])[
            :, where
        ].astype(np.intp)
        flat[places] /= np.maximum(abs(flat[places]), 1)

    def subtract(self, arrival: Arrival) -> None:
        self.put_back(Arrival(arrival.paths_m, -arrival.amplitudes))

    def put_back(self, arrival: Arrival) -> None:
        places = self.places(arrival.paths_m)[:, None]
        before, (kernel, change) = places.astype(np.intp), self._shapes
        copies = arrival.amplitudes[:, None] * (kernel + (places - before) * change)
        self.traces.reshape(-1)[before + self._lags] += copies.astype(np.complex64)


def noise_power(power: Floats) -> float:
    """From the outputs' median power, which a few strong arrivals barely move."""
    return float(np.partition(power, power.size // 2, None)[power.size // 2]) / math.log(2)


def median(values: Floats) -> Floats:
    """Along the last axis. On a few values, numpy's own takes ten times as long."""
    ranked, count = np.sort(values), values.shape[-1]
    return (ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2


def peak_offset(before: Floats, peak: Floats, after: Floats) -> Floats:
    """How many outputs past the middle of three logarithms their parabola peaks."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-12)

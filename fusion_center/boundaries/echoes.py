"""Matched-filter outputs, indexed by path length, from which arrivals can be taken out.

An arrival of unknown phase is one complex amplitude times the waveform's autocorrelation, so
estimating and subtracting here is the same as doing so on the samples, and far cheaper.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy.fft

from hydrofix.core.arrays import Booleans, Complexes, Floats

STEP = 0.2
"""Between outputs, in pulse widths: fine enough for straight lines between them to do."""
WEAKEST_SIDELOBE = 1e-3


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
        middle = np.average(bins, weights=power)
        spread = np.sqrt(np.average((bins - middle) ** 2, weights=power))
        span_m = self._size * metres_per_sample
        self.width_m = span_m / (2 * np.pi * spread)
        """The pulse's width: its output's power falls as about exp(−(offset / width)²)."""
        self.outputs = scipy.fft.next_fast_len(math.ceil(span_m / (STEP * self.width_m)))
        self.step_m = span_m / self.outputs
        self._bins = bins[abs(bins - round(middle)) < self.outputs // 2]
        self._places = self._bins - round(middle)
        self._template = spectrum[self._bins].conj().astype(np.complex64)

        own = self(waveform)
        half = np.flatnonzero(abs(own[: self.outputs // 2]) > WEAKEST_SIDELOBE * abs(own[0]))[-1]
        self.kernel = own[np.arange(-half, half + 1)] / own[0]
        self.lobe = half + 1 - int((abs(self.kernel) > 0.3).argmax())
        """How many outputs an arrival's peak may lie after its first strong one."""

    def __call__(self, samples: Floats) -> Complexes:
        """The last outputs wrap round to before the recording."""
        spectrum = scipy.fft.rfft(samples.astype(np.float32), self._size)
        shifted = np.zeros(self.outputs, np.complex64)
        shifted[self._places] = spectrum[self._bins] * self._template
        return scipy.fft.ifft(shifted, overwrite_x=True)


class Arrival(NamedTuple):
    """One at each receiver."""

    paths_m: Floats
    amplitudes: Complexes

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

    @property
    def spare(self) -> int:
        return len(self.kernel) // 2 + 2

    def places(self, paths_m: Floats) -> Floats:
        """Where paths (..., receivers) lie in the flattened traces."""
        receivers, outputs = self.traces.shape
        along = (paths_m - self.first_m) / self.step_m
        along = np.minimum(np.maximum(along, self.spare), outputs - self.spare - 1)
        return np.asarray(along + outputs * np.arange(receivers))

    def at(self, paths_m: Floats) -> Complexes:
        places = self.places(paths_m)
        before = places.astype(np.intp)
        early = self.traces.take(before)
        return np.asarray(early + (places - before) * (self.traces.take(before + 1) - early))

    def kernel_at(self, offsets_m: Floats) -> Complexes:
        """The output at these offsets from an arrival of amplitude 1."""
        places = np.arange(len(self.kernel)) - len(self.kernel) // 2
        return np.asarray(np.interp(offsets_m / self.step_m, places, self.kernel, 0, 0))

    def power(self, paths_m: Floats) -> Floats:
        return abs(self.at(paths_m)) ** 2

    def to_peak_m(self, paths_m: Floats) -> tuple[Floats, Floats]:
        """A Newton step from each path towards its nearest peak, and the power where it stands."""
        before, power, after = (
            self.power(np.add.outer(self.step_m * np.arange(-1, 2), paths_m)) + 1e-12
        )
        # For a Gaussian pulse, the logarithm is a parabola and one step is exact.
        step_m = np.log(after / before) * self.width_m**2 / (4 * self.step_m)
        return np.minimum(np.maximum(step_m, -self.width_m), self.width_m), power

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
        places, half = self.places(arrival.paths_m), len(self.kernel) // 2
        before = places.astype(np.intp)
        late = arrival.amplitudes * (places - before)
        cells, flat = before[:, None] + np.arange(-half, half + 1), self.traces.reshape(-1)
        flat[cells] += np.outer(arrival.amplitudes - late, self.kernel)
        flat[cells + 1] += np.outer(late, self.kernel)


def noise_power(outputs: Complexes) -> float:
    """From the median, which a few strong arrivals barely move."""
    power = abs(outputs.ravel()) ** 2
    return float(np.partition(power, len(power) // 2)[len(power) // 2] / np.log(2))


def peak_offset(before: Floats, peak: Floats, after: Floats) -> Floats:
    """How many outputs past the middle of three logarithms their parabola peaks."""
    return np.asarray((after - before) / (2 * (2 * peak - before - after) + 1e-12))

"""Reading a sound at any past moment, which gives both travel time and Doppler."""

import math

import numpy as np

from hydrofix.core.arrays import Floats, Samples
from hydrofix.sim_bridge.sounds import Sound, resampled

MIN_LINE_RATE_HZ = 192_000


class DelayLine:
    """Holds a sound oversampled enough for straight lines between its samples to do."""

    def __init__(self, sound: Sound, rate_hz: int) -> None:
        self._rate_hz = rate_hz * max(4, math.ceil(MIN_LINE_RATE_HZ / rate_hz))
        self._chunks = resampled(sound, rate_hz, self._rate_hz)
        self._held: Samples = np.empty(0, np.float32)
        self._first: int | None = None

    def sweep(self, from_s: Floats, to_s: Floats, samples: int) -> Samples:
        """For each listener (n,), samples evenly spread over [from, to), shaped (n, samples).

        Each call must begin where the last one ended. The sound begins with the first call.
        """
        begin, end = from_s * self._rate_hz, to_s * self._rate_hz
        oldest = math.floor(min(begin.min(), end.min()))
        if self._first is None:
            self._first = oldest
        while self._first + len(self._held) < max(begin.max(), end.max()) + 2:
            self._held = np.concatenate([self._held, next(self._chunks)], dtype=np.float32)
        if oldest > self._first:
            self._held, self._first = self._held[oldest - self._first :], oldest

        place = np.outer((end - begin) / samples, np.arange(samples, dtype=float))
        place += (begin - self._first)[:, None]
        before = place.astype(np.intp)
        early, late = self._held.take(before), self._held[1:].take(before)
        heard: Samples = early + (place - before).astype(np.float32) * (late - early)
        return heard

"""A ping's echoes as samples."""

import numpy as np
import scipy.fft

from hydrofix.core.arrays import Complexes, Floats


def arrivals(waveform: Floats, delays: Floats, gains: Complexes | Floats, samples: int) -> Floats:
    """Sum copies of a waveform at delays (copies, receivers), in samples: (samples, receivers).

    A complex gain turns the copy's phase.
    """
    size = scipy.fft.next_fast_len(max(samples, int(delays.max())) + len(waveform) + 64, True)
    template = scipy.fft.rfft(waveform, size)
    bins = np.flatnonzero(abs(template) > 1e-5 * abs(template).max())
    spectrum = np.zeros((delays.shape[1], len(template)), np.complex64)
    for delay, gain in zip(delays, gains, strict=True):
        turns = np.outer(delay / size, bins)
        angle_rad = (turns - np.rint(turns)).astype(np.float32) * np.float32(-2 * np.pi)
        spectrum[:, bins] += gain[:, None] * (np.cos(angle_rad) + 1j * np.sin(angle_rad))
    return scipy.fft.irfft(spectrum * template, size)[:, :samples].T

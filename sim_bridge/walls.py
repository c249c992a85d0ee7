"""A ping's echoes from upright walls, by the method of images."""

from collections.abc import Sequence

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
    return np.asarray(scipy.fft.irfft(spectrum * template, size)[:, :samples].T)


def echo_paths_m(
    emitter_m: Floats, receivers_m: Floats, planes: Sequence[tuple[Floats, float]], bounces: int
) -> tuple[Floats, Floats]:
    """Path lengths (images, receivers), infinite where blocked, and each image's bounces.

    Each plane is a normal that points out of the water, and a range along it.
    """
    chains: list[list[tuple[int, Floats]]] = [[(-1, emitter_m)]]
    for chain in chains:  # which grows as it is walked
        last, source_m = chain[-1]
        for number, (normal, range_m) in enumerate(planes):
            if len(chain) <= bounces and number != last and source_m @ normal < range_m:
                chains.append(
                    [*chain, (number, source_m + 2 * (range_m - source_m @ normal) * normal)]
                )

    def paths_m(chain: list[tuple[int, Floats]]) -> Floats:
        """Walk back from each receiver: every bounce must lie on its wall, within the others."""
        clear, points_m = np.ones(len(receivers_m), bool), receivers_m
        for number, image_m in reversed(chain[1:]):
            normal, range_m = planes[number]
            along = (range_m - points_m @ normal) / ((image_m - points_m) @ normal + 1e-12)
            points_m = points_m + along[:, None] * (image_m - points_m)
            clear &= (along >= 0) & (along <= 1)
            clear &= np.all([points_m @ other <= other_m + 1e-6 for other, other_m in planes], 0)
        return np.where(clear, np.linalg.norm(chain[-1][1] - receivers_m, axis=1), np.inf)

    return np.array(list(map(paths_m, chains))), np.array([len(chain) - 1.0 for chain in chains])

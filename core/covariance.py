"""The tracking paper's covariance feature, from the FFT peaks that nodes already send.

With Y the nodes' complex amplitudes at one frequency, scaled to unit norm, it is the upper triangle
of Y Yᴴ, row by row: the real parts, and then the imaginary ones.
"""

import numpy as np

from hydrofix.core.arrays import Booleans, Complexes, Floats


def covariance_feature(peaks: Complexes) -> Floats:
    """The mean over frames of peaks (..., nodes, frames), shaped (..., nodes × (nodes + 1)).

    A peak of 0 is missing. A pair of nodes with no frame in common gives NaN.
    """
    norm = np.linalg.norm(peaks, axis=-2, keepdims=True)
    unit, present = peaks / np.where(norm, norm, 1), (peaks != 0).astype(np.float32)
    together = present @ present.mT
    return flattened(unit @ unit.conj().mT * (1 / np.where(together, together, np.nan)))


def flattened(matrix: Complexes) -> Floats:
    upper = matrix[..., *np.triu_indices(matrix.shape[-1])]
    return np.concatenate([upper.real, upper.imag], axis=-1, dtype=np.float32)


def without_phases(feature: Floats, untimed: Booleans) -> Floats:
    """NaN for every pair with a node that `untimed` (..., nodes) marks. Their own powers stay."""
    first, second = np.triu_indices(untimed.shape[-1])
    lost = (untimed[..., first] | untimed[..., second]) & (first != second)
    return np.where(np.tile(lost, 2), np.nan, feature)

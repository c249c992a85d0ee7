"""A network's uncertainty: three numbers that always make a valid covariance."""

import torch
from torch import Tensor


def squared_distance(miss: Tensor, spread: Tensor) -> Tensor:
    """The squared Mahalanobis length of misses (..., 2)."""
    east_scale, north_scale, shear = _scales(spread)
    first = miss[..., 0] / east_scale
    return first**2 + (miss[..., 1] / north_scale - shear * first) ** 2


def surprise(miss: Tensor, spread: Tensor, tail_weight: float = 8) -> Tensor:
    """Minus the log likelihood of a Student t, whose tails keep hopeless steps from ruling."""
    east_scale, north_scale, _ = _scales(spread)
    tail = torch.log1p(squared_distance(miss, spread) / tail_weight)
    return (east_scale * north_scale).log() + (tail_weight / 2 + 1) * tail


def covariance(spread: Tensor) -> Tensor:
    """Of one step: (2, 2)."""
    east, north, shear = _scales(spread)
    both = east * north * shear
    return torch.stack([east**2, both, both, north**2 * (1 + shear**2)]).reshape(2, 2)


def _scales(spread: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The factor [[a, 0], [b c, b]] of the covariance, as a, b and c."""
    east, north, shear = spread.unbind(-1)
    return 0.1 * east.clamp(-5, 4).exp(), 0.1 * north.clamp(-5, 4).exp(), shear

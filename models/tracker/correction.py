"""A Gauss-Newton step on the tracker's guess, with a network in place of the range law.

That network is the same for every node. It says how much nearer or farther the vessel seems than
the guess has it, and how far to trust that.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus


class Correction(NamedTuple):
    shift: Tensor
    """(..., 2), in radii."""
    per_node: Tensor
    """(..., nodes, 2): each node's miss and weight."""
    summary: Tensor
    """The nodes' mean code, the shift, and how firm the fit is."""


def gauss_newton(verdict: Tensor, slope: Tensor, counted: Tensor) -> Correction:
    """The move that best mends the nodes' misses in log range.

    All are (..., nodes, columns). A verdict is a miss, a weight and then a code, `slope` is that of
    the node's log range against the position, and `counted` is 1 for a node that takes part.
    """
    miss, weight = 0.2 * verdict[..., :1], softplus(2 * verdict[..., 1:2]) * counted + 1e-6
    # A miss that all nodes share is only the vessel's loudness.
    slope = slope - (weight * slope).sum(-2, keepdim=True) / weight.sum(-2, keepdim=True)
    x, y = slope.chunk(2, dim=-1)
    sums = (weight * torch.cat([x * x, x * y, y * y, x * miss, y * miss], dim=-1)).sum(-2)
    xx, xy, yy, x_miss, y_miss = sums.chunk(5, dim=-1)
    xx, yy = xx + 1, yy + 1  # damping, so that a weak fit moves little
    shift = torch.cat([yy * x_miss - xy * y_miss, xx * y_miss - xy * x_miss], dim=-1)
    shift = shift / (xx * yy - xy * xy)
    code = (verdict[..., 2:] * counted).sum(-2) / counted.sum(-2).clamp(min=1)
    firmness = [xx.log() - 3, yy.log() - 3, xy / (xx * yy).sqrt()]
    summary = torch.cat([code, 10 * shift.clamp(-0.5, 0.5), *firmness], dim=-1)
    return Correction(shift, torch.cat([5 * miss * counted, weight], dim=-1), summary)

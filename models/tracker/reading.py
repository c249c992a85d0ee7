"""The tracker's features: levels, set against each other so that what is unknown cancels."""

from typing import NamedTuple

import torch
from torch import Tensor


class Reading(NamedTuple):
    """Shapes are (episodes, steps, nodes, columns)."""

    features: Tensor
    band_heard: Tensor
    """1 for each band that has a level."""
    node_heard: Tensor
    """1 if any has."""
    level_db: Tensor
    """The mean of the node's bands."""
    contrast_db: Tensor
    """Each band, over that band's `mean_db`."""
    loudness_db: Tensor
    """The mean of the node's contrasts."""
    mean_db: Tensor
    """Of each band over the nodes, whose axis has one row."""


def read(excess_db: Tensor, clearance_db: Tensor, tags: Tensor, energy_is_clean: bool) -> Reading:
    """From levels (..., nodes, bands) above the reference and above the noise, NaN where unknown.

    The first band is the energy. Unless it is clean, it counts only for a node with no octave.
    """
    has = ~excess_db.isnan()
    if not energy_is_clean:
        no_octave = has[..., 1:].float().sum(-1, keepdim=True) == 0
        has = torch.cat([has[..., :1] & no_octave, has[..., 1:]], dim=-1)
    has_floor, heard = has & ~clearance_db.isnan(), has.float()

    def mean(values: Tensor, dim: int) -> Tensor:
        return values.sum(dim, keepdim=True) / heard.sum(dim, keepdim=True).clamp(min=1)

    excess_db = torch.where(has, excess_db, 0.0).clamp(-80, 120)
    noise_share = torch.where(has_floor, clearance_db, 99.0).clamp(min=-2).mul(-0.23).exp()
    # Differences between nodes cancel the vessel's unknown loudness and spectrum.
    mean_db = mean(excess_db, -2)
    contrast_db = (excess_db - mean_db) * heard
    # Differences between one node's bands cancel its gain error and the vessel's aspect.
    loudness_db = mean(contrast_db, -1)
    colour_db = (contrast_db - loudness_db) * heard
    features = [contrast_db / 5, colour_db / 1.5, excess_db / 15, noise_share, heard]
    features += [has_floor.float().amax(-1, keepdim=True), tags.expand(*has.shape[:-1], -1)]
    node_heard, level_db = heard.amax(-1, keepdim=True), mean(excess_db, -1)
    return Reading(
        torch.cat(features, -1), heard, node_heard, level_db, contrast_db, loudness_db, mean_db
    )

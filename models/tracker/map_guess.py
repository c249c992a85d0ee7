"""First guesses for a surveyed site: where on its level map the recent levels fit best.

A vessel at rest is best placed by a long mean of its levels, and a fast one by a short mean. So
there is a guess for each of several memories, and the network learns which to believe.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hydrofix.core.arrays import Floats
from hydrofix.models.tracker.level_map import Atlas

KEPT = (0.5, 0.75, 0.88, 0.95)
"""The share of its past that each memory keeps at a step."""


class MapGuess(nn.Module):
    weights: Tensor
    """From the evidence to each place's log posterior, but for the vessel's loudness."""
    level_db: Tensor
    moments: Tensor

    def __init__(self, atlas: Atlas, places: Floats, level_db: Floats) -> None:
        """Places are in the network's radii, and levels (places, nodes) as it reads them."""
        super().__init__()
        self._steady_db, self._jitter_db = atlas.steady_db, atlas.jitter_db
        self._loudness_prior = atlas.loudness_prior
        silence = np.log1p(-atlas.heard)
        hearing = np.log(atlas.heard) - silence
        weights = np.c_[level_db, -(level_db**2) / 2, hearing, silence.sum(axis=1), atlas.log_prior]
        moments = np.c_[places, (places**2).sum(axis=1)]
        for name, values in {
            "weights": weights.T,
            "level_db": level_db.T,
            "moments": moments,
        }.items():
            self.register_buffer(name, torch.tensor(values).float().contiguous())
        self.state_size = len(KEPT) * (2 * level_db.shape[1] + 1)

    @torch.no_grad()
    def forward(
        self, level_db: Tensor, heard: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From (episodes, steps, nodes): guesses (..., memories, 2), their spreads, the state."""
        with torch.autocast(state.device.type, enabled=False):
            values = torch.cat([level_db * heard, heard, torch.ones_like(heard[..., :1])], dim=-1)
            sums = self._fading_sums(values, state)
            # An episode at a time keeps the tables of every place within the processor's cache.
            moments = torch.stack([self._moments(episode) for episode in sums.unbind()])
            guesses = moments[..., :2]
            spread = (moments[..., 2] - guesses.square().sum(-1)).clamp(min=1e-4).log() / 2
            return guesses, spread, sums[:, -1].flatten(1)

    def _moments(self, sums: Tensor) -> Tensor:
        """The posterior's mean place, and its mean squared distance from the centre."""
        count = sums[..., -1:]
        level_db, heard = (sums[..., :-1] / count).chunk(2, dim=-1)
        precision, trust = 1 / (self._steady_db**2 + self._jitter_db**2 / count), count.sqrt()
        evidence = [
            precision * level_db,
            precision * heard,
            trust * heard,
            trust,
            torch.ones_like(trust),
        ]
        fit = torch.cat(evidence, dim=-1) @ self.weights
        # The vessel's loudness is integrated out, which forgives what all nodes miss by.
        forgiven = (precision / (2 * (heard.sum(-1, keepdim=True) + self._loudness_prior))).sqrt()
        shared = forgiven * level_db.sum(-1, keepdim=True) - (forgiven * heard) @ self.level_db
        return torch.addcmul(fit, shared, shared).softmax(dim=-1) @ self.moments

    def _fading_sums(self, values: Tensor, state: Tensor) -> Tensor:
        """From (episodes, steps, columns) to (episodes, steps, memories, columns)."""
        kept = torch.tensor(KEPT, device=values.device)[:, None]
        sums, total = [], state.reshape(len(state), len(KEPT), -1)
        for step in values.unbind(1):
            sums.append(total := kept * total + step[:, None])
        return torch.stack(sums, dim=1)

"""First guesses for a surveyed site: where on its level map the recent levels fit best.

A vessel at rest is best placed by a long mean of its levels, and a fast one by a short mean. So
there is a guess for each of several memories, and the network learns which to believe.
"""

import torch
from torch import Tensor, nn

from hydrofix.core.arrays import Floats
from hydrofix.models.tracker.level_map import Atlas

KEPT = (0.5, 0.75, 0.88, 0.95)
"""The share of its past that each memory keeps at a step."""


class MapGuess(nn.Module):
    places: Tensor
    log_prior: Tensor
    level_db: Tensor
    heard: Tensor

    def __init__(self, atlas: Atlas, places: Floats, level_db: Floats) -> None:
        """Places are in the network's radii, and levels (places, nodes) as it reads them."""
        super().__init__()
        self._steady_db, self._jitter_db = atlas.steady_db, atlas.jitter_db
        self._loudness_prior = atlas.loudness_prior
        tables = {"log_prior": atlas.log_prior, "level_db": level_db.T, "heard": atlas.heard.T}
        for name, values in {"places": places, **tables}.items():
            self.register_buffer(name, torch.tensor(values).float().contiguous())
        self.state_size = len(KEPT) * (2 * len(self.heard) + 1)

    @torch.no_grad()
    def forward(
        self, level_db: Tensor, heard: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From (episodes, steps, nodes): guesses (..., memories, 2), their spreads, the state."""
        with torch.autocast(state.device.type, enabled=False):
            sums = self._fading_sums(
                torch.cat([level_db * heard, heard, heard[..., :1] * 0 + 1], -1), state
            )
            count = sums[..., -1:]
            level_db, heard = (sums[..., :-1] / count).chunk(2, dim=-1)
            precision = 1 / (self._steady_db**2 + self._jitter_db**2 / count)
            # The vessel's loudness is integrated out, which forgives what all nodes miss by.
            shared_db = level_db.sum(-1, keepdim=True) - heard @ self.level_db
            forgiven = precision / (2 * (heard.sum(-1, keepdim=True) + self._loudness_prior))
            trust = count.sqrt()
            evidence = [precision * level_db, precision * heard, trust * heard, trust * (1 - heard)]
            table = [
                self.level_db,
                -(self.level_db**2) / 2,
                self.heard.log(),
                (1 - self.heard).log(),
            ]
            fit = torch.cat(evidence, -1) @ torch.cat(table) + self.log_prior
            chance = torch.addcmul(fit, shared_db, shared_db * forgiven).softmax(dim=-1)
            moments = chance @ torch.cat(
                [self.places, self.places.square().sum(-1, keepdim=True)], -1
            )
            guesses = moments[..., :2]
            spread = (moments[..., 2] - guesses.square().sum(-1)).clamp(min=1e-4).log() / 2
            return guesses, spread, sums[:, -1].flatten(1)

    def _fading_sums(self, values: Tensor, state: Tensor) -> Tensor:
        """From (episodes, steps, columns) to (episodes, steps, memories, columns)."""
        kept = torch.tensor(KEPT, device=values.device)[:, None]
        sums, total = [], state.reshape(len(state), len(KEPT), -1)
        for step in values.unbind(1):
            sums.append(total := kept * total + step[:, None])
        return torch.stack(sums, dim=1)

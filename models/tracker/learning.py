"""What the tracker learns from: episodes cut into windows, with its state carried between."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hydrofix.core.contract import Scene
from hydrofix.core.site import Site
from hydrofix.models.tracker.episodes import EpisodeMaker
from hydrofix.models.tracker.network import TrackerNetwork, scales, squared_distance
from hydrofix.models.tracker.seas import Seas

LANES = 48
WINDOW = 64
WINDOWS_PER_EPISODE = (1, 1, 1, 2, 2, 3, 4, 8)
TAIL_WEIGHT = 8
"""Degrees of freedom of the Student t likelihood, which keeps hopeless steps from ruling."""


def windows(site: Site, seas: Seas, seed: int, first_update: int) -> Iterator[list[Tensor]]:
    """Batches in which each lane plays one episode after another, a window at a time."""
    rng = np.random.default_rng([seed, 1, first_update])
    maker = EpisodeMaker(site, seas, rng)

    def lane() -> Iterator[tuple[np.typing.ArrayLike, ...]]:
        while True:
            count = int(rng.choice(WINDOWS_PER_EPISODE))
            parts = maker.episode(count * WINDOW)
            # A state left over from another vessel teaches recovery, and ages without limit.
            keep_state = rng.random() < 0.1
            for window in zip(*(np.split(part, count) for part in parts), strict=True):
                yield *window, keep_state
                keep_state = True

    for batch in zip(*(lane() for _ in range(LANES)), strict=True):
        yield [torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True)]


class Loss:
    def __init__(self, network: TrackerNetwork) -> None:
        self._network, self._state = network, network.blank_state(LANES)

    def __call__(
        self, levels_db: Tensor, elapsed_s: Tensor, position_m: Tensor, scene: Tensor, keep: Tensor
    ) -> Tensor:
        state = self._state.detach() * keep[:, None]
        belief, self._state = self._network(levels_db, elapsed_s, state)
        east_scale, north_scale, _ = scales(belief.spread)
        surprise = (east_scale * north_scale).log() + (TAIL_WEIGHT / 2 + 1) * torch.log1p(
            squared_distance(belief, self._network.to_radii(position_m)) / TAIL_WEIGHT
        )
        weight = (scene == Scene.INSIDE) + 0.1 * (scene == Scene.OUTSIDE)
        confusion = torch.nn.functional.cross_entropy(
            belief.scene_logits.flatten(0, 1), scene.flatten()
        )
        return (weight * surprise).mean() + 2 * confusion

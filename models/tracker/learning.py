"""How the tracker learns: episodes cut into windows, with its state carried between."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from hydrofix.core.contract import Scene
from hydrofix.models.fitting import half_precision
from hydrofix.models.tracker.ellipse import surprise
from hydrofix.models.tracker.episode_maker import EpisodeMaker
from hydrofix.models.tracker.network import Belief, TrackerNetwork

WINDOW = 64
WINDOWS_PER_EPISODE = (1, 1, 1, 2, 2, 3, 4, 8)
NEAR_ENOUGH = 0.03
"""In radii. The guesses on the way gain little by being closer."""


def lanes_for(nodes: int) -> int:
    """The episodes in a batch. Every node teaches the same weights, so many need few episodes."""
    return min(max(320 // nodes, 8), 40)


def windows(maker: EpisodeMaker, seed: int, first_update: int) -> Iterator[list[Tensor]]:
    """Batches in which each lane plays one episode after another, a window at a time."""
    rng = maker.rng = np.random.default_rng([seed, 1, first_update])

    def lane() -> Iterator[tuple[np.typing.ArrayLike, ...]]:
        while True:
            count = int(rng.choice(WINDOWS_PER_EPISODE))
            parts = maker.episode(count * WINDOW)
            # A state left over from another vessel teaches recovery, and ages without limit.
            keep_state = rng.random() < 0.1
            for start in range(0, count * WINDOW, WINDOW):
                yield *(part[start : start + WINDOW] for part in parts), keep_state
                keep_state = True

    for batch in zip(*(lane() for _ in range(lanes_for(maker.nodes))), strict=True):
        yield [torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True)]


class WindowLoss:
    """The loss of each batch from `windows`, which runs on from the state that the last left."""

    def __init__(self, network: TrackerNetwork) -> None:
        self._network = network
        self._state: Tensor | None = None

    def __call__(self, *batch: Tensor) -> Tensor:
        *inputs, position_m, bias_db, scene, keep = batch
        state = self._network.blank_state(len(keep)) if self._state is None else self._state
        with half_precision(state.device):
            belief, self._state = self._network(*inputs, state.detach() * keep[:, None])
        return loss_of(self._network, belief, position_m, bias_db, scene)


def loss_of(
    network: TrackerNetwork, belief: Belief, position_m: Tensor, bias_db: Tensor, scene: Tensor
) -> Tensor:
    position = network.to_radii(position_m)
    placing = surprise(position - belief.position, belief.spread)
    for guess in belief.guesses:
        miss = (position - guess).square().sum(-1) + NEAR_ENOUGH**2
        placing = placing + miss.log() / (2 * len(belief.guesses))
    up_m = position_m[..., 2]
    placing = placing + (belief.up_m - up_m).abs() / up_m.abs().amax().clamp(min=1)
    # A doubtful scene may yet be taken for an ordinary one, and its ellipse must then hold.
    weight = (
        (scene == Scene.INSIDE) + 0.25 * (scene == Scene.OUTSIDE) + 0.75 * (scene > Scene.OUTSIDE)
    )
    confusion = cross_entropy(belief.scene_logits.flatten(0, 1), scene.flatten())
    return (weight * placing).mean() + 3 * confusion + 0.3 * smooth_l1_loss(belief.bias_db, bias_db)

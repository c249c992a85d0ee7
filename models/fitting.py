"""Fitting the network to endless episodes, in windows, with the LSTM's state carried between."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from hydrofix.core.contract import Scene
from hydrofix.models.episodes import EpisodeMaker
from hydrofix.models.network import Belief, TrackerNetwork, scales, squared_distance

LANES = 48
WINDOW = 64
WINDOWS_PER_EPISODE = (1, 1, 1, 2, 2, 3, 4, 8)
LEARNING_RATE = 3e-3
TAIL_WEIGHT = 8
"""Degrees of freedom of the Student t likelihood, which keeps hopeless steps from ruling."""
CHECKPOINT_EVERY_S = 30


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    recipe: str
    """Only a run with the same recipe resumes."""


class Windows(IterableDataset[list[Tensor]]):
    """Batches in which each lane plays one episode after another, a window at a time."""

    def __init__(self, maker: EpisodeMaker, rng: np.random.Generator) -> None:
        self._maker, self._rng = maker, rng

    def __iter__(self) -> Iterator[list[Tensor]]:
        for windows in zip(*(self._lane() for _ in range(LANES)), strict=True):
            yield [torch.from_numpy(np.stack(part)) for part in zip(*windows, strict=True)]

    def _lane(self) -> Iterator[tuple[np.typing.ArrayLike, ...]]:
        while True:
            windows = int(self._rng.choice(WINDOWS_PER_EPISODE))
            parts = self._maker.episode(windows * WINDOW)
            # A state left over from another vessel teaches recovery, and ages without limit.
            keep_state = self._rng.random() < 0.1
            for window in zip(*(np.split(part, windows) for part in parts), strict=True):
                yield *window, keep_state
                keep_state = True


def fit(
    network: TrackerNetwork,
    windows_from: Callable[[int], Windows],
    updates: int,
    checkpoint: Checkpoint,
    report: Callable[[int], None],
) -> None:
    """`windows_from` makes the data for a run that starts, or resumes, at a given update."""
    optimisers = _optimisers(network)
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    first = 0
    if checkpoint.path.exists():
        saved = torch.load(checkpoint.path, weights_only=True)
        if saved["recipe"] == checkpoint.recipe:
            first = saved["update"]
            for part, values in zip(parts, saved["parts"], strict=True):
                part.load_state_dict(values)

    state = network.blank_state(LANES)
    saved_s = time.monotonic()
    # One process simulates while this one learns.
    batches = DataLoader(windows_from(first), batch_size=None, num_workers=1)
    for update, batch in zip(range(first + 1, updates + 1), batches, strict=False):
        levels_db, elapsed_s, position_m, scene, keep_state = batch
        belief, state = network(levels_db, elapsed_s, state.detach() * keep_state[:, None])
        network.zero_grad()
        _loss(belief, network.to_radii(position_m), scene).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        pace = min(update / 50, 1, (updates + 1 - update) / (0.8 * updates))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * pace
            optimiser.step()

        if time.monotonic() - saved_s > CHECKPOINT_EVERY_S or update == updates:
            saved_s = time.monotonic()
            values = [part.state_dict() for part in parts]
            draft = checkpoint.path.with_suffix(".part")
            torch.save({"recipe": checkpoint.recipe, "update": update, "parts": values}, draft)
            draft.replace(checkpoint.path)
        report(update)


def _optimisers(network: TrackerNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the large matrices, which it fits in fewer updates than Adam; Adam for the rest."""
    large = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= 64]
    rest = [p for p in network.parameters() if all(p is not matrix for matrix in large)]
    return [
        torch.optim.Muon(large, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, weight_decay=0),
    ]


def _loss(belief: Belief, position: Tensor, scene: Tensor) -> Tensor:
    east_scale, north_scale, _ = scales(belief.spread)
    surprise = (east_scale * north_scale).log() + (TAIL_WEIGHT / 2 + 1) * torch.log1p(
        squared_distance(belief, position) / TAIL_WEIGHT
    )
    weight = (scene == Scene.INSIDE) + 0.1 * (scene == Scene.OUTSIDE)
    confusion = torch.nn.functional.cross_entropy(
        belief.scene_logits.flatten(0, 1), scene.flatten()
    )
    return (weight * surprise).mean() + 2 * confusion

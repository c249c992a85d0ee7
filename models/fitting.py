"""The training loop of every network: endless simulated batches, with checkpoints."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

Batches = Callable[[int], Iterator[list[Tensor]]]
"""Makes the data for a run that starts, or resumes, at a given update. It must be picklable."""
Report = Callable[[str, int, int], None]
"""Takes a stage's name, and how much of how much is done."""

LEARNING_RATE = 3e-3
CHECKPOINT_EVERY_S = 30


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    recipe: str
    """Only a run with the same recipe resumes."""


class _Stream(IterableDataset[list[Tensor]]):
    def __init__(self, batches: Batches, first: int) -> None:
        self._batches, self._first = batches, first

    def __iter__(self) -> Iterator[list[Tensor]]:
        return self._batches(self._first)


def prepare(seed: int) -> None:
    """Call before making the network."""
    torch.set_num_threads(1)  # these layers are too small to share, and simulating takes a core
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)


def fit(
    network: torch.nn.Module,
    batches: Batches,
    loss_of: Callable[..., Tensor],
    updates: int,
    checkpoint: Checkpoint,
    report: Report,
) -> None:
    optimisers = _optimisers(network)
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    first = 0
    if checkpoint.path.exists():
        saved = torch.load(checkpoint.path, weights_only=True)
        if saved["recipe"] == checkpoint.recipe:
            first = saved["update"]
            for part, values in zip(parts, saved["parts"], strict=True):
                part.load_state_dict(values)

    saved_s = time.monotonic()
    # One process simulates while this one learns.
    loader = DataLoader(_Stream(batches, first), batch_size=None, num_workers=1)
    for update, batch in zip(range(first + 1, updates + 1), loader, strict=False):
        network.zero_grad()
        loss_of(*batch).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        pace = min(update / 50, 1, (updates + 1 - update) / (0.8 * updates))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * pace
            optimiser.step()

        if time.monotonic() - saved_s > CHECKPOINT_EVERY_S or update == updates:
            saved_s = time.monotonic()
            values = [part.state_dict() for part in parts]
            draft = checkpoint.path.with_suffix(".part")
            with draft.open("wb") as file:
                torch.save({"recipe": checkpoint.recipe, "update": update, "parts": values}, file)
            draft.replace(checkpoint.path)
        report("Training", update, updates)


def _optimisers(network: torch.nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the large matrices, which it fits in fewer updates than Adam; Adam for the rest."""
    large = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= 64]
    rest = [p for p in network.parameters() if all(p is not matrix for matrix in large)]
    adam = torch.optim.AdamW(rest, weight_decay=0)
    if not large:
        return [adam]
    return [torch.optim.Muon(large, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"), adam]

"""The training loop of every network: endless simulated batches, with checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from hydrofix.core.files import replacing
from hydrofix.models.muon import Muon

Batches = Callable[[int], Iterator[list[Tensor]]]
"""Makes the data for a run that starts, or resumes, at a given update."""
Report = Callable[[str, int, int], None]
"""Takes a stage's name, and how much of how much is done."""

LEARNING_RATE = 3e-3
CHECKPOINT_EVERY_S = 30
CHECK_EVERY = 100
PATIENCE = 300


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


@dataclass
class Schedule:
    """The learning rate holds, and then falls in a straight line to nothing at the last update."""

    last: int
    fall: float
    """Over how many updates it would fall from its full height."""
    best_loss: float = math.inf
    best_update: int = 0
    cut_short: bool = False

    def pace(self, update: int) -> float:
        return min(update / 50, 1, (self.last + 1 - update) / self.fall)

    def note(self, update: int, loss: float) -> None:
        """When the loss on unseen data has stalled, bring the end forward."""
        if self.cut_short:
            return
        if loss < self.best_loss:
            self.best_loss, self.best_update = loss, update
        elif update - self.best_update >= max(PATIENCE, self.last // 3):
            left = min(update // 2, self.last - update)
            self.fall, self.last = (left + 1) / self.pace(update), update + left
            self.cut_short = True


def fit(
    network: torch.nn.Module,
    batches: Batches,
    loss_of: Callable[..., Tensor],
    updates: int,
    checkpoint: Checkpoint,
    report: Report,
    unseen_loss: Callable[[], float] | None = None,
    learning_rate: float = LEARNING_RATE,
) -> int:
    """Returns the updates that it took, which are fewer if `unseen_loss` stops falling."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    optimisers = _optimisers(network.to(device))
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    update, schedule = 0, Schedule(updates, 0.8 * updates)
    if checkpoint.path.exists():
        saved = torch.load(checkpoint.path, map_location=device, weights_only=True)
        if saved["recipe"] == checkpoint.recipe and "schedule" in saved:
            update, schedule = saved["update"], Schedule(**saved["schedule"])
            for part, values in zip(parts, saved["parts"], strict=True):
                part.load_state_dict(values)

    saved_s = time.monotonic()
    # One process simulates while this one learns. Forked, it shares torch and the tabulated seas.
    stream = _Stream(batches, update)
    loader = iter(DataLoader(stream, None, num_workers=1, multiprocessing_context="fork"))
    while update < schedule.last:
        update += 1
        network.zero_grad()
        loss_of(*(part.to(device) for part in next(loader))).backward()  # type: ignore[no-untyped-call]
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate * schedule.pace(update)
                optimiser.step()
        if unseen_loss and update % CHECK_EVERY == 0:
            schedule.note(update, unseen_loss())

        if time.monotonic() - saved_s > CHECKPOINT_EVERY_S or update == schedule.last:
            saved_s = time.monotonic()
            saved = {"recipe": checkpoint.recipe, "update": update, "schedule": asdict(schedule)}
            with replacing(checkpoint.path) as draft, draft.open("wb") as file:
                torch.save(saved | {"parts": [part.state_dict() for part in parts]}, file)
        report("Training", update, schedule.last)
    network.cpu()
    return update


def half_precision(device: torch.device) -> torch.autocast:
    """It halves the time of a pass where the hardware has bfloat16, and is off elsewhere."""
    has = torch.cpu.get_capabilities()
    native = (
        torch.cuda.is_bf16_supported(False) if device.type == "cuda" else has.get("avx512_bf16")
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=bool(native))


def _optimisers(network: torch.nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the large matrices, which it fits in fewer updates than Adam; Adam for the rest."""
    large = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= 32]
    rest = [p for p in network.parameters() if all(p is not matrix for matrix in large)]
    adam = torch.optim.AdamW(rest, weight_decay=0)
    if not large:
        return [adam]
    return [Muon(large, weight_decay=0.02), adam]

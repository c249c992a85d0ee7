"""The tracking paper's network and training, as its authors' code has them.

An LSTM reads ten points, and a dense layer gives all ten positions at once, in raw metres. So nine
of them use later measurements, which no live tracker has.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from hydrofix.core.arrays import Floats

WINDOW = 10
CHECKS = 40


class Budget(NamedTuple):
    """The paper's is 46,000 steps on batches of 8,192, which takes hours a run."""

    steps: int = 11_500
    batch: int = 128

    @property
    def learning_rate(self) -> float:
        """Adam moves a weight by about this much a step, which is what limits outputs in metres."""
        return 1e-3 * 46_000 / self.steps


class PaperNetwork(nn.Module):
    def __init__(self, features: Floats, units: int) -> None:
        super().__init__()
        self._mean, self._std = float(features.mean()), float(features.std())
        self.memory = nn.LSTM(features.shape[-1], units, batch_first=True)
        self.head = nn.Sequential(nn.Linear(units, units), nn.Tanh(), nn.Linear(units, 3 * WINDOW))
        for layer in self.head[::2]:
            nn.init.normal_(layer.weight, std=0.05)
            nn.init.zeros_(layer.bias)

    def forward(self, windows: Tensor) -> Tensor:
        """From (windows, 10, features), x, y and z: (windows, 10, 3)."""
        remembered, _ = self.memory((windows - self._mean) / self._std)
        return self.head(remembered[:, -1]).unflatten(-1, (WINDOW, 3))

    @torch.no_grad()
    def estimate_m(self, features: Floats) -> Floats:
        """For every window of tracks (tracks, points, features): (tracks, windows, 10, 3)."""
        return np.array([self(torch.tensor(track).float()).numpy() for track in windows(features)])


class Trained(NamedTuple):
    network: PaperNetwork
    training_mse_m2: list[float]
    validation_mse_m2: list[float]
    validation_mae_m: float
    """The paper's figure: at the end, over all thirty outputs."""


def windows(tracks: Floats) -> Floats:
    """From (..., points, columns) to (..., windows, 10, columns)."""
    return sliding_window_view(tracks, WINDOW, axis=-2).swapaxes(-1, -2)


def train(features: Floats, position_m: Floats, units: int, budget: Budget) -> Trained:
    """Features are (tracks, repeats, points, columns), and positions (tracks, points, 2).

    The last tenth of the tracks is for validation.
    """
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), PaperNetwork(features, units)
    optimiser = torch.optim.Adam(network.parameters(), budget.learning_rate, fused=True)
    inputs = windows(features.astype(np.float32))
    wanted_m = windows(np.pad(position_m, [(0, 0), (0, 0), (0, 1)]).astype(np.float32))
    cut = len(features) * 9 // 10

    def draw(first: int, end: int, count: int) -> tuple[Tensor, Tensor]:
        track, repeat, start = rng.integers((first, 0, 0), (end, *inputs.shape[1:3]), (count, 3)).T
        return torch.tensor(inputs[track, repeat, start]), torch.tensor(wanted_m[track, start])

    samples, history = (draw(0, cut, 2000), draw(cut, len(features), 2000)), []
    for step in range(1, budget.steps + 1):
        batch, true_m = draw(0, cut, budget.batch)
        optimiser.zero_grad()
        (network(batch) - true_m).square().mean().backward()
        optimiser.step()
        if step % max(budget.steps // CHECKS, 1) == 0 or step == budget.steps:
            with torch.no_grad():
                misses_m = [network(batch) - true_m for batch, true_m in samples]
            history.append([float(miss_m.square().mean()) for miss_m in misses_m])
    return Trained(network, *np.transpose(history).tolist(), float(misses_m[1].abs().mean()))

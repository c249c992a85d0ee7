"""Our tracker for the paper's benchmark: a causal LSTM, trained on endless spirals.

Run as a program, it writes the sites in `theta-*/`. They are ordinary sites, whose models follow
the contract of docs/models.md. The benchmark always has its vessel, so they never say otherwise.
"""

import argparse
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import torch
from torch import Tensor, nn

import hydrofix
from dataset import SENSORS_M, Bank, draw_spirals, with_noise
from hydrofix.cli.output import progress_bars
from hydrofix.core.contract import INPUTS, OUTPUTS
from hydrofix.models.fitting import Checkpoint, fit, prepare
from hydrofix.models.onnx_file import write_onnx
from hydrofix.models.tracker import ellipse
from hydrofix.models.tracker.contracts import simulated_contract

THETAS = (0.0, 0.2, 0.4, 1.0)
SNR_DB = 10
BATCH = 32
UNITS = 128
RIPPLES = (1.0, 2.0, 4.0, 8.0)
SCALE_M = 1000

SITE = """\
# The tracking paper's benchmark at θ = {theta}, for level tables from its authors' generator.
# Their levels are relative to the source. ../lstm.py writes this file and its model.
version = 1
name = "theta-{theta}"

[tracker]
model = "tracker.onnx"

[sea]
depth_m = 50
theta = {theta}

[target]
route = "spiral"
"""
NODE = '\n[[node]]\nid = "h{}"\nposition_m = [{:.3f}, {:.3f}, -49]\n'


def site_folder(theta: float) -> Path:
    return Path(__file__).parent / f"theta-{theta}"


class SpiralTracker(nn.Module):
    def __init__(self, mean_db: float, std_db: float) -> None:
        super().__init__()
        self._mean_db, self._std_db = mean_db, std_db
        inputs = len(SENSORS_M) * (1 + 2 * len(RIPPLES))
        self.read = nn.Sequential(
            nn.Linear(inputs, 2 * UNITS), nn.SiLU(), nn.Linear(2 * UNITS, UNITS), nn.SiLU()
        )
        self.memory = nn.LSTM(UNITS, UNITS, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * UNITS, UNITS), nn.SiLU(), nn.Linear(UNITS, 2))
        self.doubt = nn.Sequential(nn.Linear(2 * UNITS, 32), nn.SiLU(), nn.Linear(32, 3))

    def follow(self, level_db: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From levels (spirals, points, sensors): positions, their spreads and the next state."""
        level = (level_db - self._mean_db) / self._std_db
        # Level is not monotonic in range, and sinusoids of it let small differences count.
        ripple = (level[..., None] * torch.tensor(RIPPLES, device=level.device)).flatten(-2)
        features = torch.cat([2 * level, ripple.sin(), ripple.cos()], dim=-1)
        now = self.read(features)
        remembered, after = self.memory(now, (state[:1], state[1:]))
        both = torch.cat([now, remembered], dim=-1)
        return self.head(both), self.doubt(both.detach()), torch.cat(after)

    def loss(self, level_db: Tensor, position_m: Tensor) -> Tensor:
        position, spread, _ = self.follow(level_db, level_db.new_zeros(2, len(level_db), UNITS))
        miss = position - position_m / SCALE_M
        return miss.abs().mean() + 1e-3 * ellipse.surprise(miss.detach(), spread, 30).mean()

    def forward(self, levels_db: Tensor, elapsed_s: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """One step of the contract."""
        position, spread, state = self.follow(levels_db[None, None, :, 0], state)
        covariance_m2 = ellipse.covariance(spread[0, 0]) * SCALE_M**2
        depth = torch.zeros(1)
        return torch.cat([position[0, 0] * SCALE_M, depth]), covariance_m2, torch.eye(3)[1], state


def batches(bank: Bank, first_update: int) -> Iterator[list[Tensor]]:
    rng = np.random.default_rng([1, first_update])
    while True:
        spirals = draw_spirals(rng, BATCH)
        level_db = with_noise(rng, bank.tone(rng, spirals.range_m), SNR_DB).level_db
        yield [torch.tensor(level_db).float(), torch.tensor(spirals.position_m).float()]


def train(theta: float, updates: int) -> None:
    folder = site_folder(theta)
    folder.mkdir(exist_ok=True)
    nodes = (NODE.format(number, *place_m) for number, place_m in enumerate(SENSORS_M, start=1))
    (folder / "site.toml").write_text(SITE.format(theta=theta) + "".join(nodes), encoding="utf-8")
    prepare(0)
    bank = Bank(np.random.default_rng(0), theta)
    level_db, _ = next(batches(bank, 0))
    network = SpiralTracker(float(level_db.mean()), float(level_db.std()))
    checkpoint = Checkpoint(folder / "tracker.checkpoint", f"{theta} {updates}")
    with progress_bars() as report:
        fit(network, partial(batches, bank), network.loss, updates, checkpoint, report, None, 5e-3)
    fields = {"quietest_db": None, "widest_ellipse_m": 10_000, "conditions": {}, "min_nodes": 10}
    contract = simulated_contract(hydrofix.load_site(folder)).model_copy(
        update=fields | {"training": {"updates": updates, "theta": theta, "snr_db": SNR_DB}}
    )
    example = torch.zeros(len(SENSORS_M), 7), torch.ones(1), torch.zeros(2, 1, UNITS)
    (folder / "tracker.onnx").unlink(missing_ok=True)
    write_onnx(
        network, dict(zip(INPUTS, example, strict=True)), OUTPUTS, contract, folder / "tracker.onnx"
    )
    checkpoint.path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("thetas", nargs="*", type=float, default=THETAS)
    parser.add_argument("--updates", type=int, default=4000)
    options = parser.parse_args()
    for theta in options.thetas:
        train(theta, options.updates)

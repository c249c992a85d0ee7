"""Training a U-Net to draw a Gaussian pulse on each wall."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import BoundaryContract
from hydrofix.fusion_center.boundaries.cotans import COLUMNS, pulses
from hydrofix.models.boundaries.network import UNetwork, WholeCircle
from hydrofix.models.boundaries.scenes import Example, draw_example
from hydrofix.models.fitting import Checkpoint, Report, fit, prepare
from hydrofix.models.onnx_file import write_onnx

Draw = Callable[[np.random.Generator], Example]

SCENES_PER_BATCH = 6
CROP_COLUMNS = 64


def train(path: Path, updates: int, seed: int, report: Report, draw: Draw = draw_example) -> None:
    """An interrupted run resumes when it is started again with the same arguments."""
    prepare(seed)
    example = torch.from_numpy(draw(np.random.default_rng(0)).images[None])
    network = UNetwork(channels=example.shape[1])
    network.to(memory_format=torch.channels_last)

    def loss_of(images: Tensor, wanted: Tensor) -> Tensor:
        logits = network(images.contiguous(memory_format=torch.channels_last))
        return 100 * torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted)

    recipe = {"updates": updates, "seed": seed, "hydrofix": version("hydrofix")}
    checkpoint = Checkpoint(path.with_suffix(".checkpoint"), f"boundaries {recipe}")
    fit(network, partial(_batches, draw, seed), loss_of, updates, checkpoint, report)
    contract = BoundaryContract(training=recipe)
    write_onnx(WholeCircle(network), {"images": example}, ["estimate"], contract, path)
    checkpoint.path.unlink()


def _batches(draw: Draw, seed: int, first_update: int) -> Iterator[list[Tensor]]:
    rng = np.random.default_rng([seed, first_update])
    while True:
        crops = np.array([crop for _ in range(SCENES_PER_BATCH) for crop in _crops(draw(rng), rng)])
        yield [torch.from_numpy(crops[:, :-1]), torch.from_numpy(crops[:, -1])]


def _crops(example: Example, rng: np.random.Generator) -> Iterator[Floats]:
    """Most of an image is empty, so learn from a wall, the likeliest ghost and any other place."""
    wanted = pulses(example.pixels)
    layers = np.concatenate([example.images, wanted[None]])
    ghost = (example.images[-1] * (wanted.max(axis=0) == 0)).argmax() % COLUMNS
    anywhere = rng.integers(COLUMNS)
    wall = rng.choice(example.pixels[:, 1]) if len(example.pixels) else rng.integers(COLUMNS)
    for middle in (wall, ghost, anywhere):
        offsets = np.arange(CROP_COLUMNS) - CROP_COLUMNS // 2 + rng.integers(-10, 11)
        yield layers.take(int(middle) + offsets, axis=-1, mode="wrap")

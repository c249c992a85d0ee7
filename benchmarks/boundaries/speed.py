"""A ping's buffers to its walls, on one core, beside one forward pass of a classic U-Net."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import soundfile
import torch
from torch import Tensor, nn

import hydrofix
import scene
from hydrofix.core.contract import BoundaryContract
from hydrofix.fusion_center.boundaries.unet import UNet
from hydrofix.models.onnx_file import write_onnx

WIDTHS = (64, 128, 256, 512, 1024)


class ClassicUNet(nn.Module):
    """Ronneberger and colleagues' widths and depth, with padded convolutions."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_pair, (2, *WIDTHS), WIDTHS))
        self.lift = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in WIDTHS[-2::-1])
        self.up = nn.ModuleList(_pair(2 * width, width) for width in WIDTHS[-2::-1])
        self.head = nn.Conv2d(WIDTHS[0], 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        skips = [self.down[0](images)]
        for down in self.down[1:]:
            skips.append(down(nn.functional.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for lift, up in zip(self.lift, self.up, strict=True):
            skip = skips.pop()
            lifted = nn.functional.interpolate(lift(features), tuple(map(int, skip.shape[2:])))
            features = up(torch.cat([skip, lifted], dim=1))
        return self.head(features)[:, 0]


def _pair(inputs: int, outputs: int) -> nn.Module:
    convolutions = (nn.Conv2d(width, outputs, 3, padding=1) for width in (inputs, outputs))
    return nn.Sequential(*(layer for one in convolutions for layer in (one, nn.ReLU())))


def milliseconds(work: Callable[[], object]) -> float:
    began_s = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began_s)


def command(*arguments: object) -> None:
    program = [sys.executable, "-m", "hydrofix", *map(str, arguments)]
    subprocess.run(program, check=True, capture_output=True)


def main(folder: Path) -> None:
    images, contract = torch.rand(1, 2, 101, 360), BoundaryContract(peak_threshold=0)
    write_onnx(ClassicUNet(), {"images": images}, ["estimate"], contract, folder / "classic.onnx")
    classic, rng = UNet(folder / "classic.onnx"), np.random.default_rng(900)
    classic_ms, ours_ms = [], []
    for _ in range(10):
        classic_ms.append(milliseconds(partial(classic.estimate, images[0].numpy())))
        for snr_db in range(7, 22):
            drawn = scene.draw(rng, snr_db, walls=2)
            site = drawn.site(folder)
            work = partial(hydrofix.find_boundaries, site, drawn.samples, scene.RATE_HZ)
            ours_ms.append(milliseconds(work))
    print(f"A classic U-Net, one pass: {np.median(classic_ms):.0f} ms")
    print(
        f"find_boundaries, two walls: median {np.median(ours_ms):.1f} ms, "
        f"p95 {np.percentile(ours_ms, 95):.1f} ms, "
        f"{np.median(classic_ms) / np.median(ours_ms):.1f} × faster"
    )
    soundfile.write(folder / "ping.wav", drawn.samples, scene.RATE_HZ, "FLOAT")
    whole_ms = min(
        milliseconds(partial(command, "boundaries", folder, folder / "ping.wav")) for _ in "123"
    )
    print(f"hydrofix boundaries on that scene: {whole_ms:.0f} ms")

    command("init", folder / "tank", "--preset", "tank")
    for duration_s in (1, 60):
        audio = folder / f"audio-{duration_s}"
        command("sim", folder / "tank", "--render", audio, "--duration", duration_s, "--seed", 0)
        whole_ms = milliseconds(partial(command, "boundaries", folder / "tank", audio))
        print(f"hydrofix boundaries on {duration_s} s of the tank: {whole_ms:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

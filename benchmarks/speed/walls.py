"""A ping's buffers to its walls, on one core, beside one forward pass of a classic U-Net."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import Tensor, nn

import scene
from hydrofix import find_boundaries
from hydrofix.core.contract import BoundaryContract
from hydrofix.fusion_center.boundaries.unet import UNet
from hydrofix.models.onnx_file import write_onnx
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario
from spaces import site_of
from timing import command, race, row, seconds

WIDTHS = (64, 128, 256, 512, 1024)


class ClassicUNet(nn.Module):
    """Ronneberger and colleagues' widths and depth, with padded convolutions."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_pair, (2, *WIDTHS[:-1]), WIDTHS, strict=True))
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


def beside_a_classic_unet(folder: Path) -> None:
    images, contract = torch.rand(1, 2, 101, 360), BoundaryContract(peak_threshold=0)
    write_onnx(ClassicUNet(), {"images": images}, ["estimate"], contract, folder / "classic.onnx")
    classic, rng = UNet(folder / "classic.onnx"), np.random.default_rng(900)
    classic_s, ours_s = [], []
    for _ in range(10):
        classic_s.append(seconds(partial(classic.estimate, images[0].numpy())))
        for snr_db in range(7, 22):
            drawn = scene.draw(rng, snr_db, walls=2)
            site = drawn.site(folder)
            ours_s.append(seconds(partial(find_boundaries, site, drawn.samples, scene.RATE_HZ)))
    theirs_ms, ours_ms = 1000 * np.median(classic_s), 1000 * np.median(ours_s)
    row("A classic U-Net, one pass", f"{theirs_ms:.0f} ms")
    row("`find_boundaries`, two walls", f"{ours_ms:.1f} ms, {theirs_ms / ours_ms:.1f} × as fast")
    soundfile.write(folder / "ping.wav", drawn.samples, scene.RATE_HZ, "FLOAT")
    row("`boundaries`", min(command("boundaries", folder, folder / "ping.wav") for _ in range(3)))


def by_size(folder: Path, range_m: int, nodes: int) -> None:
    """Two walls near the limit of range, in deep water."""
    places_m = np.random.default_rng(0).uniform(-0.2, 0.2, (nodes + 1, 3)) * (range_m, range_m, 0)
    places_m[:, 2] = -5000
    ping = f"max_range_m = {range_m}\nlevel_db = {135 + 20 * np.log10(range_m)}"
    site = site_of(folder, places_m[0], places_m[1:], "", ping)
    walls = [{"theta_deg": theta_deg, "range_m": 0.8 * range_m} for theta_deg in (20, 130)]
    sea = {"depth_m": 10_000, "walls": walls}
    simulation = Simulation(site, Scenario(duration_s=0.2 + range_m / 500, sea=sea, vessel=[]), 0)
    simulation.ping(0.05)
    samples = np.vstack([block.samples for block in simulation.blocks(0)])
    soundfile.write(folder / "ping.wav", samples, 48_000, "FLOAT")
    search = partial(find_boundaries, site, samples, 48_000)
    taken_ms = 1000 * race({"": search}, rounds=3)[""]
    whole = command("boundaries", folder, folder / "ping.wav")
    row(f"{range_m} m", nodes, len(search()), f"{taken_ms:.0f} ms", whole)


def main(folder: Path) -> None:
    beside_a_classic_unet(folder)
    row("Range", "Nodes", "Walls found, of 2", "`find_boundaries`", "`boundaries`")
    for range_m, nodes in [(10, 10), (100, 10), (1000, 10), (10, 100)]:
        by_size(folder, range_m, nodes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

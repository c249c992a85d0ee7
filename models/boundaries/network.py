"""A U-Net small enough for a small board."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hydrofix.fusion_center.boundaries.cells import ROWS
from hydrofix.fusion_center.boundaries.cotans import COLUMNS

WIDTHS = (16, 32, 48)
WRAP = 20
"""Columns copied from each side of the image to the other, since azimuth wraps."""


class UNetwork(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        # Starting at half resolution saves most of the work. The head gives back four pixels each.
        self.down_fine = _convolutions(channels, fine, first_size=4, stride=2)
        self.down_middle = _convolutions(fine, middle)
        self.bottom = _convolutions(middle, coarse)
        self.up_middle = _convolutions(coarse + middle, fine, first_size=1)
        self.up_fine = _convolutions(2 * fine, fine)
        self.head = nn.Conv2d(fine, 4, 3, padding=1)
        nn.init.constant_(self.head.get_parameter("bias"), -6)

    def forward(self, images: Tensor) -> Tensor:
        """Logits (n, rows, columns) for images (n, channels, rows, columns), with columns in 8s."""
        fine = self.down_fine(functional.pad(2 * images, (0, 0, 0, -ROWS % 8)))
        middle = self.down_middle(functional.max_pool2d(fine, 2))
        coarse = self.bottom(functional.max_pool2d(middle, 2))
        middle = self.up_middle(_join(coarse, middle))
        fine = self.up_fine(_join(middle, fine))
        return functional.pixel_shuffle(self.head(fine), 2)[:, 0, :ROWS]


class WholeCircle(nn.Module):
    """The network on all 360 columns, with probabilities out."""

    def __init__(self, network: UNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        wrapped = torch.cat([images[..., -WRAP:], images, images[..., :WRAP]], dim=-1)
        logits: Tensor = self.network(wrapped)
        return logits[..., WRAP : WRAP + COLUMNS].sigmoid()


def _convolutions(inputs: int, outputs: int, first_size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, first_size, stride, (first_size - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _join(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2), fine], dim=1)

"""Images over every wall's range ρ and azimuth θ: the common tangents to spheroids (COTANS).

An echo with path d puts its wall on the curve
    ρ(n) = n·(e + r) / 2 + √(d² − |e − r|² + (n·(e − r))²) / 2,    n = (cos θ, sin θ),
and the curves of all receivers cross at the wall. From Arikan and colleagues, "Estimating the
number and locations of boundaries in reverberant environments with deep learning".
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.cells import ROWS, Cells
from hydrofix.fusion_center.boundaries.layout import Layout

COLUMNS = 360
SHAPE = ROWS, COLUMNS
COLUMN_RAD = 2 * np.pi / COLUMNS
_AZIMUTHS_RAD = np.arange(COLUMNS) * COLUMN_RAD
_NORMALS = np.c_[np.cos(_AZIMUTHS_RAD), np.sin(_AZIMUTHS_RAD), np.zeros(COLUMNS)]
PULSE_REACH = 5
"""A wall's pulse in the network's output is cut off this many pixels from its middle."""
PULSE_SIGMA = 2.0


class Peak(NamedTuple):
    row: float
    column: float
    height: float


class Grid(Cells):
    """The cells of upright walls, as an image whose columns run anticlockwise from east."""

    def __init__(self, layout: Layout, origin_m: Floats, reach_m: float) -> None:
        super().__init__(layout, origin_m, reach_m, _NORMALS, COLUMN_RAD)

    def pixel(self, image_m: Floats) -> tuple[float, float]:
        normal, range_m = self.layout.wall(image_m)
        column = np.arctan2(normal[1], normal[0]) / COLUMN_RAD % COLUMNS
        return float(range_m - normal @ self.origin_m) / self.row_m, float(column)

    def curves(self, paths_m: Floats) -> Floats:
        """The COTANS image of paths (arrivals, receivers): the share of receivers at each pixel."""
        excess_m2 = np.maximum(paths_m**2 - self.layout.direct_m**2, 0)[..., None]
        apart_m = self._emitters_m - self._receivers_m
        ranges_m = self._receivers_m + (apart_m + np.sqrt(excess_m2 + apart_m**2)) / 2
        # Each curve is shared between two rows, which keeps its place within a pixel.
        rows = (ranges_m / self.row_m + 1).astype(np.float32).clip(0, ROWS + 1)
        below = np.floor(rows)
        cells = (below.astype(np.intp) * COLUMNS + np.arange(COLUMNS)).ravel()
        upper, image = (rows - below).ravel(), np.zeros((ROWS + 3) * COLUMNS, np.float32)
        np.add.at(image, cells, 1 - upper)
        np.add.at(image, cells + COLUMNS, upper)
        return np.asarray(image.reshape(-1, COLUMNS)[1 : ROWS + 1] / paths_m.shape[-1])


def pulses(pixels: Floats) -> Floats:
    """What the network should give for walls at pixels (walls, 2): a Gaussian pulse on each."""
    image = np.zeros(SHAPE, np.float32)
    for row, column in pixels:
        down = np.arange(ROWS) - row
        across = (np.arange(COLUMNS) - column + COLUMNS / 2) % COLUMNS - COLUMNS / 2
        profiles = [
            np.exp(-((offsets / PULSE_SIGMA) ** 2) / 2) * (abs(offsets) <= PULSE_REACH)
            for offsets in (down, across)
        ]
        np.maximum(image, np.outer(*profiles), out=image)
    return image


def peaks(estimate: Floats) -> Iterator[Peak]:
    """Endlessly: find the maximum, take the centre of mass around it, and zero its vicinity."""
    left = estimate.copy()
    near, vicinity = (np.arange(-reach, reach + 1) for reach in (PULSE_REACH, 2 * PULSE_REACH))
    while True:
        row, column = divmod(int(left.argmax()), COLUMNS)
        rows = np.arange(max(row - PULSE_REACH, 0), min(row + PULSE_REACH + 1, ROWS))
        mass = left[rows[:, None], (column + near) % COLUMNS] + 1e-12
        mass /= mass.sum()
        yield Peak(
            float((rows @ mass).sum()),
            float((column + (mass @ near).sum()) % COLUMNS),
            float(left[row, column]),
        )
        left[max(row - vicinity[-1], 0) : row + vicinity[-1] + 1, (column + vicinity) % COLUMNS] = 0

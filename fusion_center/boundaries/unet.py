"""The U-Net's part: images of the evidence in, a pulse on each wall out."""

import itertools
from functools import lru_cache
from pathlib import Path

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import BoundaryContract
from hydrofix.core.site import Site
from hydrofix.fusion_center.boundaries.cells import ROWS
from hydrofix.fusion_center.boundaries.cotans import COLUMNS, Peak, peaks
from hydrofix.fusion_center.boundaries.listening import Heard
from hydrofix.fusion_center.boundaries.sage import sage
from hydrofix.fusion_center.boundaries.search import Search
from hydrofix.fusion_center.networks import PRETRAINED, Network

SHIPPED = PRETRAINED / "boundaries" / "unet.onnx"
SAGE_ARRIVALS = 4
SAGE_CYCLES = 2
MAX_PROPOSALS = 8
LEAST_SCALE = 15
"""Above what noise alone reaches in the likelihood image."""


class UNet:
    def __init__(self, path: Path, channels: int = 2) -> None:
        self._network = Network(path, BoundaryContract, "train-boundaries")
        self.contract = self._network.contract
        blank = np.zeros((1, channels, ROWS, COLUMNS), np.float32)
        shapes = {"estimate": [(1, ROWS, COLUMNS)]}
        self._network.check({"images": blank}, shapes, required={"images", "estimate"})

    def estimate(self, images: Floats) -> Floats:
        """From images (channels, rows, columns), the boundary estimate image (rows, columns)."""
        return np.asarray(self._network.run(["estimate"], {"images": images[None]})[0][0])

    def proposals(self, estimate: Floats) -> list[Peak]:
        """As many as the network believes in, the surest first."""
        sure = itertools.takewhile(
            lambda p: p.height > self.contract.peak_threshold, peaks(estimate)
        )
        return list(itertools.islice(sure, MAX_PROPOSALS))


def load_unet(site: Site) -> UNet:
    own = site.required_ping.model
    return UNet(site.folder / own) if own else _shipped()


@lru_cache(maxsize=1)
def _shipped() -> UNet:
    return UNet(SHIPPED)


def sage_paths_m(heard: Heard) -> Floats:
    """(arrivals, receivers)"""
    arrivals = sage(heard.echoes, heard.direct, SAGE_ARRIVALS, SAGE_CYCLES)
    return np.array([arrival.paths_m for arrival in arrivals])


def evidence(sage_m: Floats, search: Search) -> Floats:
    """The network's input: the COTANS image of SAGE's paths, and the likelihood image."""
    curves = search.grid.curves(sage_m)
    # Scaled to its peak, so that a ghost looks weak even where its wall is out of view.
    likelihood = search.likelihood_image
    return np.stack([curves, likelihood / likelihood.max(initial=LEAST_SCALE)])

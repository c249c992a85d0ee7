"""Finding the model that fits a site, and running it in onnxruntime."""

import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import INPUTS, MAX_NODES, MODEL_FILE, OUTPUTS, Contract, Scene
from hydrofix.core.errors import UserError
from hydrofix.core.frames import OCTAVES
from hydrofix.core.site import Site
from hydrofix.fusion_center.networks import PRETRAINED, Network


class NoModelError(UserError):
    """The site has no tracker of its own, and no shipped one fits."""


class Estimate(NamedTuple):
    position_m: Floats
    covariance_m2: Floats
    scene: Floats
    next_state: Floats
    bias_db: Floats | None = None


class Model:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._network = network = Network(path, Contract, "train")
        self.contract, self.digest = network.contract, network.digest
        nodes, state = len(self.contract.nodes_m), network.input_shapes.get("state", ())
        if not all(isinstance(size, int) for size in state):
            raise network.breach(f"its state has no fixed shape, but {state}")
        self.blank_state = np.zeros(state, np.float32)
        blank = {
            "levels_db": np.zeros((nodes, 1 + OCTAVES), np.float32),
            "elapsed_s": np.ones(1, np.float32),
            "state": self.blank_state,
            "noise_db": np.zeros((nodes, 1 + OCTAVES), np.float32),
            "covariance": np.zeros(nodes * (nodes + 1), np.float32),
        }
        self.inputs = set(network.input_shapes)
        self._outputs = [*OUTPUTS, *{"bias_db"} & network.outputs]
        network.check(
            blank,
            {
                "position_m": [(2,), (3,)],
                "covariance_m2": [(2, 2)],
                "scene": [(3,), (len(Scene),)],
                "next_state": [state],
                "bias_db": [(nodes,)],
            },
            required={INPUTS[0], INPUTS[2], *OUTPUTS},
        )

    def run(self, inputs: dict[str, Floats]) -> Estimate:
        """Inputs are float32, in the order of the model's nodes. Spare ones are passed over."""
        return Estimate(*self._network.run(self._outputs, inputs))


def load_model(site: Site) -> Model:
    """The model that the site names, or the one in its folder, or else a shipped one that fits."""
    mend = f"Train one for it with `hydrofix train {shlex.quote(str(site.folder))}"
    mend += "`." if site.placed else " INPUT --truth FILE`."
    path = own_model_path(site)
    if site.tracker.model or path.exists():
        model = Model(path)
        if misfit := model.contract.misfit(site):
            if model.contract.measured:
                mend = "Undo that change, or repeat `hydrofix train` on a survey."
            raise UserError(f"The model {path} does not fit this site: {misfit}. {mend}")
        return model
    if len(site.nodes) > MAX_NODES:
        raise NoModelError(
            f"A tracker takes up to {MAX_NODES} nodes, and this site has {len(site.nodes)}. "
            "Their features are stored, but to track a vessel, split the site."
        )
    misfits = []
    shipped = sorted(PRETRAINED.glob("*.onnx"), key=lambda file: file.stem != site.name)
    for model in map(Model, shipped):
        if not (misfit := model.contract.misfit(site)):
            return model
        misfits.append(f"the shipped {model.path.stem} model does not fit: {misfit}")
    raise NoModelError(f"This site has no model, and {'; '.join(misfits)}. {mend}")


def needs_tracker(site: Site) -> bool:
    """Otherwise the fusion center has work without one: pings, or storing a large site's frames."""
    return site.ping is None and len(site.nodes) <= MAX_NODES


def own_model_path(site: Site) -> Path:
    return site.folder / (site.tracker.model or MODEL_FILE)

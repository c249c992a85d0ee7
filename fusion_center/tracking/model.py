"""Finding the model that fits a site, and running it in onnxruntime."""

import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import INPUTS, MODEL_FILE, OUTPUTS, Contract
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.fusion_center.networks import PRETRAINED, open_network


class NoModelError(UserError):
    """The site has no tracker of its own, and no shipped one fits."""


class Estimate(NamedTuple):
    position_m: Floats
    covariance_m2: Floats
    scene: Floats
    state: Floats


class Model:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._session, self.contract = open_network(path, Contract, "train")
        self.blank_state = np.zeros(self._session.get_inputs()[-1].shape, np.float32)

    def run(self, levels_db: Floats, elapsed_s: float, state: Floats) -> Estimate:
        """Levels are float32, shaped (the model's nodes, 7)."""
        values = levels_db, np.array([elapsed_s], np.float32), state
        return Estimate(*self._session.run(OUTPUTS, dict(zip(INPUTS, values, strict=True))))


def load_model(site: Site) -> Model:
    """The model that the site names, or the one in its folder, or else a shipped one that fits."""
    mend = f"Train one for it with `hydrofix train {shlex.quote(str(site.folder))}`."
    path = own_model_path(site)
    if site.tracker.model or path.exists():
        model = Model(path)
        if misfit := model.contract.misfit(site):
            raise UserError(f"The model {path} does not fit this site: {misfit}. {mend}")
        return model
    misfits = []
    for model in map(Model, sorted(PRETRAINED.glob("*.onnx"))):
        if not (misfit := model.contract.misfit(site)):
            return model
        misfits.append(f"the shipped {model.path.stem} model does not fit: {misfit}")
    raise NoModelError(f"This site has no model, and {'; '.join(misfits)}. {mend}")


def own_model_path(site: Site) -> Path:
    return site.folder / (site.tracker.model or MODEL_FILE)

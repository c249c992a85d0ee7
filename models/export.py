"""One step of the network, in metres and probabilities, as an ONNX file with its contract."""

import io
import shutil
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from hydrofix.core.contract import INPUTS, METADATA_KEY, OUTPUTS, Contract
from hydrofix.core.frames import OCTAVES
from hydrofix.models.network import TrackerNetwork, scales


class OneStep(nn.Module):
    def __init__(self, network: TrackerNetwork, covariance_scale: float) -> None:
        super().__init__()
        self.network = network
        self.square_metres = covariance_scale * network.radius_m**2

    def forward(self, levels_db: Tensor, elapsed_s: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        belief, state = self.network(levels_db[None, None], elapsed_s[None], state)
        east, north, shear = scales(belief.spread[0, 0])
        both = east * north * shear
        covariance = torch.stack([east**2, both, both, north**2 * (1 + shear**2)]).reshape(2, 2)
        return (
            belief.position[0, 0] * self.network.radius_m + self.network.centre_m,
            covariance * self.square_metres,
            belief.scene_logits[0, 0].softmax(dim=-1),
            state,
        )


def export(
    network: TrackerNetwork, covariance_scale: float, contract: Contract, path: Path
) -> None:
    example = torch.zeros(len(network.nodes), 1 + OCTAVES), torch.ones(1), network.blank_state(1)
    buffer = io.BytesIO()
    # The newer exporter writes this machine's source paths into the file.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            OneStep(network, covariance_scale).eval(),
            example,
            buffer,  # type: ignore[arg-type]
            input_names=INPUTS,
            output_names=OUTPUTS,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {METADATA_KEY: contract.model_dump_json()})
    draft = path.with_suffix(".part")
    draft.write_bytes(model.SerializeToString())
    if path.exists():
        shutil.copy2(path, path.with_suffix(".previous.onnx"))
    draft.replace(path)

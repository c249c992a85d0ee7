"""One step of the network, in metres and probabilities, as an ONNX file with its contract."""

from pathlib import Path

import torch
from torch import Tensor, nn

from hydrofix.core.contract import INPUTS, OUTPUTS, Contract
from hydrofix.core.frames import OCTAVES
from hydrofix.models.onnx_file import write_onnx
from hydrofix.models.tracker.network import TrackerNetwork, scales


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
    step = OneStep(network, covariance_scale)
    write_onnx(step, dict(zip(INPUTS, example, strict=True)), OUTPUTS, contract, path)

"""One step of the network, in metres and probabilities, as an ONNX file with its contract."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from hydrofix.core.contract import INPUTS, OUTPUTS, Contract
from hydrofix.core.errors import UserError
from hydrofix.models.onnx_file import write_onnx
from hydrofix.models.tracker import ellipse
from hydrofix.models.tracker.network import TrackerNetwork


class OneStep(nn.Module):
    def __init__(self, network: TrackerNetwork, covariance_scale: float, depth: bool) -> None:
        super().__init__()
        self.network, self._depth = network, depth
        self._square_metres = covariance_scale * network.radius_m**2

    def forward(
        self,
        levels_db: Tensor,
        elapsed_s: Tensor,
        state: Tensor,
        noise_db: Tensor,
        covariance: Tensor,
    ) -> tuple[Tensor, ...]:
        inputs = (part[None, None] for part in (levels_db, noise_db, covariance))
        belief, state = self.network(*inputs, elapsed_s[None], state)
        position_m = belief.position[0, 0] * self.network.radius_m + self.network.centre_m
        # The ellipse still holds the place that the network alone believes in.
        leant_m = belief.leant[0] * self.network.radius_m
        return (
            torch.cat([position_m, belief.up_m[0]]) if self._depth else position_m,
            ellipse.covariance(belief.spread[0, 0]) * self._square_metres + leant_m.T * leant_m,
            belief.scene_logits[0, 0].softmax(dim=-1),
            state,
            belief.bias_db[0, 0],
        )


def export(
    network: TrackerNetwork, covariance_scale: float, depth: bool, contract: Contract, path: Path
) -> None:
    """With `depth`, the position has the network's third coordinate."""
    levels_db, covariance = torch.zeros_like(network.reference_db), torch.zeros(network.covariances)
    values = levels_db, torch.ones(1), network.blank_state(1), levels_db.clone(), covariance
    example = dict(zip([*INPUTS, "noise_db", "covariance"], values, strict=True))
    step = OneStep(network, covariance_scale, depth)
    write_onnx(step, example, [*OUTPUTS, "bias_db"], contract, path)


def load_weights(network: TrackerNetwork, path: Path) -> None:
    """From a file that `export` wrote for a network of the same shape."""
    stored = {
        one.name: onnx.numpy_helper.to_array(one) for one in onnx.load(path).graph.initializer
    }
    for name, weights in network.named_parameters(prefix="network"):
        if name not in stored or stored[name].shape != weights.shape:
            raise UserError(
                f"{path} is not a network that this hydrofix trained for these nodes, so it cannot "
                "be fine-tuned. First run `hydrofix train` with no measurements."
            )
        weights.data = torch.tensor(stored[name])

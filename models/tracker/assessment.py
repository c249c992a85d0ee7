"""Sizing a trained network's ellipse, and scoring it, on episodes that it never learnt from."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from hydrofix.core.contract import Contract, Scene
from hydrofix.core.geometry import ELLIPSE_95
from hydrofix.models.tracker.ellipse import squared_distance
from hydrofix.models.tracker.episodes import Episodes
from hydrofix.models.tracker.learning import loss_of
from hydrofix.models.tracker.network import TrackerNetwork

STRICTEST = 0.998


class Trial(NamedTuple):
    """A value for each step of each episode."""

    scene: Tensor
    position_m: Tensor
    present: Tensor
    """The probability of a vessel."""
    heard: Tensor
    tracking: Tensor
    error_m: Tensor
    squared_distance: Tensor
    loss: Tensor

    @property
    def covariance_scale(self) -> float:
        """The factor that puts 95% of the truths inside their 95% ellipses."""
        fair = self.squared_distance[self.tracking & (self.scene != Scene.EMPTY)]
        return float(fair.quantile(0.95)) / ELLIPSE_95 if len(fair) else 1.0

    def presence_threshold(self, default: float) -> float:
        """The strictest that loses one in thirty of the vessels heard, so that no ghost lingers."""
        sure = self.present[self.heard & (self.scene == Scene.INSIDE)]
        return round(min(float(sure.quantile(1 / 30)), STRICTEST), 4) if len(sure) else default

    @property
    def typical_error_m(self) -> float:
        """A geometric mean, which is steadier than the median of a few rows."""
        return float((self.error_m[self.scene == Scene.INSIDE] + 1e-3).log().mean().exp())

    def scores(self, covariance_scale: float) -> dict[str, float]:
        inside = self.scene == Scene.INSIDE
        within = self.squared_distance[inside & self.tracking] <= ELLIPSE_95 * covariance_scale
        scores = {
            "median_error_m": self.error_m[inside].median(),
            "inside_95_ellipse": within.float().mean(),
            "heard_with_vessel": self.heard[inside].float().mean(),
            "heard_without_vessel": self.heard[self.scene == Scene.EMPTY].float().mean(),
        }
        return {name: round(float(value), 4) for name, value in scores.items() if value.isfinite()}


@torch.no_grad()
def try_out(network: TrackerNetwork, contract: Contract, episodes: Iterable[Episodes]) -> Trial:
    trials = []
    for batch in episodes:
        *inputs, position_m, bias_db, scene = (
            torch.from_numpy(part).to(network.nodes.device) for part in batch
        )
        belief, _ = network(*inputs, network.blank_state(len(scene)))
        chance = belief.scene_logits.softmax(dim=-1)
        present, miss = 1 - chance[..., Scene.EMPTY], network.to_radii(position_m) - belief.position
        heard = present >= contract.presence_threshold
        inside = chance[..., Scene.INSIDE]
        least = torch.maximum(contract.inside_threshold * present, chance[..., Scene.OUTSIDE])
        widening = 1 + contract.doubt_widening * (present - inside)
        trial = Trial(
            scene,
            position_m[..., :2],
            present,
            heard,
            heard & (inside > least),
            miss.norm(dim=-1) * network.radius_m,
            squared_distance(miss, belief.spread) / widening,
            loss_of(network, belief, position_m, bias_db, scene).expand(scene.shape),
        )
        trials.append([part.flatten(0, 1).cpu() for part in trial])
    return Trial(*map(torch.cat, zip(*trials, strict=True)))

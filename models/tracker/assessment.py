"""Sizing a trained network's ellipse, and scoring it, on seas that it never learnt from."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from hydrofix.core.contract import Scene
from hydrofix.core.geometry import ELLIPSE_95
from hydrofix.models.tracker.episodes import Episodes
from hydrofix.models.tracker.network import TrackerNetwork, squared_distance

PRESENCE_THRESHOLD = 0.95


class Trial(NamedTuple):
    """A value for each step of each episode."""

    scene: Tensor
    heard: Tensor
    tracking: Tensor
    error_m: Tensor
    squared_distance: Tensor

    @property
    def covariance_scale(self) -> float:
        """The factor that puts 95% of the truths inside their 95% ellipses."""
        fair = self.squared_distance[self.tracking & (self.scene == Scene.INSIDE)]
        return float(fair.quantile(0.95)) / ELLIPSE_95 if len(fair) else 1.0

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
def try_out(network: TrackerNetwork, episodes: Iterable[Episodes]) -> Trial:
    trials = []
    for batch in episodes:
        levels_db, elapsed_s, position_m, scene = map(torch.from_numpy, batch)
        belief, _ = network(levels_db, elapsed_s, network.blank_state(len(scene)))
        chance, position = belief.scene_logits.softmax(dim=-1), network.to_radii(position_m)
        heard = 1 - chance[..., Scene.EMPTY] >= PRESENCE_THRESHOLD
        trials.append(
            Trial(
                scene,
                heard,
                heard & (chance[..., Scene.INSIDE] > chance[..., Scene.OUTSIDE]),
                (belief.position - position).norm(dim=-1) * network.radius_m,
                squared_distance(belief, position),
            )
        )
    return Trial(*map(torch.cat, zip(*trials, strict=True)))

"""The tracker: a first guess from the whole array, two corrections by range, and an LSTM.

`reading` turns levels into features, and `correction` does the geometry. Since that is worked out
and not learnt, a layout takes minutes. Model files hold the layers by name, for fine-tuning.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import Scene
from hydrofix.core.geometry import radius_m
from hydrofix.core.site import Site
from hydrofix.models.tracker.correction import gauss_newton
from hydrofix.models.tracker.level_map import Atlas
from hydrofix.models.tracker.map_guess import KEPT, MapGuess
from hydrofix.models.tracker.reading import Reading, read

WIDTH = 96
NODE_WIDTH = 48
NODE_MEMORY = 32
NODE_CODE = 8
TAG = 6
"""Learnt numbers by which a node's own quirks are known."""
CENTROIDS = 4
RIPPLES = 6
"""Sinusoids of log range, with which to draw the interference of echoes."""
NEAR = 0.04
"""In radii. Closer to a node than this, the range from it stops falling."""
TYPICAL_DB_PER_NEPER = 11
CELL_LIMIT = 30.0


@dataclass(frozen=True)
class Setting:
    """What a network is built around."""

    nodes_m: Floats
    """(nodes, 2)"""
    coverage_m: Floats
    reference_db: Floats
    """(nodes, 7): levels are read as so much above these."""
    usual_step_s: float
    atlas: Atlas | None = None
    """Of a surveyed site, at which a node that hears nothing is evidence too."""


class Belief(NamedTuple):
    """Places are in radii about the coverage's centre. Shapes open with (episodes, steps)."""

    position: Tensor
    """(..., 2)"""
    spread: Tensor
    """(..., 3): the two log scales and the shear of a lower-triangular factor."""
    scene_logits: Tensor
    up_m: Tensor
    bias_db: Tensor
    """(..., nodes)"""
    guesses: list[Tensor]
    """The positions on the way to the last."""
    leant: Tensor
    """(..., 2): how far the position was drawn towards a guess of the level map."""


class TrackerNetwork(nn.Module):
    nodes: Tensor
    centre_m: Tensor
    reference_db: Tensor

    def __init__(self, site: Site, setting: Setting) -> None:
        super().__init__()
        count, centre_m = len(setting.nodes_m), setting.coverage_m.mean(axis=0)
        self.setting, self.radius_m = setting, radius_m(setting.coverage_m)
        self._depths_m = site.target.depth_range_m or (0, 0)
        self._first_band = site.tracker.first_band
        self._energy_is_clean = site.band_hz[0] >= site.tracker.lowest_hz
        self.covariances = count * (count + 1) * (site.tracker.features == "covariance")
        for name, values in {
            "centre_m": centre_m,
            "nodes": (setting.nodes_m - centre_m) / self.radius_m,
            "reference_db": setting.reference_db,
        }.items():
            self.register_buffer(name, torch.tensor(np.array(values)).float())

        bands = setting.reference_db.shape[1] - self._first_band + 1
        reading = 5 * bands + 1 + TAG
        ranging = reading + 4 + 2 * RIPPLES + bands
        summary = NODE_CODE + 5
        self.tags = nn.Parameter(torch.zeros(count, TAG))
        self.read_node = _layers(reading + 2, NODE_MEMORY, NODE_CODE + CENTROIDS)
        array = count * (NODE_CODE + 1) + 2 * CENTROIDS + bands + 1 + self.covariances
        self.on_map = setting.atlas and self._map_guess(setting.atlas)
        self.read_array = _layers(array + 5 * len(KEPT) * bool(self.on_map), WIDTH, WIDTH)
        self.guess = nn.Linear(WIDTH, len(KEPT) if self.on_map else 2)
        self.range_roughly = _layers(ranging, NODE_WIDTH, NODE_WIDTH, 2 + NODE_CODE)
        self.range_again = _layers(ranging + 2 + summary, NODE_WIDTH, NODE_MEMORY)
        self.node_memory = _memory(NODE_MEMORY, NODE_MEMORY)
        self.range_finely = _layers(2 * NODE_MEMORY, NODE_MEMORY, 2 + NODE_CODE + 1)
        self.mix = nn.Linear(WIDTH + 2 * count + 2 * summary, WIDTH)
        self.memory = _memory(WIDTH + 6, WIDTH)
        self.head = _layers(2 * WIDTH, WIDTH, 2 + 3 + len(Scene) + 1)
        self.lean = (0, 0.0)
        """Which of the map's guesses to draw the position towards, and by what share."""
        self._state_sizes = [2 * count * NODE_MEMORY, 2 * WIDTH, 2, 1]
        self._state_sizes += [self.on_map.state_size] if self.on_map else []

    def remap(self, atlas: Atlas) -> None:
        """Take another map of the same area."""
        self.on_map = self._map_guess(atlas)

    def blank_state(self, episodes: int) -> Tensor:
        return self.nodes.new_zeros(episodes, sum(self._state_sizes))

    def to_radii(self, position_m: Tensor) -> Tensor:
        return (position_m[..., :2] - self.centre_m) / self.radius_m

    def forward(
        self,
        levels_db: Tensor,
        noise_db: Tensor,
        covariance: Tensor,
        elapsed_s: Tensor,
        state: Tensor,
    ) -> tuple[Belief, Tensor]:
        """The inputs are as in `Episodes`."""
        node_state, own_state, last, begun, *map_state = torch.split(state, self._state_sizes, -1)
        reading = self._read(levels_db, noise_db)
        array, centroid = self._overview(reading, covariance, elapsed_s)
        if self.on_map:
            heard, level_db = reading.node_heard[..., 0], reading.level_db[..., 0]
            places, spreads, map_state[0] = self.on_map(level_db, heard, map_state[0])
            apart = (10 * (places - places.mean(-2, keepdim=True))).clamp(-3, 3)
            array = torch.cat([array, 2 * places.flatten(-2), apart.flatten(-2), spreads + 2], -1)
            now = silu(self.read_array(array))
            guess = (self.guess(now).float().softmax(-1)[..., None] * places).sum(-2)
        else:
            now = silu(self.read_array(array))
            guess = centroid + 0.3 * self.guess(now).float()
        counted = torch.ones_like(reading.node_heard) if self.on_map else reading.node_heard

        # Two corrections by range. The second also hears what the first made of each node.
        ranging, slope = self._ranging(reading, guess.detach())
        rough = gauss_newton(self.range_roughly(ranging).float(), slope, counted)
        better = guess.detach() + rough.shift

        ranging, slope = self._ranging(reading, better.detach())
        context = rough.summary.unsqueeze(-2).expand(-1, -1, len(self.nodes), -1)
        seen = silu(self.range_again(torch.cat([ranging, rough.per_node, context], dim=-1)))
        known, node_state = self._recall_each_node(seen, node_state)
        verdict = self.range_finely(torch.cat([seen, known], dim=-1)).float()
        fine = gauss_newton(verdict[..., :-1], slope, counted)
        best = better.detach() + fine.shift

        # The LSTM follows the corrected position from step to step, and has the last word.
        findings = [now, fine.per_node.flatten(-2), rough.summary, fine.summary]
        now = silu(self.mix(torch.cat(findings, dim=-1)))
        first = torch.lerp(best[:, 0].detach(), last, begun)
        moved = best - torch.cat([first[:, None], best[:, :-1]], dim=1)
        course = [now, 2 * best, 10 * moved.clamp(-0.3, 0.3), torch.tanh(30 * moved)]
        remembered, own_state = _recall(self.memory, torch.cat(course, dim=-1), own_state)
        outputs = self.head(torch.cat([now, remembered], dim=-1)).float()
        shift, spread, logits, depth = outputs.split([2, 3, len(Scene), 1], dim=-1)

        shallowest_m, deepest_m = self._depths_m
        up_m = -shallowest_m - (deepest_m - shallowest_m) * depth[..., 0].sigmoid()
        bias_db = 4 * verdict[..., -1] * reading.node_heard[..., 0]
        position, (memory, share) = best + 0.1 * shift, self.lean
        leant = share * (places[..., memory, :] - position) if share else torch.zeros_like(position)
        guesses = [guess, better, best]
        belief = Belief(position + leant, spread, 3 * logits, up_m, bias_db, guesses, leant)
        next_state = [node_state, own_state, best[:, -1], torch.ones_like(begun), *map_state]
        return belief, torch.cat(next_state, dim=-1)

    def _recall_each_node(self, seen: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Each node has a memory of its own, in which its gain error and slow fading build up."""
        episodes, steps, count, _ = seen.shape
        by_node = seen.transpose(1, 2).reshape(-1, steps, NODE_MEMORY)
        known, state = _recall(self.node_memory, by_node, state)
        return known.reshape(episodes, count, steps, NODE_MEMORY).transpose(1, 2), state

    def _map_guess(self, atlas: Atlas) -> MapGuess:
        levels_db = torch.tensor(atlas.level_db).float()
        level_db = self._read(levels_db, levels_db).level_db[..., 0]
        places = self.to_radii(torch.tensor(atlas.places_m))
        return MapGuess(atlas, places.numpy(), level_db.numpy())

    def _read(self, levels_db: Tensor, noise_db: Tensor) -> Reading:
        def chosen(bands: Tensor) -> Tensor:
            return torch.cat([bands[..., :1], bands[..., self._first_band :]], dim=-1)

        excess_db = chosen(levels_db - self.reference_db)
        return read(excess_db, chosen(levels_db - noise_db), self.tags, self._energy_is_clean)

    def _overview(
        self, reading: Reading, covariance: Tensor, elapsed_s: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What the array as a whole shows, and a rough position."""
        place = self.nodes.expand(*reading.node_heard.shape[:-1], 2)
        code, pull = self.read_node(torch.cat([reading.features, place], dim=-1)).split(
            [NODE_CODE, CENTROIDS], dim=-1
        )
        # Means of the nodes' positions, weighted towards the loud ones, are good first guesses.
        sharpness = torch.linspace(0.1, 0.6, CENTROIDS, device=pull.device)
        weights = pull + sharpness * reading.loudness_db + 1e3 * (reading.node_heard - 1)
        centroids = (weights.transpose(-1, -2).softmax(dim=-1) @ self.nodes).flatten(-2)
        array = [
            torch.cat([code * reading.node_heard, reading.node_heard], dim=-1).flatten(-2),
            centroids,
            reading.mean_db[..., 0, :] / 15,
            torch.log(elapsed_s / self.setting.usual_step_s).unsqueeze(-1),
        ]
        if self.covariances:
            array.append(torch.where(covariance.isnan(), 0.0, covariance) * len(self.nodes) ** 0.5)
        return torch.cat(array, dim=-1), centroids[..., 2:4]

    def _ranging(self, reading: Reading, position: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's reading beside its range from a position, and the slope of its log range."""
        offset = position.unsqueeze(-2) - self.nodes
        squared = (offset * offset).sum(-1, keepdim=True) + NEAR**2
        log_range, node = squared.log() / 2, reading.node_heard
        mean = (log_range * node).sum(-2, keepdim=True) / node.sum(-2, keepdim=True).clamp(min=1)
        ripple = log_range * 1.5 * torch.arange(1.0, RIPPLES + 1, device=offset.device)
        surplus_db = reading.contrast_db + TYPICAL_DB_PER_NEPER * (log_range - mean)
        surplus_db = surplus_db * reading.band_heard
        features = [
            reading.features,
            log_range + 0.5,
            2 * (log_range - mean),
            offset / squared.sqrt(),
            ripple.sin(),
            ripple.cos(),
            surplus_db / 2,
        ]
        return torch.cat(features, dim=-1), offset / squared


def _layers(*sizes: int) -> nn.Sequential:
    pairs = [(nn.Linear(*pair), nn.SiLU()) for pair in pairwise(sizes)]
    return nn.Sequential(*[layer for pair in pairs for layer in pair][:-1])


def _memory(inputs: int, units: int) -> nn.LSTM:
    lstm = nn.LSTM(inputs, units, batch_first=True)
    with torch.no_grad():
        # Spread the gates' time constants from one step to a hundred.
        keep = torch.linspace(0, 4.6, units)
        lstm.get_parameter("bias_ih_l0")[: 2 * units] = torch.cat([-keep, keep])
    return lstm


def _recall(lstm: nn.LSTM, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Run on from a state that has a row for each episode."""
    hidden, cell = (part.reshape(1, -1, lstm.hidden_size) for part in state.chunk(2, dim=-1))
    outputs, (hidden, cell) = lstm(inputs, (hidden.contiguous(), cell.contiguous()))
    # An unbounded cell could creep, over weeks, to values that training never saw.
    parts = hidden, cell.clamp(-CELL_LIMIT, CELL_LIMIT)
    return outputs, torch.cat([part.reshape(len(state), -1) for part in parts], dim=-1)

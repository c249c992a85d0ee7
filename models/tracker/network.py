"""The tracker: a small network reads each node, and an LSTM follows the whole array."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import Scene
from hydrofix.core.frames import OCTAVE_EDGES_HZ
from hydrofix.core.geometry import radius_m
from hydrofix.core.site import Site

FIRST_OCTAVE = 2
"""Lower ones carry the harmonics of mains hum, flow noise and a ship's deeply fading lines."""
NODE_WIDTH = 32
NODE_CODE = 12
CENTROIDS = 4
WIDTH = 128
CELL_LIMIT = 30.0


class Belief(NamedTuple):
    """In array radii about the array's centre. Shapes open with (episodes, steps)."""

    position: Tensor
    """(..., 2)"""
    spread: Tensor
    """(..., 3): the two log scales and the shear of a lower-triangular factor."""
    scene_logits: Tensor
    """(..., 3)"""


class TrackerNetwork(nn.Module):
    nodes: Tensor
    centre_m: Tensor
    ambient_db: Tensor

    def __init__(self, site: Site, coverage_m: Floats, ambient_db: Floats) -> None:
        super().__init__()
        nodes_m, centre_m = site.positions_m[:, :2], coverage_m.mean(axis=0)
        self.radius_m, self.step_s = radius_m(coverage_m), site.tracker.step_s
        self.energy_is_clean = site.band_hz[0] >= OCTAVE_EDGES_HZ[FIRST_OCTAVE]
        self.register_buffer("centre_m", torch.tensor(centre_m).float())
        self.register_buffer("nodes", torch.tensor((nodes_m - centre_m) / self.radius_m).float())
        self.register_buffer("ambient_db", torch.tensor(ambient_db).float())
        bands = len(ambient_db) - FIRST_OCTAVE
        self.read_node = nn.Sequential(
            nn.Linear(4 * bands + 2, NODE_WIDTH),
            nn.SiLU(),
            nn.Linear(NODE_WIDTH, NODE_CODE + CENTROIDS),
        )
        self.read_array = nn.Sequential(
            nn.Linear(len(nodes_m) * (NODE_CODE + 1) + 2 * CENTROIDS + bands + 1, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
        )
        self.memory = nn.LSTM(WIDTH + 2 * CENTROIDS, WIDTH, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(2 * WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 2 + 3 + len(Scene))
        )
        with torch.no_grad():
            # Spread the gates' time constants from one step to a hundred.
            keep = torch.linspace(0, 4.6, WIDTH)
            self.memory.get_parameter("bias_ih_l0")[: 2 * WIDTH] = torch.cat([-keep, keep])

    def blank_state(self, episodes: int) -> Tensor:
        return self.nodes.new_zeros(2, episodes, WIDTH)

    def to_radii(self, position_m: Tensor) -> Tensor:
        return (position_m - self.centre_m) / self.radius_m

    def forward(self, levels_db: Tensor, elapsed_s: Tensor, state: Tensor) -> tuple[Belief, Tensor]:
        """Levels are (episodes, steps, nodes, 7), with NaN for missing; times (episodes, steps)."""
        excess_db, heard = self._usable(levels_db)
        node_heard = heard.amax(dim=-1, keepdim=True)
        # Differences between nodes cancel the vessel's unknown loudness and spectrum.
        mean_db = excess_db.sum(-2, keepdim=True) / heard.sum(-2, keepdim=True).clamp(min=1)
        contrast_db = (excess_db - mean_db) * heard
        # Differences between one node's bands cancel its gain error and the vessel's aspect.
        loudness_db = contrast_db.sum(-1, keepdim=True) / heard.sum(-1, keepdim=True).clamp(min=1)
        colour_db = (contrast_db - loudness_db) * heard
        place = self.nodes.expand(*heard.shape[:-1], 2)
        code, pull = self.read_node(
            torch.cat([contrast_db / 5, colour_db / 1.5, excess_db / 15, heard, place], dim=-1)
        ).split([NODE_CODE, CENTROIDS], dim=-1)

        # Means of the nodes' positions, weighted towards the loud ones, are good first guesses.
        sharpness = torch.linspace(0.1, 0.6, CENTROIDS, device=pull.device)
        weights = (pull + sharpness * loudness_db + 1e3 * (node_heard - 1)).transpose(-1, -2)
        centroids = (weights.softmax(dim=-1) @ self.nodes).flatten(-2)
        pause = torch.log(elapsed_s / self.step_s).unsqueeze(-1)
        per_node = torch.cat([code * node_heard, node_heard], dim=-1).flatten(-2)
        now = self.read_array(torch.cat([per_node, centroids, mean_db[..., 0, :] / 15, pause], -1))

        remembered, (hidden, cell) = self.memory(
            torch.cat([now, 2 * centroids], dim=-1), (state[:1], state[1:])
        )
        shift, spread, logits = self.head(torch.cat([now, remembered], dim=-1)).split([2, 3, 3], -1)
        belief = Belief(centroids[..., 2:4] + 0.3 * shift, spread, 3 * logits)
        # An unbounded cell could creep, over weeks, to values that training never saw.
        return belief, torch.cat([hidden, cell.clamp(-CELL_LIMIT, CELL_LIMIT)])

    def _usable(self, levels_db: Tensor) -> tuple[Tensor, Tensor]:
        """The levels to read, above the nominal ambient noise, and 1 where there is one."""
        excess_db = levels_db - self.ambient_db
        energy_db, octaves_db = excess_db[..., :1], excess_db[..., 1 + FIRST_OCTAVE :]
        has_octave = ~octaves_db.isnan()
        has_energy = ~energy_db.isnan()
        if not self.energy_is_clean:
            has_energy = has_energy & (has_octave.float().sum(-1, keepdim=True) == 0)
        heard = torch.cat([has_energy, has_octave], dim=-1)
        excess_db = torch.where(heard, torch.cat([energy_db, octaves_db], dim=-1), 0.0)
        return excess_db, heard.float()


def squared_distance(belief: Belief, position: Tensor) -> Tensor:
    """The squared Mahalanobis distance of positions (..., 2) from the belief."""
    east, north = (position - belief.position).unbind(-1)
    east_scale, north_scale, shear = scales(belief.spread)
    first = east / east_scale
    return first**2 + (north / north_scale - shear * first) ** 2


def scales(spread: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The factor [[a, 0], [b c, b]] of the covariance, as a, b and c."""
    east, north, shear = spread.unbind(-1)
    return 0.1 * east.clamp(-5, 4).exp(), 0.1 * north.clamp(-5, 4).exp(), shear

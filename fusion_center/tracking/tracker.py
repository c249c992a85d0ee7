"""The tracker: levels in, a fix out, with the LSTM's state kept between steps."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import LONGEST_PAUSE_S, MIN_NODES, Scene
from hydrofix.core.frames import OCTAVES
from hydrofix.core.geometry import semi_major_axis_m
from hydrofix.core.site import Site
from hydrofix.fusion_center.tracking.fix import Fix, Status
from hydrofix.fusion_center.tracking.model import Estimate, Model, load_model

DEAF = (
    "it is far quieter than the sea. Check its hydrophone, its calibration, and that levels are "
    "in dB re 1 µPa"
)


@dataclass(frozen=True, slots=True)
class Memory:
    time_s: float
    state: Floats


class Tracker:
    def __init__(self, site: Site, model: Model | None = None) -> None:
        self.site = site
        self.model = model or load_model(site)
        self.memory: Memory | None = None
        """All that one step hands to the next. Set it to None to start a new track."""
        self.deaf: set[str] = set()
        """The nodes that the last step left out, for hearing not even the sea."""
        known = list(self.model.contract.nodes_m)
        self._rows = [known.index(node_id) for node_id in site.node_ids]
        # Nodes that the site has retired stay missing.
        self._levels_db = np.full((len(known), 1 + OCTAVES), np.nan, np.float32)

    def step(self, time_s: float, levels_db: Floats) -> Fix:
        """Take the step that ends at a Unix time. Levels are (nodes, 7), with NaN for missing."""
        levels_db = self._without_deaf_nodes(levels_db)
        nodes = int(np.count_nonzero(~np.isnan(levels_db).all(axis=1)))
        if nodes < MIN_NODES:
            return Fix(time_s, Status.TOO_FEW_NODES, nodes)
        elapsed_s, state = self.site.tracker.step_s, self.model.blank_state
        if self.memory and 0 <= time_s - self.memory.time_s <= LONGEST_PAUSE_S:
            elapsed_s, state = max(elapsed_s, time_s - self.memory.time_s), self.memory.state
        self._levels_db[self._rows] = levels_db
        estimate = self.model.run(self._levels_db, elapsed_s, state)
        self.memory = Memory(time_s, estimate.state) if np.isfinite(estimate.state).all() else None

        status = self._judge(estimate)
        if status is not Status.TRACKING:
            return Fix(time_s, status, nodes)
        east_m, north_m = (round(metres, 3) for metres in estimate.position_m.tolist())
        east, both, _, north = (float(f"{m2:.5g}") for m2 in estimate.covariance_m2.flat)
        frame = self.site.local_frame
        return Fix(
            time_s,
            status,
            nodes,
            position_m=(east_m, north_m, -float(self.site.target.depth_m)),
            covariance_m2=((east, both), (both, north)),
            lat_lon=frame.to_degrees(east_m, north_m) if frame else None,
        )

    def _without_deaf_nodes(self, levels_db: Floats) -> Floats:
        floor_db = self.model.contract.quietest_db
        deaf = levels_db[:, 0] < (-math.inf if floor_db is None else floor_db)
        self.deaf = set(itertools.compress(self.site.node_ids, deaf.tolist()))
        return np.where(deaf[:, None], np.nan, levels_db) if self.deaf else levels_db

    def _judge(self, estimate: Estimate) -> Status:
        contract, scene = self.model.contract, estimate.scene.tolist()
        if 1 - scene[Scene.EMPTY] < contract.presence_threshold:
            return Status.NO_TARGET
        reach_m = semi_major_axis_m(estimate.covariance_m2)
        inside = scene[Scene.INSIDE] > scene[Scene.OUTSIDE]
        if (
            inside
            and reach_m <= contract.widest_ellipse_m
            and math.isfinite(estimate.position_m[0])
        ):
            return Status.TRACKING
        return Status.UNRELIABLE

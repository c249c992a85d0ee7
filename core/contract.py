"""What a model promises, carried in its ONNX metadata. docs/models.md gives the tensors."""

import math
from enum import IntEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from hydrofix.core.geometry import LocalFrame
from hydrofix.core.site import Site

METADATA_KEY = "hydrofix"
MODEL_FILE = "tracker.onnx"
INPUTS = ("levels_db", "elapsed_s", "state")
OUTPUTS = ("position_m", "covariance_m2", "scene", "next_state")

MIN_NODES, MAX_NODES = 3, 64
"""Of a tracker that hydrofix trains."""
FLOOR_MEMORY_S = 30.0
"""Of the noise floors that a model is given."""
LONGEST_PAUSE_S = 30.0
"""After a longer pause between steps, the state says nothing and starts afresh."""


class Scene(IntEnum):
    """The columns of a model's `scene` output, which holds their probabilities."""

    EMPTY = 0
    INSIDE = 1
    OUTSIDE = 2
    CROWDED = 3
    UNCALIBRATED = 4


class Contract(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    version: Literal[1, 2] = 2
    kind: Literal["tracker"] = "tracker"
    nodes_m: dict[str, tuple[float, float, float] | None]
    """Ids and positions, in the order of the model's input."""
    node_tolerance_m: float
    step_s: float
    band_hz: tuple[float, float]
    coverage_m: list[tuple[float, float]]
    conditions: dict[str, tuple[float, float]]
    """The span of each site value that training covered, by its dotted key."""
    quietest_db: float | None = None
    """A node with less energy than this hears not even the sea, and counts as missing."""
    presence_threshold: float
    """A vessel is there when the probability that the scene is not empty exceeds this."""
    widest_ellipse_m: float
    """A fix whose 95% ellipse has a longer semi-major axis is unreliable."""
    inside_threshold: float = 0.5
    """It is placed when the probability that it is inside, given that it is there, exceeds this."""
    doubt_widening: float = 0
    """The covariance grows by this many times the recent probability of any other scene."""
    min_nodes: int = MIN_NODES
    longest_pause_s: float = LONGEST_PAUSE_S
    tone_hz: float | None = None
    """Of the covariance, if the model reads it."""
    measured: bool = False
    """It learnt from this site's own levels, so they reach it without `trim_db`."""
    origin: tuple[float, float] | None = None
    """The latitude and longitude of [0, 0], if it learnt from truth in degrees."""
    training: dict[str, Any] = {}
    scores: dict[str, float] = {}

    def frame(self, site: Site) -> LocalFrame | None:
        """What ties this model's metres to the globe."""
        return LocalFrame(*self.origin) if self.origin else site.local_frame

    def misfit(self, site: Site) -> str | None:
        """Why this model cannot serve a site, or None if it can."""
        frame = site.local_frame
        if self.origin and frame and self.origin != (frame.lat, frame.lon):
            return "it was trained with the origin at lat {}, lon {}".format(*self.origin)
        for number, node_id in enumerate(site.node_ids):
            if node_id not in self.nodes_m:
                return f"it was trained without node {node_id}"
            if not (site.placed or self.measured):
                return "it needs the nodes' positions"
            trained_m = self.nodes_m[node_id]
            moved_m = (
                math.dist(site.positions_m[number], trained_m) if site.placed and trained_m else 0
            )
            if moved_m > self.node_tolerance_m:
                return f"node {node_id} is {moved_m:.1f} m from where it was in training"
        if self.step_s != site.tracker.step_s:
            return f"it steps every {self.step_s:g} s, not every {site.tracker.step_s:g} s"
        if self.band_hz != site.band_hz:
            return "it was trained for a band_hz of {:g} to {:g}".format(*self.band_hz)
        if self.tone_hz not in {None, site.tone_hz}:
            return f"it was trained for a tone_hz of {self.tone_hz:g}"
        if site.tracker.features == "covariance" and self.tone_hz is None:
            return "it reads power, not covariance"
        for key, (lowest, highest) in self.conditions.items():
            if not all(lowest <= value <= highest for value in site_values(site, key)):
                return f"it was trained for {key} from {lowest:g} to {highest:g}"
        return None


class BoundaryContract(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    kind: Literal["boundaries"] = "boundaries"
    peak_threshold: float = 0.3
    """A higher peak of the output proposes a wall. It is low, since the echoes then test that."""
    training: dict[str, Any] = {}


def site_values(site: Site, dotted_key: str) -> tuple[float, ...]:
    """A site's number, or span of numbers, under a key such as `sea.depth_m`."""
    value: Any = site
    for part in dotted_key.split("."):
        value = getattr(value, part)
    return value if isinstance(value, tuple) else (value,)

"""The tracker: levels in, a fix out, with the LSTM's state kept between steps."""

import logging
import math
from collections.abc import Collection, Mapping
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import Scene
from hydrofix.core.covariance import covariance_feature, without_phases
from hydrofix.core.errors import UserError
from hydrofix.core.frames import OCTAVES
from hydrofix.core.geometry import semi_major_axis_m
from hydrofix.core.site import Site
from hydrofix.fusion_center.tracking.fix import Fix, Reason, Status
from hydrofix.fusion_center.tracking.habits import Habits
from hydrofix.fusion_center.tracking.memory import Memory
from hydrofix.fusion_center.tracking.model import Estimate, load_model
from hydrofix.fusion_center.tracking.motion import Motion

log = logging.getLogger(__name__)

DEAF = (
    "it is far quieter than the sea, and is left out. Check its hydrophone, its calibration, and "
    "that levels are in dB re 1 µPa"
)
TOO_LOUD = "it is louder than the others explain. Look for noise beside it, or {}"
TOO_QUIET = "it is quieter than the others explain. Check its hydrophone, or {}"
BIAS_LIMIT_DB = 2.5
"""The model understates an error, so this catches one of about 5 dB."""
DOUBTS = {
    Scene.OUTSIDE: Reason.OUTSIDE,
    Scene.CROWDED: Reason.CROWDED,
    Scene.UNCALIBRATED: Reason.UNCALIBRATED,
}


class Tracker:
    """Follows one vessel, a step at a time. Raises UserError if no model fits the site."""

    def __init__(self, site: Site, model: str | PathLike[str] | None = None) -> None:
        """`model` is an ONNX file to use in place of the site's."""
        self.site = site = site.with_models(tracker=model)
        self.model = load_model(site)
        self.memory: Memory | None = None
        """All that one step hands to the next."""
        self.untimed: Collection[str] = ()
        """The nodes whose phases are not to be used."""
        contract = self.model.contract
        self._known = list(contract.nodes_m)
        self._rows = np.array([self._known.index(node_id) for node_id in site.node_ids])
        self._frame = contract.frame(site)
        # A model that was trained on this site's own levels has learnt its gains.
        self._trims_db = site.trims_db[:, None] * (not contract.measured)
        self._unheard_db = np.full((len(self._known), 1 + OCTAVES), np.nan, np.float32)
        self._deaf = np.zeros(len(self._known), bool)

    def reset(self) -> None:
        """Start a new track."""
        self.memory = None

    def resume(self, packed: bytes, now_s: float) -> None:
        """Go on from a stored memory, if this model wrote it a short while ago."""
        memory = Memory.unpacked(packed, self.model.digest)
        if memory and abs(now_s - memory.time_s) <= self.model.contract.longest_pause_s:
            self.memory = memory
            log.info("The tracker goes on from %.0f s ago.", now_s - memory.time_s)

    def step(
        self,
        time_s: float,
        levels_db: ArrayLike | Mapping[str, ArrayLike],
        peaks: ArrayLike | None = None,
    ) -> Fix:
        """Take the step that ends at a Unix time.

        Levels are in the site's order of nodes, or by id. Each is the energy in `band_hz`, or that
        and the six octaves. NaN, None or a node left out means missing. Only a covariance model
        reads `peaks`: the tone's complex amplitudes, (nodes, frames), with 0 for missing.
        """
        if not math.isfinite(time_s):
            raise UserError(f"A step's time must be a number of seconds, not {time_s}.")
        contract, levels = self.model.contract, self._as_the_model_reads(levels_db)
        nodes = len(levels) - int(np.count_nonzero(np.isnan(levels).all(axis=1)))
        if nodes < contract.min_nodes:
            return Fix(time_s, Status.TOO_FEW_NODES, nodes)
        before, step_s = self.memory, self.site.tracker.step_s
        if not (before and 0 <= time_s - before.time_s <= contract.longest_pause_s):
            before = Memory(time_s - step_s, self.model.blank_state, Habits.unknown(len(levels)))
        elapsed_s = max(step_s, time_s - before.time_s)
        inputs = {
            "levels_db": levels,
            "elapsed_s": np.array([elapsed_s], np.float32),
            "state": before.state,
            "noise_db": before.habits.noise_db,
        }
        if "covariance" in self.model.inputs:
            inputs["covariance"] = self._covariance(peaks, levels)
        estimate = self.model.run(inputs)

        scene = [*estimate.scene.tolist(), 0, 0]
        if quiet := 1 - scene[Scene.EMPTY] < contract.presence_threshold:
            habits = before.habits.after_quiet(elapsed_s, levels)
        else:
            habits = before.habits.after_vessel(elapsed_s, levels, scene)
            doubt = max(habits.doubt, 1 - scene[Scene.INSIDE] - scene[Scene.EMPTY])
            widening = 1 + contract.doubt_widening * doubt
            estimate = estimate._replace(covariance_m2=widening * estimate.covariance_m2)
        if estimate.bias_db is not None:
            habits = habits.after_bias(elapsed_s, estimate.bias_db)
        memory = before._replace(time_s=time_s, state=estimate.next_state, habits=habits)
        if quiet:
            fix = Fix(time_s, Status.NO_TARGET, nodes)
        elif reason := self._doubt(estimate, scene, habits):
            fix = Fix(time_s, Status.UNRELIABLE, nodes, reason=reason)
        else:
            memory = self._moved(memory, complex(*estimate.position_m[:2].tolist()))
            fix = self._placed(time_s, nodes, estimate, memory.motion)
        self.memory = memory if math.isfinite(memory.state.sum() + sum(scene)) else None
        return fix

    @property
    def noise_db(self) -> dict[str, float]:
        """Each node's noise floor within `band_hz`, once it has been heard without a vessel."""
        floors_db = self.memory.habits.noise_db[:, 0].tolist() if self.memory else ()
        known = zip(self._known, floors_db, strict=False)
        return {node_id: round(db, 1) for node_id, db in known if math.isfinite(db)}

    @property
    def faults(self) -> dict[str, str]:
        """What the levels show to be wrong with any node, and what to do."""
        faults = {}
        if self.memory:
            bias_db = self.memory.habits.bias_db
            mend = "survey again" if self.model.contract.measured else "run `hydrofix calibrate`"
            for row in np.flatnonzero(abs(bias_db) > BIAS_LIMIT_DB):
                faults[self._known[row]] = (TOO_LOUD if bias_db[row] > 0 else TOO_QUIET).format(
                    mend
                )
        return faults | {self._known[row]: DEAF for row in np.flatnonzero(self._deaf)}

    def _as_the_model_reads(self, given: ArrayLike | Mapping[str, ArrayLike]) -> Floats:
        """Trimmed, in the model's order, and without the deaf. Retired nodes stay missing."""
        levels_db = self._unheard_db.copy()
        levels_db[self._rows] = _by_node_and_band(self.site, given) + self._trims_db
        floor_db = self.model.contract.quietest_db
        self._deaf = levels_db[:, 0] < (-math.inf if floor_db is None else floor_db)
        levels_db[self._deaf[:, None] | np.isinf(levels_db)] = np.nan
        return levels_db

    def _covariance(self, given: ArrayLike | None, levels_db: Floats) -> Floats:
        peaks = np.zeros((len(self._rows), 1)) if given is None else np.asarray(given, complex)
        if peaks.ndim not in {1, 2} or len(peaks) != len(self._rows):
            raise UserError(f"Give peaks for each of {len(self._rows)} nodes, not {peaks.shape}.")
        peaks = np.nan_to_num(peaks.reshape(len(peaks), -1)) * 10 ** (self._trims_db / 20)
        ordered = np.zeros((len(self._known), peaks.shape[1]), complex)
        ordered[self._rows] = peaks
        ordered[np.isnan(levels_db[:, 0])] = 0
        untimed = np.array([node_id in self.untimed for node_id in self._known])
        return without_phases(covariance_feature(ordered), untimed)

    def _doubt(self, estimate: Estimate, scene: list[float], habits: Habits) -> Reason | None:
        contract = self.model.contract
        # Gains do not mend themselves, even where the vessel's place happens to hide them.
        if habits.uncalibrated > 0.5:
            return Reason.UNCALIBRATED
        likeliest = DOUBTS[max(DOUBTS, key=scene.__getitem__)]
        least = max(contract.inside_threshold * (1 - scene[Scene.EMPTY]), scene[Scene.OUTSIDE])
        if scene[Scene.INSIDE] <= least:
            return likeliest
        (east, both), (_, north) = estimate.covariance_m2.tolist()
        is_ellipse = east > 0 and both * both < east * north < math.inf
        if not (is_ellipse and math.isfinite(sum(scene) + sum(estimate.position_m.tolist()))):
            return Reason.VAGUE
        if semi_major_axis_m(estimate.covariance_m2) <= contract.widest_ellipse_m:
            return None
        return likeliest if habits.doubt > 0.25 else Reason.VAGUE

    def _moved(self, memory: Memory, place_m: complex) -> Memory:
        since_s, motion = memory.time_s - memory.placed_s, memory.motion
        if since_s > self.model.contract.longest_pause_s:
            since_s, motion = 0, Motion()
        motion = motion.after(max(since_s, self.site.tracker.step_s), place_m)
        return memory._replace(motion=motion, placed_s=memory.time_s)

    def _placed(self, time_s: float, nodes: int, estimate: Estimate, motion: Motion) -> Fix:
        east_m, north_m, *up_m = (round(metres, 3) for metres in estimate.position_m.tolist())
        east, both, _, north = (
            float(f"{m2:.5g}") for m2 in estimate.covariance_m2.ravel().tolist()
        )
        return Fix(
            time_s,
            Status.TRACKING,
            nodes,
            (east_m, north_m, up_m[0] if up_m else -float(self.site.target.depth_m)),
            ((east, both), (both, north)),
            self._frame.to_degrees(east_m, north_m) if self._frame else None,
            *motion.speed_and_course(),
        )


def _by_node_and_band(site: Site, given: ArrayLike | Mapping[str, ArrayLike]) -> Floats:
    """(nodes, 7), from any of the forms that `Tracker.step` takes."""
    shape = len(site.nodes), 1 + OCTAVES
    if isinstance(given, np.ndarray) and (given.shape, given.dtype) == (shape, np.float32):
        return given
    levels_db = np.full(shape, np.nan, np.float32)
    rows: list[tuple[int | slice, ArrayLike]]
    if isinstance(given, Mapping):
        rows = [(site.index_of(node_id), values) for node_id, values in given.items()]
    else:
        rows = [(slice(None), given)]
    for row, values in rows:
        try:
            level_db = np.asarray(values, np.float32)
        except TypeError, ValueError:
            level_db = np.empty(0, np.float32)
        if level_db.shape == levels_db[row].shape:
            levels_db[row] = level_db
        elif level_db.shape == levels_db[row, 0].shape:
            levels_db[row, 0] = level_db
        else:
            raise UserError(
                f"Give one level in dB, or seven, for each of the site's {len(site.nodes)} nodes: "
                "in their order, or by id."
            )
    return levels_db

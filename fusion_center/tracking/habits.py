"""What the tracker learns of each node as it runs: its noise floor, and how far off it reads."""

from typing import NamedTuple, Self

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import FLOOR_MEMORY_S, Scene
from hydrofix.core.frames import OCTAVES

FLOOR_FALL = 0.2
"""The share of the way that a floor drops, in a step, towards a level below it."""
BIAS_MEMORY_S = 60.0
DOUBT_MEMORY_S = 20.0


class Habits(NamedTuple):
    noise_db: Floats
    """(nodes, 7), NaN until the sea has been heard without a vessel."""
    bias_db: Floats
    """How much louder than it should each node has lately been, by the model."""
    quiet_s: float = 0
    heard_s: float = 0
    uncalibrated: float = 0
    """The model's recent belief that the gains are wrong."""
    doubt: float = 0
    """And that the scene is other than one vessel inside the coverage."""

    @classmethod
    def unknown(cls, nodes: int) -> Self:
        return cls(np.full((nodes, 1 + OCTAVES), np.nan, np.float32), np.zeros(nodes))

    def after_quiet(self, elapsed_s: float, levels_db: Floats) -> Self:
        """With no vessel, the floors follow the levels."""
        quiet_s = min(self.quiet_s + elapsed_s, FLOOR_MEMORY_S)
        share = min(elapsed_s / quiet_s, 1)
        moved_db = self.noise_db + share * (levels_db - self.noise_db)
        either_db = np.fmax(self.noise_db, levels_db)
        return self._replace(
            noise_db=np.where(np.isnan(moved_db), either_db, moved_db), quiet_s=quiet_s
        )

    def after_vessel(self, elapsed_s: float, levels_db: Floats, scene: list[float]) -> Self:
        """A vessel only ever adds to the noise, so a level below a floor still lowers it."""
        heard_s = min(self.heard_s + elapsed_s, BIAS_MEMORY_S)
        share = min(elapsed_s / heard_s, 1)
        doubt = 1 - scene[Scene.INSIDE] / max(1 - scene[Scene.EMPTY], 1e-9)
        return self._replace(
            doubt=self.doubt
            + min(elapsed_s / min(heard_s, DOUBT_MEMORY_S), 1) * (doubt - self.doubt),
            noise_db=self.noise_db + FLOOR_FALL * np.fmin(levels_db - self.noise_db, 0),
            heard_s=heard_s,
            uncalibrated=self.uncalibrated
            + share * (scene[Scene.UNCALIBRATED] - self.uncalibrated),
        )

    def after_bias(self, elapsed_s: float, bias_db: Floats) -> Self:
        share = min(2 * elapsed_s / BIAS_MEMORY_S, 1)
        return self._replace(bias_db=self.bias_db + share * (bias_db - self.bias_db))

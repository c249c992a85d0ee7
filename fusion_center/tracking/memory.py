"""All that one step of the tracker hands to the next, and keeping it across a restart."""

import math
from typing import Any, NamedTuple, Self

import msgpack
import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.tracking.habits import Habits
from hydrofix.fusion_center.tracking.motion import Motion

FORMAT_VERSION = 1


class Memory(NamedTuple):
    time_s: float
    state: Floats
    habits: Habits
    motion: Motion = Motion()
    placed_s: float = -math.inf
    """When `motion` last took a position."""

    def packed(self, model_digest: str) -> bytes:
        fields = FORMAT_VERSION, model_digest, *self
        packed: bytes = msgpack.packb(fields, default=_plain)
        return packed

    @classmethod
    def unpacked(cls, data: bytes, model_digest: str) -> Self | None:
        """None if another model or another format wrote it. The track then starts afresh."""
        version, digest, *fields = msgpack.unpackb(data, object_hook=_rich)
        if (version, digest) != (FORMAT_VERSION, model_digest):
            return None
        time_s, state, habits, motion, placed_s = fields
        return cls(time_s, state, Habits(*habits), Motion(*motion), placed_s)


def _plain(value: object) -> object:
    array = np.asarray(value)
    return {"type": array.dtype.str, "shape": array.shape, "data": array.tobytes()}


def _rich(fields: dict[str, Any]) -> object:
    array = np.frombuffer(fields["data"], fields["type"]).reshape(fields["shape"])
    return array.copy() if array.ndim else array.item()

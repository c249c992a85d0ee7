"""One map from many pings. It sharpens with each, and drops a wall that has gone."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.boundary import Boundary

GATE = 4
"""In deviations."""
LEAST_GATE_DEG, LEAST_GATE_M = 2, 0.002
REMEMBERED = 50
"""The map weighs at most so many pings, so that it follows a tide."""
MISSES = 3
"""In a row, to drop a wall that is always heard. One that is often missed is given longer."""


class Entry(NamedTuple):
    wall: Boundary
    pings: int = 1
    """In which it was found."""
    looks: int = 1
    """In which it was within range."""
    missed: int = 0
    """Since it was last found."""


class Atlas:
    def __init__(self, saved: Iterable[dict[str, Any]] = ()) -> None:
        """From what `as_json` gave."""
        self._entries = [
            Entry(Boundary.from_json(one), one["pings"], one["looks"], one["missed"])
            for one in saved
        ]

    @property
    def walls(self) -> list[Boundary]:
        return [entry.wall for entry in self._entries]

    def as_json(self) -> list[dict[str, Any]]:
        return [
            wall.as_json() | {"pings": pings, "looks": looks, "missed": missed}
            for wall, pings, looks, missed in self._entries
        ]

    def add(self, found: Sequence[Boundary], centre_m: Floats, range_m: float) -> None:
        """What one search of this far around the centre found."""
        fresh, entries = list(found), []
        for old, pings, looks, missed in self._entries:
            nearest = min(fresh, key=lambda new: _apart(old, new), default=None)
            if nearest and _apart(old, nearest) < 1:
                fresh.remove(nearest)
                entries.append(Entry(_fused(old, nearest), pings + 1, looks + 1))
            elif abs(old.range_m - old.normal @ centre_m) > range_m:
                entries.append(Entry(old, pings, looks, missed))
            elif pings > 1 and missed + 1 < MISSES * (looks - missed) / pings:
                entries.append(Entry(old, pings, looks + 1, missed + 1))
        self._entries = sorted([*entries, *map(Entry, fresh)], key=lambda entry: -entry.wall.snr_db)


def _apart(old: Boundary, new: Boundary) -> float:
    """As a share of what two measurements of one wall may be."""
    turn_deg = math.hypot(_turn_std_deg(old), _turn_std_deg(new))
    between_m = np.subtract(new.surest_m, old.surest_m)
    swing_m = np.linalg.norm(between_m) * math.radians(turn_deg)
    spread_m = math.hypot(old.surest_std_m, new.surest_std_m, swing_m)
    angle_deg = math.degrees(math.acos(min(abs(np.dot(old.normal, new.normal)), 1)))
    return float(
        max(
            angle_deg / max(GATE * turn_deg, LEAST_GATE_DEG),
            abs(between_m @ old.normal) / (GATE * spread_m + LEAST_GATE_M),
        )
    )


def _turn_std_deg(wall: Boundary) -> float:
    """Of its normal. A level wall's azimuth is all but unknown, and hardly turns it."""
    upright = math.cos(math.radians(wall.elevation_deg))
    return math.hypot(wall.theta_std_deg * upright, wall.elevation_std_deg)


def _fused(old: Boundary, new: Boundary) -> Boundary:
    """Weighted by their noise alone, since the survey's errors are the same in both."""
    old_noise, new_noise = (max(1 - w.lasting_share, 1e-4) * w.surest_std_m**2 for w in (old, new))
    share = max(old_noise / (old_noise + new_noise), 1 / REMEMBERED)
    weights, sides = np.array([1 - share, share]), (1, np.sign(np.dot(old.normal, new.normal)))
    normal = (weights * sides) @ np.array([old.normal, new.normal])
    variances = np.array([old.deviations, new.deviations]) ** 2
    lasting_shares = np.array([old.lasting_share, new.lasting_share])
    lasting = (weights * lasting_shares) @ variances
    total = lasting + (weights**2 * (1 - lasting_shares)) @ variances
    return Boundary.through(
        weights @ np.array([old.surest_m, new.surest_m]),
        normal / np.linalg.norm(normal),
        np.sqrt(total),
        snr_db=float(weights @ (old.snr_db, new.snr_db)),
        lasting_share=float(lasting[2] / total[2]),
    )

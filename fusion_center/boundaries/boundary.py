"""A wall, as users get it."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from hydrofix.core.arrays import Floats

Point = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Boundary:
    """The plane normal · p = range_m, with range_m ≥ 0. Deviations are one sigma."""

    normal: Point
    range_m: float
    range_std_m: float
    theta_deg: float
    """The normal's azimuth, anticlockwise from east, from 0 to 360."""
    theta_std_deg: float
    snr_db: float
    """Of its echo, after the matched filter, at the average receiver."""
    surest_m: Point
    """The point at which the wall's place is best known. The errors of angle turn about it."""
    surest_std_m: float
    elevation_deg: float
    """Of the normal: 0 for an upright wall, and ±90 for a level one."""
    elevation_std_deg: float
    lasting_share: float
    """Of the variance: what comes from the survey, and so stays however many pings there are."""

    @classmethod
    def through(
        cls,
        surest_m: Floats,
        normal: Floats,
        deviations: Floats,
        snr_db: float,
        lasting_share: float,
    ) -> Self:
        """Deviations are of the range, the azimuth, the surest point and the elevation."""
        range_m = float(normal @ surest_m)
        if range_m < 0:  # the site's origin lies behind the wall
            normal, range_m = -normal, -range_m
        east, north, up = (round(part, 9) + 0.0 for part in normal.tolist())
        range_std_m, theta_std_deg, surest_std_m, elevation_std_deg = (
            float(f"{one:.3g}") for one in deviations
        )
        return cls(
            normal=(east, north, up),
            range_m=round(range_m, 5),
            range_std_m=range_std_m,
            theta_deg=round(math.degrees(math.atan2(north, east)), 4) % 360,
            theta_std_deg=min(theta_std_deg, 180),
            snr_db=round(snr_db, 1),
            surest_m=tuple(surest_m.round(6).tolist()),
            surest_std_m=surest_std_m,
            elevation_deg=round(math.degrees(math.atan2(up, math.hypot(east, north))), 4),
            elevation_std_deg=elevation_std_deg,
            lasting_share=round(lasting_share, 4),
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        own = {name: fields[name] for name in cls.__dataclass_fields__}
        own["normal"], own["surest_m"] = tuple(own["normal"]), tuple(own["surest_m"])
        return cls(**own)

    @property
    def deviations(self) -> Floats:
        return np.array(
            [self.range_std_m, self.theta_std_deg, self.surest_std_m, self.elevation_std_deg]
        )

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"normal": list(self.normal), "surest_m": list(self.surest_m)}

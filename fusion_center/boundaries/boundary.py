"""From the emitter's images to walls in the site's frame, each with its uncertainty."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.fitting import Fit, slack_m
from hydrofix.fusion_center.boundaries.judging import ringing
from hydrofix.fusion_center.boundaries.listening import Heard


@dataclass(frozen=True, slots=True)
class Boundary:
    """The plane normal · p = range_m, with range_m ≥ 0. Deviations are one sigma."""

    normal: tuple[float, float, float]
    range_m: float
    range_std_m: float
    theta_deg: float
    """The normal's azimuth, anticlockwise from east, from 0 to 360."""
    theta_std_deg: float
    snr_db: float
    """Of its echo, after the matched filter, at the average receiver."""
    surest_m: tuple[float, float, float]
    """The point at which the wall's place is best known. The error of angle turns about it."""
    surest_std_m: float

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"normal": list(self.normal), "surest_m": list(self.surest_m)}


def walls_among(fits: Iterable[Fit], heard: Heard) -> list[Boundary]:
    """Strongest first, leaving out echoes of echoes."""
    walls: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: fit.arrival.paths_m.mean()):
        if len(walls) < 2 or not _bounced_again(fit, walls, heard):
            walls.append(fit)
    # A waveform that is not quite the stated one blurs every path.
    blur_m2 = ringing(heard)[0] * heard.echoes.width_m**2
    described = (_describe(wall, heard, blur_m2) for wall in walls)
    return sorted(described, key=lambda wall: -wall.snr_db)


def _bounced_again(fit: Fit, nearer: list[Fit], heard: Heard) -> bool:
    """An echo of several walls seems to come from a point behind the last one that it met."""
    layout = heard.layout
    normal, range_m = layout.wall(fit.image_m)
    towards_m = fit.image_m - layout.receivers_m
    along = (range_m - layout.receivers_m @ normal) / (towards_m @ normal)
    points_m = layout.receivers_m + along[:, None] * towards_m
    planes = (layout.wall(wall.image_m) for wall in nearer)
    behind_m = np.max([points_m @ other - other_m for other, other_m in planes], axis=0)
    return bool(np.median(behind_m) > -2 * heard.echoes.width_m - layout.position_error_m)


def _describe(fit: Fit, heard: Heard, blur_m2: float) -> Boundary:
    layout, echoes = heard.layout, heard.echoes
    normal, range_m = layout.wall(fit.image_m)
    power = abs(fit.arrival.amplitudes) ** 2
    weights = (fit.variance_m2 + slack_m(layout, echoes) ** 2) ** -0.5
    to_image = np.linalg.pinv(layout.slopes(fit.image_m) * weights[:, None]) * weights

    # How the range and the azimuth change with the image, and so with each path.
    beside = np.array([-normal[1], normal[0], 0])
    turn = beside / np.linalg.norm(fit.image_m - layout.emitter_m)
    by_image = np.array([normal / 2 + (beside @ layout.emitter_m) * turn, turn])
    by_path = by_image[:, : layout.dimensions] @ to_image

    # Noise lends the echo one unit of power that it lacks, and blurs a weak peak besides.
    variance_m2 = fit.variance_m2 * (1 + 2.5 / power.mean()) + heard.timing_error_m**2 + blur_m2
    # Paths that scatter more than all that explains show errors that the site does not state.
    misses_m = fit.arrival.paths_m - layout.paths_m(fit.image_m)
    unstated_m2 = (misses_m**2).sum() / (len(misses_m) - layout.dimensions)
    variance_m2 += max(unstated_m2 - 2 * layout.position_error_m**2, 0)
    covariance = (by_path * variance_m2) @ by_path.T + _survey_covariance(fit, heard, by_path)
    (range_var, both), (_, theta_var) = covariance.tolist()
    surest_m = range_m * normal + both / theta_var * beside + (0, 0, layout.centre_m[2])

    if range_m < 0:  # the site's origin lies behind the wall
        normal, range_m = -normal, -range_m
    east, north, up = (round(part, 9) + 0.0 for part in normal.tolist())
    return Boundary(
        normal=(east, north, up),
        range_m=round(range_m, 5),
        range_std_m=float(f"{math.sqrt(range_var):.3g}"),
        theta_deg=round(math.degrees(math.atan2(north, east)), 4) % 360,
        theta_std_deg=float(f"{math.degrees(math.sqrt(theta_var)):.3g}"),
        snr_db=round(10 * math.log10(max(power.mean() - 1, 1e-3)), 1),
        surest_m=tuple(surest_m.round(4).tolist()),
        surest_std_m=float(f"{math.sqrt(max(range_var - both**2 / theta_var, 0)):.3g}"),
    )


def _survey_covariance(fit: Fit, heard: Heard, by_path: Floats) -> Floats:
    """What errors in the instruments' positions add to quantities (n,) with these slopes."""
    layout = heard.layout
    normal, _ = layout.wall(fit.image_m)
    by_receiver = (layout.receivers_m - fit.image_m) / layout.paths_m(fit.image_m)[:, None]
    by_emitter = 2 * np.outer(by_receiver @ normal, normal) - by_receiver
    if heard.timing_error_m.any():  # only the lag behind the direct arrival was measured
        direct = (layout.receivers_m - layout.emitter_m) / (layout.direct_m[:, None] + 1e-9)
        by_receiver, by_emitter = by_receiver - direct, by_emitter + direct
    by_place = np.hstack([by_path * np.linalg.norm(by_receiver, axis=1), by_path @ by_emitter])
    return np.asarray(layout.position_error_m**2 * by_place @ by_place.T)

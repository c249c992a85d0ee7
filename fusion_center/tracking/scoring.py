"""Fixes against the truth."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import FiniteFloat, TypeAdapter

from hydrofix.core.arrays import Booleans, Floats
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import ELLIPSE_95, LocalFrame
from hydrofix.core.times import parse_time
from hydrofix.core.truth import Truth
from hydrofix.fusion_center.tracking.fix import Fix, Status

_Pair = tuple[FiniteFloat, FiniteFloat]
_PLACE = TypeAdapter(tuple[tuple[FiniteFloat, FiniteFloat, FiniteFloat], tuple[_Pair, _Pair]])


def read_fixes(lines: Iterable[bytes], source: Path) -> Iterator[Fix]:
    """From JSON Lines, as `track` and `watch` print them. Other kinds of line are passed over."""
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip() and "status" in (fields := json.loads(line)):
                yield fix_from(fields)
        except ValueError, KeyError, TypeError, AttributeError:
            raise UserError(
                f"{source}, line {number}, is not a fix. Give the JSON Lines that `hydrofix track` "
                "or `hydrofix watch` prints, and then the truth."
            ) from None


def fix_from(fields: dict[str, Any]) -> Fix:
    time_s, status = parse_time(fields["time"]), Status(fields["status"])
    if status is not Status.TRACKING:
        return Fix(time_s, status, fields.get("nodes", 0))
    position_m, covariance_m2 = _PLACE.validate_python(
        (fields["position_m"], fields["covariance_m2"])
    )
    if np.linalg.det(covariance_m2) <= 0:
        raise ValueError("no ellipse")
    lat_lon = (float(fields["lat"]), float(fields["lon"])) if "lat" in fields else None
    return Fix(time_s, status, fields.get("nodes", 0), position_m, covariance_m2, lat_lon)


def score(fixes: Sequence[Fix], truth: Truth) -> dict[str, Any]:
    """Summarise the fixes whose times the truth covers."""
    covered, true_m = beside_truth(fixes, truth)
    return summarise(covered, true_m) | {"unscored": len(fixes) - len(covered)}


def beside_truth(fixes: Sequence[Fix], truth: Truth) -> tuple[list[Fix], Floats]:
    """The fixes whose times the truth covers, and where the vessel was at each."""
    if not fixes:
        raise UserError("There are no fixes to score.")
    time_s = np.array([fix.time_s for fix in fixes])
    true, known = truth.at(time_s)
    if not known.any():
        raise truth.no_overlap("fixes", (time_s.min(), time_s.max()))
    fixes = [fix for fix, covered in zip(fixes, known, strict=True) if covered]
    return fixes, _in_metres(true[known], fixes) if truth.geographic else true[known]


def summarise(fixes: Sequence[Fix], true_m: Floats) -> dict[str, Any]:
    """The truth is (fixes, 2), and NaN where there was no vessel."""
    vessel = ~np.isnan(true_m[:, 0])
    tracking = np.array([fix.status is Status.TRACKING for fix in fixes])
    placed = [fix for fix, both in zip(fixes, vessel & tracking, strict=True) if both]
    miss_m = (
        np.reshape([fix.position_m for fix in placed], (-1, 3))[:, :2] - true_m[vessel & tracking]
    )
    covariance_m2 = np.reshape([fix.covariance_m2 for fix in placed], (-1, 2, 2))
    distance = (miss_m * np.linalg.solve(covariance_m2, miss_m[..., None])[..., 0]).sum(axis=1)
    error_m = np.hypot(*miss_m.T)

    def figure(values: Floats | Booleans, percentile: int | None = None) -> float | None:
        if not len(values):
            return None
        return round(float(np.percentile(values, percentile) if percentile else values.mean()), 4)

    return {
        "type": "score",
        "fixes": len(fixes),
        "median_error_m": figure(error_m, 50),
        "mean_error_m": figure(error_m),
        "mean_axis_error_m": figure(abs(miss_m).ravel()),
        "p95_error_m": figure(error_m, 95),
        "inside_95_ellipse": figure(distance <= ELLIPSE_95),
        "tracking_with_vessel": figure(tracking[vessel]),
        "tracking_without_vessel": figure(tracking[~vessel]),
    }


def _in_metres(lat_lon: Floats, fixes: Sequence[Fix]) -> Floats:
    """Any fix that has both kinds of position ties the two together."""
    anchor = next((fix for fix in fixes if fix.position_m), None)
    if anchor is None or anchor.position_m is None:
        return lat_lon  # only whether there was a vessel will be read
    if anchor.lat_lon is None:
        raise UserError(
            "The truth is in lat and lon, but the fixes are not. "
            "Set origin in the site file, and track again."
        )
    return LocalFrame(*anchor.lat_lon).to_metres(lat_lon) + np.array(anchor.position_m[:2], float)

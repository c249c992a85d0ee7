"""A survey: what the nodes measured, beside where the vessel was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import MAX_RADIUS_M, LocalFrame
from hydrofix.core.site import Site
from hydrofix.core.truth import Truth, read_truth
from hydrofix.fusion_center.tracking.measurements import Measurements, Relation

FEWEST_ROWS = 30
MAX_ROWS = 1_000_000


@dataclass(frozen=True)
class Survey:
    """Arrays with a row for each step that the truth covers, in order of time."""

    time_s: Floats
    levels_db: Floats
    """(rows, nodes, 7), NaN where missing or not heard."""
    position_m: Floats
    """(rows, 2), NaN where there was no vessel."""
    track: Integers
    frame: LocalFrame | None
    """By which truth in degrees was turned into metres."""

    @property
    def has_vessel(self) -> Booleans:
        return ~np.isnan(self.position_m[:, 0])

    def rows(self, chosen: Booleans | Integers) -> Self:
        return replace(
            self,
            time_s=self.time_s[chosen],
            levels_db=self.levels_db[chosen],
            position_m=self.position_m[chosen],
            track=self.track[chosen],
        )

    def intervals_s(self, step_s: float, pause_s: float) -> tuple[Floats, Booleans]:
        """The time since the last row, as a model is told it, and whether a track runs on there."""
        elapsed_s = np.diff(self.time_s, prepend=-np.inf)
        follows = (np.diff(self.track, prepend=-1) == 0) & (elapsed_s <= pause_s)
        return np.where(follows, np.maximum(elapsed_s, step_s), step_s), follows

    def spells(self, count: int) -> Integers:
        """Each row's number among consecutive spells of time, with like shares of the vessel."""
        before: Integers = np.cumsum(self.has_vessel) - self.has_vessel
        return np.asarray(np.minimum(before * count // self.has_vessel.sum(), count - 1))


def read_survey(
    site: Site, inputs: Sequence[str | PathLike[str]], truth_path: str | PathLike[str] | None
) -> Survey:
    """With no file of truth, level tables bring their own. Raises UserError."""
    measurements = Measurements(site, inputs)
    if truth_path is None and not measurements.tables:
        raise UserError("Say where the vessel was, with --truth and a CSV, GPX or NMEA file.")
    if truth_path is None:
        parts = [_joined(site, Measurements(site, [path]), path) for path in measurements.tables]
    else:
        parts = [_joined(site, measurements, Path(truth_path))]
    time_s, levels_db, position, starts = (np.concatenate([p[n] for p in parts]) for n in range(4))
    if len({part[4] for part in parts}) > 1:
        raise UserError("Some tables give x and y, and others lat and lon. Use one kind in all.")
    frame = _frame_for(site, position) if parts[0][4] else None
    position_m = frame.to_metres(position) if frame else position
    track = np.cumsum(starts)
    # Tracks stay whole, and come in the order in which they began.
    begun_s = np.full(track[-1] + 1, np.inf)
    np.minimum.at(begun_s, track, time_s)
    survey = Survey(time_s, levels_db, position_m, track, frame)
    return _checked(site, survey.rows(np.argsort(begun_s[track], kind="stable")))


def _joined(
    site: Site, measurements: Measurements, truth_path: Path
) -> tuple[Floats, Floats, Floats, Booleans, bool]:
    """Times, levels, true positions, where tracks start, and whether positions are in degrees."""
    span_s = measurements.span_s()
    truth = read_truth(truth_path, site.zone, span_s)
    time_s, levels_db, starts = _steps_during(measurements, truth)
    position, known = truth.at(time_s)
    if not known.any():
        raise truth.no_overlap("measurements", span_s)
    starts = np.diff(np.cumsum(starts)[known], prepend=-1) > 0
    return time_s[known], levels_db[known], position[known], starts, truth.geographic


def _steps_during(measurements: Measurements, truth: Truth) -> tuple[Floats, Floats, Booleans]:
    rows: list[tuple[float, Floats, bool]] = []
    for (end_s, levels_db, _), relation in measurements.steps(truth.span_s):
        starts = rows.pop()[2] if relation is Relation.REVISES else relation is not Relation.FOLLOWS
        rows.append((end_s, levels_db, starts))
        if len(rows) > MAX_ROWS:
            raise UserError(f"A survey holds at most {MAX_ROWS:,} steps. Give a shorter truth.")
    time_s, levels_db, begins = (np.array([row[column] for row in rows]) for column in range(3))
    return time_s, levels_db, begins.astype(bool)


def _frame_for(site: Site, lat_lon: Floats) -> LocalFrame:
    if site.local_frame:
        return site.local_frame
    if site.placed:
        raise UserError(
            "The truth is in lat and lon, but the nodes are in metres. Set origin in the site file."
        )
    return LocalFrame(*np.nan_to_num(np.nanmedian(lat_lon, axis=0)).round(4).tolist())


def _checked(site: Site, survey: Survey) -> Survey:
    heard = survey.has_vessel[:, None] & ~np.isnan(survey.levels_db[..., 0])
    if (rows := int(heard.any(axis=1).sum())) < FEWEST_ROWS:
        raise UserError(
            f"Only {rows} steps have both levels and a vessel's position. "
            f"Give a longer survey, of at least {FEWEST_ROWS}."
        )
    middle_m = np.nanmedian(site.positions_m[:, :2] if site.placed else survey.position_m, axis=0)
    apart_m = np.linalg.norm(survey.position_m[survey.has_vessel] - middle_m, axis=1)
    if np.median(apart_m) > MAX_RADIUS_M:
        raise UserError(
            f"The truth lies {np.median(apart_m) / 1000:,.0f} km from the nodes. "
            "Check the site's origin, and that lat and lon are not swapped."
        )
    return survey

"""A survey: what the nodes measured, beside where the vessel was."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import MAX_RADIUS_M, LocalFrame, radius_m
from hydrofix.core.site import Site
from hydrofix.core.truth import LONGEST_GAP_S, Truth, read_truth
from hydrofix.fusion_center.tracking.measurements import Measurements, Relation

log = logging.getLogger(__name__)

LEAP = 20
"""Truth that is off its neighbours by so many usual moves is a glitch."""
SHORTEST_PASS = 0.5
"""In radii of the array."""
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

    def check_reach(self, nodes_m: Floats) -> None:
        """Raises UserError unless the vessel moved enough to show how levels change with place."""
        pass_m = 2 * radius_m(self.position_m[self.has_vessel])
        if pass_m < (least_m := SHORTEST_PASS * radius_m(nodes_m)):
            raise UserError(
                f"The vessel stayed within {pass_m:.0f} m, so a gain cannot be told from a range. "
                f"Drive through the array, for {least_m:.0f} m at the very least."
            )

    def intervals_s(self, step_s: float, pause_s: float) -> tuple[Floats, Booleans]:
        """The time since the last row, as a model is told it, and whether a track runs on there."""
        elapsed_s = np.diff(self.time_s, prepend=-np.inf)
        follows = (np.diff(self.track, prepend=-1) == 0) & (elapsed_s <= pause_s)
        return np.where(follows, np.maximum(elapsed_s, step_s), step_s), follows

    def spells(self, count: int) -> Integers:
        """Each row's number among consecutive spells of time, with like shares of the vessel."""
        before: Integers = np.cumsum(self.has_vessel) - self.has_vessel
        return np.minimum(before * count // self.has_vessel.sum(), count - 1)


class _Joined(NamedTuple):
    """Steps beside their truth, which is still in its own units."""

    time_s: Floats
    levels_db: Floats
    position: Floats
    starts_a_track: Booleans
    geographic: bool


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
    if len({part.geographic for part in parts}) > 1:
        raise UserError("Some tables give x and y, and others lat and lon. Use one kind in all.")
    time_s = np.concatenate([part.time_s for part in parts])
    levels_db = np.concatenate([part.levels_db for part in parts])
    position = np.concatenate([part.position for part in parts])
    track = np.concatenate([part.starts_a_track for part in parts]).cumsum()
    frame = _frame_for(site, position) if parts[0].geographic else None
    position_m = frame.to_metres(position) if frame else position
    # Tracks stay whole, and come in the order in which they began.
    begun_s = np.full(track[-1] + 1, np.inf)
    np.minimum.at(begun_s, track, time_s)
    survey = Survey(time_s, levels_db, position_m, track, frame)
    return _checked(site, survey.rows(np.argsort(begun_s[track], kind="stable")))


def _joined(site: Site, measurements: Measurements, truth_path: Path) -> _Joined:
    span_s = measurements.span_s()
    truth = read_truth(truth_path, site.zone, span_s)
    time_s, levels_db, starts = _steps_during(measurements, truth)
    position, known = truth.at(time_s)
    if not known.any():
        raise truth.no_overlap("measurements", span_s)
    starts = np.diff(np.cumsum(starts)[known], prepend=-1) > 0
    return _Joined(time_s[known], levels_db[known], position[known], starts, truth.geographic)


def _steps_during(measurements: Measurements, truth: Truth) -> tuple[Floats, Floats, Booleans]:
    """Times, levels and where tracks start, of the steps that have a row of truth near them."""
    rows: list[tuple[float, Floats, bool]] = []
    starts = False
    for (end_s, levels_db, _), relation in measurements.steps(truth.span_s, fewest_nodes=0):
        starts |= relation is Relation.STARTS_A_TRACK
        if np.ptp(truth.time_s.searchsorted([end_s - LONGEST_GAP_S, end_s + LONGEST_GAP_S])) == 0:
            continue
        if relation is Relation.REVISES and rows:
            starts |= rows.pop()[2]
        rows.append((end_s, levels_db, starts))
        starts = False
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
    _check_length(survey)
    places_m = survey.position_m[survey.has_vessel]
    middle_m = np.median(site.positions_m[:, :2] if site.placed else places_m, axis=0)
    far_m = np.linalg.norm(places_m - middle_m, axis=1)
    if np.median(far_m) > MAX_RADIUS_M:
        raise UserError(
            f"The truth lies {np.median(far_m) / 1000:,.0f} km from the nodes. "
            "Check the site's origin, and that lat and lon are not swapped."
        )
    usual_m = np.percentile(np.linalg.norm(np.diff(places_m, axis=0), axis=1), 90)
    leap_m = np.linalg.norm(places_m - median_filter(places_m, (5, 1), mode="mirror"), axis=1)
    stray = np.zeros(len(survey.time_s), bool)
    stray[survey.has_vessel] = (far_m > MAX_RADIUS_M) | (leap_m > LEAP * usual_m + 1)
    if stray.any():
        log.warning("Leaving out %d steps whose truth leaps far off the track.", stray.sum())
    survey = _without_false_quiet(survey.rows(~stray))
    _check_length(survey)
    return survey


def _check_length(survey: Survey) -> None:
    heard = survey.has_vessel[:, None] & ~np.isnan(survey.levels_db[..., 0])
    if (rows := int(heard.any(axis=1).sum())) < FEWEST_ROWS:
        raise UserError(
            f"Only {rows} steps have both levels and a vessel's position. "
            f"Give a longer survey, of at least {FEWEST_ROWS}."
        )


def _without_false_quiet(survey: Survey) -> Survey:
    """Blank truth means no vessel, but a GPS that drops out leaves blanks too."""
    loudest_db = np.fmax.reduce(survey.levels_db[..., 0], axis=1)
    as_loud = ~survey.has_vessel & (loudest_db > np.nanpercentile(loudest_db[survey.has_vessel], 5))
    if as_loud.any():
        log.warning(
            "Leaving out %d steps with blank truth that sound like the vessel.", as_loud.sum()
        )
    # If many do, the rest cannot be trusted to be noise either.
    doubted = ~survey.has_vessel if as_loud.sum() > (~survey.has_vessel).sum() / 2 else as_loud
    return survey.rows(~doubted)

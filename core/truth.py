"""Where the vessel really was: from a table, a GPX track, an NMEA log or the bridge's output."""

import json
import logging
import re
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Self

import numpy as np

from hydrofix.core.arrays import Booleans, Floats
from hydrofix.core.errors import UserError
from hydrofix.core.gps import read_gpx, read_nmea
from hydrofix.core.table_kinds import read_truth_table
from hydrofix.core.times import DAY_S, format_time, parse_time

log = logging.getLogger(__name__)

LONGEST_GAP_S = 30
SAME_TIME_S = 0.001
_SENTENCE = re.compile(rb"[$!][A-Z]{5},")

Span = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Truth:
    """Rows that share a time are several vessels."""

    time_s: Floats
    """(rows,), sorted."""
    position: Floats
    """(rows, 2), NaN where there was no vessel."""
    geographic: bool
    """Whether a position is lat, lon in degrees rather than x, y in metres."""

    @classmethod
    def of(cls, rows: Floats, geographic: bool) -> Self:
        """From rows of a time and a position, in any order."""
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        return cls(rows[:, 0], rows[:, 1:], geographic)

    @property
    def span_s(self) -> Span:
        return float(self.time_s[0]), float(self.time_s[-1])

    def at(self, time_s: Floats) -> tuple[Floats, Booleans]:
        """Positions (times, 2) between the rows, and whether the truth covers each time."""
        rows_s, rows = self.time_s, self.position
        clash = (np.diff(rows_s) == 0) & (abs(np.diff(rows, axis=0)) > 0).any(axis=1)
        if clash.any():
            raise UserError(
                f"The truth has two positions at {format_time(rows_s[clash.argmax()])}. "
                "Give one vessel at a time."
            )
        before = (rows_s.searchsorted(time_s + SAME_TIME_S) - 1).clip(0)
        on_a_row = abs(time_s - rows_s[before]) <= SAME_TIME_S
        after = np.where(on_a_row, before, np.minimum(before + 1, len(rows_s) - 1))
        gap_s = rows_s[after] - rows_s[before]
        between = (rows_s[before] < time_s) & (time_s < rows_s[after]) & (gap_s <= LONGEST_GAP_S)
        # Between a row with a vessel and one without, there is no telling.
        between &= np.isnan(rows[before, 0]) == np.isnan(rows[after, 0])
        share = (time_s - rows_s[before]) / np.maximum(gap_s, SAME_TIME_S)
        return rows[before] + share[:, None] * (rows[after] - rows[before]), on_a_row | between

    def no_overlap(self, what: str, span_s: Span) -> UserError:
        return UserError(
            f"The {what} run from {_text(span_s)} and the truth from {_text(self.span_s)}, with no "
            f"row of truth at any of their times, or two within {LONGEST_GAP_S} s around it. Check "
            "the files, and their time zones."
        )


def read_truth(path: Path, zone: tzinfo = UTC, during_s: Span | None = None) -> Truth:
    """Bare times are in `zone`. A log with no date is put on the day that best fits `during_s`."""
    with path.open("rb") as file:
        opening = file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    if opening.startswith(b"{"):
        return Truth.of(_bridge_rows(path), geographic=False)
    if opening.startswith(b"<"):
        return Truth.of(read_gpx(path), geographic=True)
    if not _SENTENCE.search(opening):
        return Truth.of(*read_truth_table(path, zone))
    rows, dated = read_nmea(path)
    if not dated and during_s:
        rows[:, 0] += _likeliest_day_s(path, rows[:, 0], during_s)
    return Truth.of(rows, geographic=True)


def _likeliest_day_s(path: Path, time_s: Floats, during_s: Span) -> float:
    first_s, last_s = during_s
    days_s = DAY_S * np.arange((first_s - time_s[-1]) // DAY_S, last_s // DAY_S + 1)
    overlaps_s = np.minimum(days_s + time_s[-1], last_s) - np.maximum(days_s + time_s[0], first_s)
    if (overlaps_s > 0).sum() > 1:
        raise UserError(
            f"{path} has no date, and its times fit several days from {_text(during_s)}. Give a "
            "log with RMC or ZDA sentences, or only that day's measurements."
        )
    day_s = float(days_s[overlaps_s.argmax()])
    log.warning("%s has no date. It is taken to start at %s.", path, format_time(day_s + time_s[0]))
    return day_s


def _bridge_rows(path: Path) -> Floats:
    try:
        with path.open("rb") as file:
            rows = [
                (parse_time(line["time"]), *(line["position_m"] or (np.nan, np.nan))[:2])
                for line in map(json.loads, filter(bytes.strip, file))
                if line["type"] == "truth"
            ]
        return np.array(rows, float)[:, :3]
    except ValueError, LookupError, TypeError, AttributeError:
        raise UserError(f"{path} is not what `hydrofix sim` prints, nor a table.") from None


def _text(span_s: Span) -> str:
    return " to ".join(map(format_time, span_s))

"""A GPS receiver's files, as rows of Unix time, latitude and longitude."""

import calendar
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import gpxpy
import gpxpy.gpx
import numpy as np
import pynmea2

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError
from hydrofix.core.times import DAY_S, unix_time

LONGEST_LAG_S = 60
"""By which one instrument's sentences may trail another's in the same log."""


def read_gpx(path: Path) -> Floats:
    """The timed points of its tracks, or else its timed waypoints."""
    try:
        gpx = gpxpy.parse(path.read_text(encoding="utf-8-sig", errors="replace").lstrip())
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise UserError(f"{path} is not valid GPX: {error}.") from None
    for points in (list(gpx.walk(only_points=True)), gpx.waypoints):
        timed = [(one.time, one.latitude, one.longitude) for one in points if one.time]
        if rows := [(unix_time(moment, UTC), lat, lon) for moment, lat, lon in timed]:
            return _once_each(np.array(rows))
    raise UserError(f"{path} has no point with a time. Export the recorded track, not a route.")


def read_nmea(path: Path) -> tuple[Floats, bool]:
    """Its valid fixes, and whether it names a date. If not, times count from its first midnight."""
    kinds: dict[str, list[list[float]]] = defaultdict(list)
    midnight_s, last_s, dated = 0, None, False
    for kind, of_day_s, stated_s, lat_lon in _sentences(path):
        if last_s is not None and of_day_s < last_s - DAY_S / 2:
            midnight_s += DAY_S
        elif last_s is not None and of_day_s > last_s + DAY_S - LONGEST_LAG_S:
            midnight_s -= DAY_S
        last_s = of_day_s
        if stated_s is not None:
            if not dated:  # the rows so far counted from a midnight of 0
                for row in chain(*kinds.values()):
                    row[0] += stated_s - midnight_s
            midnight_s, dated = stated_s, True
        if lat_lon:
            kinds[kind].append([midnight_s + of_day_s, *lat_lon])
    if not kinds:
        raise UserError(f"{path} has no valid fix in an RMC, GGA or GLL sentence.")
    # Kinds differ in their rounding, and talkers in their antenna, so one alone is read.
    return _once_each(np.array(max(kinds.values(), key=len))), dated


class _Sentence(NamedTuple):
    kind: str
    """With its talker."""
    of_day_s: float
    midnight_s: int | None
    """In Unix time, if it names a date."""
    lat_lon: tuple[float, float] | None


def _sentences(path: Path) -> Iterator[_Sentence]:
    """Damaged, void and foreign ones are passed over."""
    with path.open(encoding="ascii", errors="replace") as file:
        for line in file:
            text = line[line.find("$") :].strip()
            is_fix = text[3:6] in {"RMC", "GGA", "GLL"}
            if not (is_fix or text[3:6] == "ZDA"):
                continue
            with suppress(ValueError, TypeError, AttributeError):
                message = pynmea2.parse(text)
                if is_fix and not (message.is_valid and message.lat and message.lon):
                    continue
                clock, midnight_s = message.timestamp, None
                of_day_s = 3600 * clock.hour + 60 * clock.minute + clock.second
                if date := getattr(message, "datestamp", None):
                    year = date.year + 2000 * (date.year < 100)  # some give ZDA's only two digits
                    midnight_s = calendar.timegm((year, date.month, date.day, 0, 0, 0))
                lat_lon = (message.latitude, message.longitude) if is_fix else None
                yield _Sentence(text[:6], of_day_s + clock.microsecond / 1e6, midnight_s, lat_lon)


def _once_each(rows: Floats) -> Floats:
    """Receivers that are faster than their time stamps repeat them."""
    return rows[np.unique(rows[:, 0], return_index=True)[1]]

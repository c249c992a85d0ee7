"""A GPS receiver's files, as rows of Unix time, latitude and longitude."""

import calendar
from collections import defaultdict
from contextlib import suppress
from datetime import UTC
from pathlib import Path

import gpxpy
import gpxpy.gpx
import numpy as np
import pynmea2

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError

DAY_S = 86_400


def read_gpx(path: Path) -> Floats:
    """The timed points of its tracks, or else its timed waypoints."""
    try:
        gpx = gpxpy.parse(path.read_text(encoding="utf-8-sig", errors="replace").lstrip())
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise UserError(f"{path} is not valid GPX: {error}.") from None
    for points in (list(gpx.walk(only_points=True)), gpx.waypoints):
        if rows := [
            (
                one.time.replace(tzinfo=one.time.tzinfo or UTC).timestamp(),
                one.latitude,
                one.longitude,
            )
            for one in points
            if one.time
        ]:
            return _once_each(np.array(rows))
    raise UserError(f"{path} has no point with a time. Export the recorded track, not a route.")


def read_nmea(path: Path) -> tuple[Floats, bool]:
    """Its valid fixes, and whether it names a date. If not, times count from its first midnight.

    Damaged and foreign sentences are passed over.
    """
    kinds: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    midnight_s, last_s, dated = 0, None, False
    with path.open(encoding="ascii", errors="replace") as file:
        for line in file:
            sentence = line[line.find("$") :].strip()
            if sentence[3:6] not in {"RMC", "GGA", "GLL", "ZDA"}:
                continue
            with suppress(ValueError, TypeError, AttributeError):
                message = pynmea2.parse(sentence)
                if sentence[3:6] != "ZDA" and not (
                    message.is_valid and message.lat and message.lon
                ):
                    continue
                clock = message.timestamp
                of_day_s = 3600 * clock.hour + 60 * clock.minute + clock.second
                of_day_s += clock.microsecond / 1e6
                if last_s is not None and of_day_s < last_s - DAY_S / 2:
                    midnight_s += DAY_S
                last_s = of_day_s
                if date := getattr(message, "datestamp", None):
                    # Some receivers give ZDA's year only two digits.
                    stated_s = calendar.timegm(
                        (date.year + 2000 * (date.year < 100), date.month, date.day, 0, 0, 0)
                    )
                    if not dated:  # the rows so far counted from a midnight of 0
                        for rows in kinds.values():
                            rows[:] = [(at + stated_s - midnight_s, *rest) for at, *rest in rows]  # type: ignore[misc]
                    midnight_s, dated = stated_s, True
                if sentence[3:6] != "ZDA":
                    place = message.latitude, message.longitude
                    kinds[sentence[:6]].append((midnight_s + of_day_s, *place))
    if not kinds:
        raise UserError(f"{path} has no valid fix in an RMC, GGA or GLL sentence.")
    # Kinds differ in their rounding, and talkers in their antenna, so one alone is read.
    return _once_each(np.array(max(kinds.values(), key=len))), dated


def _once_each(rows: Floats) -> Floats:
    """Receivers that are faster than their time stamps repeat them."""
    return rows[np.unique(rows[:, 0], return_index=True)[1]]

"""Stored fixes, walls and alerts as flat rows, and those as CSV."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any

from hydrofix.core.geometry import LocalFrame
from hydrofix.core.times import format_time
from hydrofix.fusion_center.alert import Alert
from hydrofix.fusion_center.outputs.text import no_formula
from hydrofix.fusion_center.tracking.fix import Fix

Row = dict[str, Any]

COLUMNS = {
    "fixes": (
        *("time", "status", "east_m", "north_m", "up_m", "lat", "lon", "speed_mps", "course_deg"),
        *("nodes", "var_east_m2", "cov_m2", "var_north_m2", "reason"),
    ),
    "walls": (
        *("time", "wall", "range_m", "range_std_m", "theta_deg", "theta_std_deg", "snr_db"),
        *("normal_east", "normal_north", "normal_up"),
    ),
    "alerts": (
        *("time", "id", "kind", "subject", "text", "east_m", "north_m", "lat", "lon"),
        *("ended", "acknowledged"),
    ),
}


def fix_row(fix: Fix, frame: LocalFrame | None) -> Row:
    (east, both), (_, north) = fix.covariance_m2 or ((None, None), (None, None))
    lat_lon = fix.lat_lon
    if fix.position_m and frame and not lat_lon:  # the site was given its origin later
        lat_lon = frame.to_degrees(*fix.position_m[:2])
    values = (
        *(format_time(fix.time_s), fix.status.value),
        *(fix.position_m or (None,) * 3),
        *(lat_lon or (None,) * 2),
        *(fix.speed_mps, fix.course_deg, fix.nodes, east, both, north, fix.reason),
    )
    return dict(zip(COLUMNS["fixes"], values, strict=True))


def wall_rows(ping: dict[str, Any]) -> Iterator[Row]:
    for number, wall in enumerate(ping.get("boundaries", ()), start=1):
        values = ping["time"], number, *map(wall.get, COLUMNS["walls"][2:-3]), *wall["normal"]
        yield dict(zip(COLUMNS["walls"], values, strict=True))


def alert_row(alert: Alert, frame: LocalFrame | None) -> Row:
    fields = alert.as_json()
    place_m = fields["position_m"]
    lat, lon = frame.to_degrees(*place_m) if place_m and frame else (None, None)
    fields |= {"east_m": alert.east_m, "north_m": alert.north_m, "lat": lat, "lon": lon}
    return {name: fields[name] for name in COLUMNS["alerts"]}


class _Echo:
    """A file that hands back what is written, which `csv.writer` then returns."""

    def write(self, line: str) -> str:
        return line


def csv_lines(table: str, rows: Iterable[Row]) -> Iterator[str]:
    writer = csv.writer(_Echo())
    yield writer.writerow(COLUMNS[table])
    for row in rows:
        yield writer.writerow(map(no_formula, row.values()))

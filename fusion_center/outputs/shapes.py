"""Stored results as shapes on the globe, which GeoJSON and GPX then write."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.geometry import LocalFrame, waterline
from hydrofix.fusion_center.outputs.tables import Row, fix_row, wall_rows
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.tracking.fix import Fix

LONGEST_STEP_S = 1.5
"""Steps last a second at most, so fixes further apart have a gap between them."""


class Shape(NamedTuple):
    kind: Literal["node", "zone", "wall", "alert"]
    name: str
    lat_lon: list[tuple[float, float]]
    """One point, a line's two ends, or a ring that runs anticlockwise and is closed."""
    row: Row


def site_shapes(plan: Plan, frame: LocalFrame) -> Iterator[Shape]:
    for node_id, place_m in plan.nodes_m.items():
        if place_m:
            yield Shape("node", node_id, [frame.to_degrees(*place_m)], {})
    for name, corners_m in plan.zones_m.items():
        ring_m = np.vstack([corners_m, corners_m[0]])
        twice_area_m2 = ring_m[:-1, 0] @ ring_m[1:, 1] - ring_m[1:, 0] @ ring_m[:-1, 1]
        yield Shape("zone", name, _on_globe(ring_m[:: 1 if twice_area_m2 > 0 else -1], frame), {})


def wall_shapes(ping: dict[str, Any], frame: LocalFrame) -> Iterator[Shape]:
    """A wall has no known ends, so each is drawn as far as the search reached."""
    for row in wall_rows(ping):
        normal, grid = [row[f"normal_{axis}"] for axis in ("east", "north", "up")], ping["grid"]
        ends = []
        if line := waterline(normal, row["range_m"], grid["centre_m"]):
            foot_m, direction = line
            ends = _on_globe(foot_m + np.outer((-1, 1), grid["reach_m"] * direction), frame)
        yield Shape("wall", f"wall {row['wall']}", ends, row)


def alert_shape(row: Row) -> Shape:
    lat_lon = [] if row["lat"] is None else [(row["lat"], row["lon"])]
    return Shape("alert", row["text"], lat_lon, row)


def passages(fixes: Iterable[Fix], frame: LocalFrame) -> Iterator[Iterator[Row]]:
    """Each unbroken run of fixes that have a position."""
    number, before_s = 0, -np.inf

    def passage_of(fix: Fix) -> int | None:
        nonlocal number, before_s
        number, before_s = number + (fix.time_s - before_s > LONGEST_STEP_S), fix.time_s
        return number if fix.position_m else None

    for passage, run in itertools.groupby(fixes, passage_of):
        if passage is not None:
            yield (fix_row(fix, frame) for fix in run)


def _on_globe(points_m: Floats, frame: LocalFrame) -> list[tuple[float, float]]:
    return [frame.to_degrees(*point_m) for point_m in points_m.tolist()]

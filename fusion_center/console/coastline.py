"""A coastline from a GeoJSON file, in the site's metres."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.fusion_center.plan import Plan

MAX_BYTES = 50_000_000
MAX_POINTS = 200_000
NEAR_M = 100_000


class Coastline(NamedTuple):
    lines_m: list[list[list[float]]]
    """Each is points east and north."""
    land: list[list[int]]
    """For each polygon, which of the lines are its rings."""


def read_coastline(site: Site, plan: Plan) -> Coastline:
    """Keeps the lines and polygons that come near the site."""
    coastline = Coastline([], [])
    if site.console.coastline is None:
        return coastline
    path, frame = site.folder / site.console.coastline, plan.frame_for("A coastline")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"The coastline {path} is over 50 MB. Cut it to the site's surroundings.")
    try:
        shapes = [
            (is_land, [np.array([point[1::-1] for point in line], float) for line in lines if line])
            for is_land, lines in _shapes(json.loads(path.read_bytes()))
        ]
        in_degrees = all(
            (abs(line[:, [0, 1]]) <= (90, 360)).all() for _, lines in shapes for line in lines
        )
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise UserError(f"The coastline {path} is not GeoJSON. Export it as that.") from None
    for is_land, lines in shapes if in_degrees else ():  # with none, it is refused below
        lines_m = [frame.to_metres(line) for line in lines]
        if lines_m and plan.distance_m(np.vstack(lines_m)).min() < NEAR_M:
            if is_land:
                coastline.land.append([len(coastline.lines_m) + n for n in range(len(lines_m))])
            coastline.lines_m.extend(line.round(2).tolist() for line in lines_m)
    if not coastline.lines_m:
        raise UserError(
            f"The coastline {path} has no line or polygon within 100 km of the site. Its points "
            "must be [longitude, latitude] in WGS 84 (EPSG:4326)."
        )
    if sum(map(len, coastline.lines_m)) > MAX_POINTS:
        raise UserError(
            f"The coastline {path} has over {MAX_POINTS:,} points near the site. Cut it, or "
            "simplify it."
        )
    return coastline


def _shapes(thing: Any) -> Iterator[tuple[bool, Any]]:
    """Each polygon's rings, or some lines, after whether it is a polygon."""
    match thing and thing["type"]:
        case "FeatureCollection" | "GeometryCollection":
            for part in thing.get("features") or thing.get("geometries", ()):
                yield from _shapes(part)
        case "Feature":
            yield from _shapes(thing["geometry"])
        case "LineString":
            yield False, [thing["coordinates"]]
        case "MultiLineString":
            yield from ((False, [line]) for line in thing["coordinates"])
        case "Polygon":
            yield True, thing["coordinates"]
        case "MultiPolygon":
            yield from ((True, rings) for rings in thing["coordinates"])

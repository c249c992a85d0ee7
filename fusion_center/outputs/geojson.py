"""GeoJSON (RFC 7946), written a feature at a time so that a month fits in memory."""

import itertools
import json
from collections.abc import Iterable, Iterator

from hydrofix.fusion_center.outputs.shapes import Shape
from hydrofix.fusion_center.outputs.tables import Row

MAX_LINE_POINTS = 10_000


def lines(shapes: Iterable[Shape], passages: Iterable[Iterable[Row]]) -> Iterator[str]:
    tracks = itertools.chain.from_iterable(map(_of_passage, passages))
    yield '{"type": "FeatureCollection", "features": ['
    for number, feature in enumerate(itertools.chain(map(_of_shape, shapes), tracks)):
        yield f"{',' * bool(number)}\n{json.dumps(feature, allow_nan=False)}"
    yield "\n]}\n"


def _of_shape(shape: Shape) -> Row:
    points = [[lon, lat] for lat, lon in shape.lat_lon]
    properties = shape.row | {"layer": shape.kind, "name": shape.name}
    if shape.kind == "zone":
        return _feature("Polygon", [points], properties)
    if shape.kind == "wall":
        return _feature("LineString", points, properties)
    return _feature("Point", points and points[0], properties)


def _of_passage(fixes: Iterable[Row]) -> Iterator[Row]:
    """A point for each fix, and a line through them."""
    line: list[Row] = []
    for fix in fixes:
        if line and abs(fix["lon"] - line[-1]["lon"]) > 180:  # or it would circle the globe
            yield from _track(line)
            line = []
        elif len(line) == MAX_LINE_POINTS:
            yield from _track(line)
            line = line[-1:]
        line.append(fix)
        yield _feature("Point", [fix["lon"], fix["lat"]], fix | {"layer": "fix"})
    yield from _track(line)


def _track(fixes: list[Row]) -> Iterator[Row]:
    if len(fixes) > 1:
        properties = {"layer": "track", "time": fixes[0]["time"], "ended": fixes[-1]["time"]}
        yield _feature("LineString", [[fix["lon"], fix["lat"]] for fix in fixes], properties)


def _feature(kind: str, coordinates: object, properties: Row) -> Row:
    geometry = {"type": kind, "coordinates": coordinates} if coordinates else None
    return {"type": "Feature", "geometry": geometry, "properties": properties}

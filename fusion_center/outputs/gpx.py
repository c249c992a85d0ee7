"""GPX 1.1, written a point at a time so that a month fits in memory."""

from collections.abc import Iterable, Iterator
from xml.sax.saxutils import escape

from hydrofix.fusion_center.outputs.shapes import Shape
from hydrofix.fusion_center.outputs.tables import Row
from hydrofix.fusion_center.outputs.text import printable


def lines(name: str, shapes: Iterable[Shape], passages: Iterable[Iterable[Row]]) -> Iterator[str]:
    """Points become waypoints and must come first, and lines become routes."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<gpx version="1.1" creator="hydrofix" xmlns="http://www.topografix.com/GPX/1/1">\n'
    for shape in shapes:
        named = f"{_name(shape.name)}<type>{shape.kind}</type>"
        if len(shape.lat_lon) > 1:
            points = "".join(_point("rtept", *place) for place in shape.lat_lon)
            yield f"<rte>{named}\n{points}</rte>\n"
        elif shape.lat_lon:
            yield _point("wpt", *shape.lat_lon[0], shape.row.get("time"), named)
    yield f"<trk>{_name(name)}\n"
    for fixes in passages:
        yield "<trkseg>\n"
        yield from (_point("trkpt", fix["lat"], fix["lon"], fix["time"]) for fix in fixes)
        yield "</trkseg>\n"
    yield "</trk>\n</gpx>\n"


def _name(text: str) -> str:
    return f"<name>{escape(printable(text))}</name>"


def _point(tag: str, lat: float, lon: float, time: str | None = None, more: str = "") -> str:
    timed = f"<time>{time}</time>" if time else ""
    return f'<{tag} lat="{lat:.8f}" lon="{lon:.8f}">{timed}{more}</{tag}>\n'

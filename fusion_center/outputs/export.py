"""A stored span as a file's text. `hydrofix export` and the console's download both come here."""

import json
from collections.abc import Iterable, Iterator

from hydrofix.core.errors import UserError
from hydrofix.fusion_center.history import History, Span
from hydrofix.fusion_center.outputs import geojson, gpx, shapes, tables
from hydrofix.fusion_center.outputs.tables import COLUMNS, Row
from hydrofix.fusion_center.plan import Plan

MEDIA_TYPES = {
    "csv": "text/csv",
    "geojson": "application/geo+json",
    "gpx": "application/gpx+xml",
    "jsonl": "application/jsonl",
}


def export(history: History, plan: Plan, span: Span, form: str, table: str) -> Iterator[str]:
    """Raises UserError at once if it cannot be done, and reads the store as the text is taken."""
    for kind, name, known in [("format", form, [*MEDIA_TYPES]), ("table", table, [*COLUMNS])]:
        if name not in known:
            raise UserError(f"There is no {kind} {name!r}. Choose from: {', '.join(known)}.")
    if form == "jsonl":
        return (f"{json.dumps(message)}\n" for message in _messages(history, span, table))
    if form == "csv":
        return tables.csv_lines(table, _rows(history, plan, span, table))

    frame = plan.frame_for("GPX" if form == "gpx" else "GeoJSON")
    passages: Iterable[Iterable[Row]] = ()
    drawn: Iterable[shapes.Shape]
    if table == "fixes":
        drawn = shapes.site_shapes(plan, frame)
        passages = shapes.passages(history.fixes(span), frame)
    elif table == "walls":
        drawn = (wall for ping in history.pings(span) for wall in shapes.wall_shapes(ping, frame))
    else:
        drawn = map(shapes.alert_shape, _rows(history, plan, span, table))
    if form == "gpx":
        return gpx.lines(plan.name, drawn, passages)
    return geojson.lines(drawn, passages)


def _messages(history: History, span: Span, table: str) -> Iterator[Row]:
    if table == "fixes":
        return (fix.as_json() for fix in history.fixes(span))
    if table == "walls":
        return history.pings(span)
    return ({"type": "alert"} | alert.as_json() for alert in history.alerts(span))


def _rows(history: History, plan: Plan, span: Span, table: str) -> Iterator[Row]:
    if table == "fixes":
        return (tables.fix_row(fix, plan.frame) for fix in history.fixes(span))
    if table == "walls":
        return (row for ping in history.pings(span) for row in tables.wall_rows(ping))
    return (tables.alert_row(alert, plan.frame) for alert in history.alerts(span))

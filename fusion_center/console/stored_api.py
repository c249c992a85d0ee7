"""The API's routes for the past. Each runs on a thread, and reads the database."""

import itertools
import math
import re

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.core.times import format_time
from hydrofix.fusion_center.history import History, Span, read_span
from hydrofix.fusion_center.meter import listed
from hydrofix.fusion_center.outputs.export import MEDIA_TYPES, export
from hydrofix.fusion_center.plan import Plan

USUAL_MOST, MAX_MOST = 2000, 20_000
MAX_NODE_SECONDS = 200_000
PLUS_READ_AS_SPACE = re.compile(r"(?<=T)([\d:.]+) (?=\d\d(:?\d\d)?$)")


class StoredApi:
    def __init__(self, site: Site, plan: Plan, history: History) -> None:
        self._site, self._plan, self._history = site, plan, history
        self.routes = [
            Route("/api/span", self._stored_span),
            Route("/api/fixes", self._fixes),
            Route("/api/levels", self._levels),
            Route("/api/alerts", self._alerts),
            Route("/api/pings", self._pings),
            Route("/api/ping_times", self._ping_times),
            Route("/api/boundaries", self._boundaries),
            Route("/api/export", self._export),
        ]

    def _stored_span(self, _: Request) -> Response:
        span = self._history.span_s()
        first, last = map(format_time, span) if span else (None, None)
        return JSONResponse({"first": first, "last": last})

    def _fixes(self, request: Request) -> Response:
        fixes, slice_s = self._history.thinned_fixes(self._span(request), _most(request))
        return JSONResponse({"slice_s": slice_s, "fixes": [fix.as_json() for fix in fixes]})

    def _levels(self, request: Request) -> Response:
        (first_s, end_s), node_ids = self._span(request), self._site.node_ids
        if end_s - first_s > (longest_s := MAX_NODE_SECONDS // len(node_ids)):
            raise UserError(f"Give from and to, at most {longest_s} s apart.")
        first_s = math.floor(first_s)
        reading = self._history.levels(node_ids, first_s, math.ceil(end_s) - first_s)
        nodes = {
            node_id: {
                "level_db": listed(level_db, 1),
                "peak_hz": listed(peak_hz, 0),
                "frames": frames.tolist(),
                "clipped": clipped.tolist(),
            }
            for node_id, level_db, peak_hz, frames, clipped in zip(node_ids, *reading, strict=True)
        }
        return JSONResponse({"from": format_time(first_s), "nodes": nodes})

    def _alerts(self, request: Request) -> Response:
        most = _most(request)
        alerts = self._history.alerts_in_force(self._span(request), most + 1)
        latest = [alert.as_json() for alert in alerts[-most:]]
        return JSONResponse({"alerts": latest, "more": len(alerts) > most})

    def _pings(self, request: Request) -> Response:
        most = _most(request)
        pings = list(itertools.islice(self._history.pings(self._span(request)), most + 1))
        return JSONResponse({"pings": pings[:most], "more": len(pings) > most})

    def _ping_times(self, request: Request) -> Response:
        times_s, most = self._history.ping_times_s(self._span(request)), _most(request)
        return JSONResponse({"pings_s": times_s[:: len(times_s) // most + 1]})

    def _boundaries(self, request: Request) -> Response:
        survey = self._history.last_survey(self._span(request)[1])
        return JSONResponse(survey and survey.in_full())

    def _export(self, request: Request) -> Response:
        query = request.query_params
        form, table = query.get("format", "csv").lower(), query.get("table", "fixes").lower()
        text = export(self._history, self._plan, self._span(request), form, table)
        # Many lines at a time, since each piece costs a hand-over between threads.
        pieces = map("".join, itertools.batched(text, 1000, strict=False))
        saved_as = {"content-disposition": f'attachment; filename="{table}.{form}"'}
        return StreamingResponse(pieces, headers=saved_as, media_type=MEDIA_TYPES[form])

    def _span(self, request: Request) -> Span:
        query = request.query_params
        first, end = (PLUS_READ_AS_SPACE.sub(r"\1+", query.get(key, "")) for key in ("from", "to"))
        return read_span(first, end, self._site.zone)


def _most(request: Request) -> int:
    text = request.query_params.get("most", str(USUAL_MOST))
    if not (re.fullmatch(r"[0-9]{1,6}", text) and 0 < int(text) <= MAX_MOST):
        raise UserError(f"most must be a whole number from 1 to {MAX_MOST}.")
    return int(text)

"""The API's routes for the present: the site, the stream, pings, acknowledgements and metrics."""

import asyncio
import json
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from hydrofix.core.errors import UserError
from hydrofix.core.feed import Message
from hydrofix.fusion_center import control
from hydrofix.fusion_center.console.guard import PROTOCOL
from hydrofix.fusion_center.console.hub import Hub, trail_fixes
from hydrofix.fusion_center.console.metrics import Metrics
from hydrofix.fusion_center.console.process import Brief
from hydrofix.fusion_center.health import SILENCE_S, State

MAX_STREAMS = 200
MAX_BODY_BYTES = 50_000
TOO_MANY_STREAMS = f"{MAX_STREAMS} streams are open already. Close one."


class Seen(BaseModel):
    ids: Annotated[list[int], Field(max_length=5000)]


class LiveApi:
    def __init__(self, brief: Brief, hub: Hub) -> None:
        self._site, self._hub = brief.site, hub
        self._pinged_s = -math.inf
        self._metrics = Metrics(hub)
        description, coastline = _description(brief), brief.coastline._asdict()
        self.routes: list[BaseRoute] = [
            Route("/api/site", lambda _: JSONResponse(description)),
            Route("/api/coastline", lambda _: JSONResponse(coastline)),
            Route("/api/now", self._now),
            Route("/api/stream", self._events),
            WebSocketRoute("/api/stream", self._socket),
            Route("/api/ping", self._ping, methods=["POST"]),
            Route("/api/acknowledge", self._acknowledge, methods=["POST"]),
            Route("/metrics", self._scrape),
            Route("/healthz", self._healthz),
        ]

    async def _now(self, _: Request) -> Response:
        await self._first_report()
        return JSONResponse(self._hub.snapshot())

    async def _stream(self) -> AsyncGenerator[str]:
        with self._hub.follow() as follower:
            yield json.dumps(self._hub.snapshot())
            async for news in follower:
                yield news.text

    async def _events(self, _: Request) -> Response:
        if len(self._hub.followers) >= MAX_STREAMS:
            raise HTTPException(503, TOO_MANY_STREAMS)

        async def events() -> AsyncIterator[str]:
            async with aclosing(self._stream()) as stream:
                async for text in stream:
                    yield f"data: {text}\n\n"

        return StreamingResponse(events(), media_type="text/event-stream")

    async def _socket(self, socket: WebSocket) -> None:
        await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
        # A send raises RuntimeError once the server has closed the socket, for missed pongs.
        with suppress(WebSocketDisconnect, RuntimeError):
            if len(self._hub.followers) >= MAX_STREAMS:
                await socket.close(1013, TOO_MANY_STREAMS)
                return
            async with aclosing(self._stream()) as stream:
                async for text in stream:
                    await socket.send_text(text)
            await socket.close(1013, "The stream was read too slowly.")

    async def _ping(self, _request: Request) -> Response:
        _ = self._site.required_ping  # refuses a site with no [ping], before a turn is used up
        gap_s = self._site.console.ping_gap_s
        if (wait_s := self._pinged_s + gap_s - time.monotonic()) > 0:
            refusal = f"Pings are {gap_s:g} s apart at least. Wait {math.ceil(wait_s)} s."
            raise HTTPException(429, refusal, {"retry-after": str(math.ceil(wait_s))})
        self._pinged_s = time.monotonic()
        result = await run_in_threadpool(control.ping, self._site, self._site.network.listen)
        if result["type"] == "ping_failed":
            raise HTTPException(502, f"The ping failed. {result['reason']}")
        return JSONResponse(result)

    async def _acknowledge(self, request: Request) -> Response:
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES:
            raise UserError('Send a body such as {"ids": [1, 2]}, of up to 50 kB.')
        try:
            ids = Seen.model_validate_json(await request.body()).ids
        except ValidationError:
            raise UserError('Send JSON such as {"ids": [1, 2]}.') from None
        if unknown := set(ids) - set(self._hub.alerts):
            raise HTTPException(404, f"Alert {min(unknown)} is not among the current ones.")
        await run_in_threadpool(control.acknowledge, self._site, self._site.network.listen, ids)
        return JSONResponse({"acknowledged": ids})

    async def _scrape(self, _: Request) -> Response:
        await self._first_report()
        return Response(generate_latest(self._metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _healthz(self, _: Request) -> Response:
        await self._first_report()
        health = self._hub.health
        if health is None or self._hub.age_s > SILENCE_S:
            problems = ["The fusion center is not reporting."]
            return JSONResponse({"status": "failing", "problems": problems}, 503)
        problems = [
            f"Node {node_id}: {node['fault']}."
            for node_id, node in health["nodes"].items()
            if node["state"] != State.HEALTHY
        ]
        if health["store_fault"]:
            problems.insert(0, f"Storage: {health['store_fault']}.")
            return JSONResponse({"status": "failing", "problems": problems}, 503)
        return JSONResponse({"status": "degraded" if problems else "ok", "problems": problems})

    async def _first_report(self) -> None:
        """So that a caller who comes just after the start is not told of a failure."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._hub.reported.wait(), SILENCE_S)


def _description(brief: Brief) -> Message:
    site, plan = brief.site, brief.plan
    return {
        "hydrofix": version("hydrofix"),
        "name": plan.name,
        "origin": plan.frame and asdict(plan.frame),
        "nodes": [{"id": name, "position_m": place} for name, place in plan.nodes_m.items()],
        "zones": [{"name": name, "corners_m": at.tolist()} for name, at in plan.zones_m.items()],
        "coverage_m": plan.coverage_m,
        "emitter_m": plan.emitter_m,
        "max_range_m": site.ping and site.ping.max_range_m,
        "sound_speed_mps": site.sound_speed_mps,
        "step_s": site.tracker.step_s,
        "trail_fixes": trail_fixes(site),
        "coastline_points": sum(map(len, brief.coastline.lines_m)),
    }

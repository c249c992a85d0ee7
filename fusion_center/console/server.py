"""The console's event loop: the feed comes in, and the page, the API and the outputs go out."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from hydrofix.core.errors import UserError
from hydrofix.fusion_center.console.guard import Guard
from hydrofix.fusion_center.console.hub import Hub
from hydrofix.fusion_center.console.live_api import LiveApi
from hydrofix.fusion_center.console.process import Brief
from hydrofix.fusion_center.console.relay import relay
from hydrofix.fusion_center.console.stored_api import StoredApi
from hydrofix.fusion_center.control import NoAnswerError
from hydrofix.fusion_center.history import History

STATIC = Path(__file__).with_name("static")
FAREWELL_S = 0.05

AtEnd = Callable[[Callable[[], None]], None]


def serve(brief: Brief, at_end: AtEnd) -> None:
    """`at_end` takes what another thread must call before the process ends."""
    # A refused or broken request is the caller's to see, and must not fill a month's log.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    asyncio.run(_run(brief, at_end))


async def _run(brief: Brief, at_end: AtEnd) -> None:
    history = History(brief.database)
    hub = Hub(brief.site, history)
    loop = asyncio.get_running_loop()

    def farewell() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(hub.take, {"type": "stopped"})
        time.sleep(FAREWELL_S)

    at_end(farewell)
    app = Starlette(
        routes=[
            *LiveApi(brief, hub).routes,
            *StoredApi(brief.site, brief.plan, history).routes,
            Mount("/", StaticFiles(directory=STATIC, html=True)),
        ],
        middleware=[Middleware(Guard, brief.token), Middleware(GZipMiddleware, compresslevel=2)],
        exception_handlers={HTTPException: _refusal, UserError: _refusal},
    )
    config = uvicorn.Config(
        app,
        ws="websockets-sansio",
        ws_max_size=1024,
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=0,
    )
    # If any of them fails the process ends, and the fusion center starts another.
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(hub.listen())
        for output in brief.site.outputs:
            tasks.create_task(relay(output, brief.plan, hub, brief.output_sockets.get(output.to)))
        await uvicorn.Server(config).serve([socket.socket(fileno=brief.web_socket)])


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 503 if isinstance(error, NoAnswerError) else 400)

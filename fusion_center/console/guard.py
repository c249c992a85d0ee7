"""Who may use the console: its own page and programs, and never another page in the browser.

The token travels in a header and not in a cookie, so a browser never adds it to another page's
request. Without a token the Host header must name loopback, or a hostile name that resolves to
127.0.0.1 would count as the console's own origin.
"""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PAGE_FILE = re.compile(r"/([\w-]+\.(html|css|js|svg))?")
"""They hold nothing of the site, and the page must load to ask for the token."""
PROTOCOL = "hydrofix"
"""A browser's WebSocket can set no header but its subprotocols: this one, and then the token."""
RESPONSE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        if scope["type"] == "websocket" and (refusal or scope["path"] != "/api/stream"):
            await send({"type": "websocket.close"})
        else:
            await (refusal or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not (self._token or LOOPBACK.fullmatch(host)):
            mend = "Open it as localhost, or set token = true under [console] in the site file."
            return JSONResponse({"error": f"The console has no such name. {mend}"}, 403)
        if PAGE_FILE.fullmatch(scope["path"]):
            return None
        is_own = headers.get("origin") in {None, f"http://{host}", f"https://{host}"}
        if not is_own or headers.get("sec-fetch-site", "none") not in {"none", "same-origin"}:
            return JSONResponse({"error": "Another web page may not use the console."}, 403)
        given = [*headers.get("authorization", "").split()[-1:], *scope.get("subprotocols", ())]
        if self._token and not any(
            hmac.compare_digest(one.encode(), self._token.encode()) for one in given
        ):
            error = "Send the header `Authorization: Bearer TOKEN`, with keys/console.token."
            return JSONResponse({"error": error}, 401, {"www-authenticate": "Bearer"})
        return None

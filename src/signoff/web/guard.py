"""Who may use the app.

No cookie is a credential: a browser sends cookies to every port of a host, and an agent can listen on one. The page
keeps the token in its origin's storage, which the port is part of, and sends it in a header.
"""

import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.hub.callers import reply
from signoff.web import rendering
from signoff.web.desk import Desk

_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "worker-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, desk: Desk) -> None:
        self._app, self._desk = app, desk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope["path"].startswith(f"{rendering.STATIC}/")

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "max-age=31536000, immutable" if is_static else "no-store"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        await (self._refusal(Request(scope), is_static) or self._app)(scope, receive, hardened)

    def _refusal(self, request: Request, is_static: bool) -> Response | None:
        host = request.headers.get("host", "")
        # Any port, for a tunnel may have another. A name that is not ours means DNS rebinding.
        if host.partition(":")[0] not in _HOSTS:
            return reply({"error": f"The app answers only as {' or '.join(_HOSTS)}."}, 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return reply({"error": "The request comes from another origin."}, 403)
        if is_static:
            return None
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = given or (request.query_params.get("token", "") if request.method == "GET" else "")
        if secrets.compare_digest(given.encode(errors="replace"), self._desk.token.encode()):
            self._desk.hub.used = time.monotonic()
            return None
        if request.scope["path"].startswith("/api/"):
            return reply({"error": "This needs the token from the URL that `signoff ui` prints."}, 401)
        # This page asks again, with the token if the browser has it.
        return rendering.html(rendering.render("locked", rendering.language(request), {}), 401)

"""The hub's HTTP interface. Who is calling is taken from the bearer token, never from the request's body."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from starlette.applications import Starlette
from starlette.authentication import AuthCredentials, AuthenticationBackend, AuthenticationError, SimpleUser
from starlette.middleware import Middleware
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute

from signoff import __version__
from signoff.errors import SignoffError
from signoff.hub import journal, link
from signoff.hub.core import Hub
from signoff.plans.inputs import Command, Refused
from signoff.plans.records import PERSON, Run, Spec
from signoff.worker import messages
from signoff.worker.address import Address

HEARTBEAT = 10
_WORKER_WAIT = 30


class _Body(msgspec.Struct):
    key: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
    """Random. A request that is sent again with the same key takes effect once."""
    env: dict[str, str]


class _StartBody(_Body):
    spec: Spec


class _CommandBody(_Body):
    command: Command


class _Tokens(AuthenticationBackend):
    def __init__(self, address: Address) -> None:
        self._address = address

    async def authenticate(self, connection: HTTPConnection) -> tuple[AuthCredentials, SimpleUser] | None:
        path = connection.scope["path"]
        if path == "/healthz":
            return None
        is_link = path == messages.PATH
        token, name = (self._address.worker_token, "worker") if is_link else (self._address.token, PERSON)
        if not secrets.compare_digest(connection.headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
            raise AuthenticationError
        connection.app.state.hub.used = time.monotonic()
        return AuthCredentials(), SimpleUser(name)


def application(hub: Hub, address: Address) -> Starlette:
    def refuse(_: object, error: Exception) -> Response:
        return _json({"error": str(error)}, 400)

    def turn_away(_: object, error: Exception) -> Response:
        return _json({"error": "This needs the hub's token."}, 401)

    app = Starlette(
        routes=[
            Route("/healthz", _health),
            Route("/api/runs", _list),
            Route("/api/runs", _start, methods=["POST"]),
            Route("/api/runs/{run}", _show),
            Route("/api/runs/{run}", _command, methods=["POST"]),
            Route("/api/runs/{run}/watch", _watch),
            Route("/api/runs/{run}/trace", _trace),
            WebSocketRoute(messages.PATH, link.serve),
        ],
        middleware=[Middleware(AuthenticationMiddleware, backend=_Tokens(address), on_error=turn_away)],
        exception_handlers=dict.fromkeys((Refused, SignoffError, msgspec.DecodeError), refuse),
    )
    app.state.hub = hub
    return app


async def _health(request: Request) -> Response:
    return _json({"status": "ok", "version": __version__, "connected_workers": int(bool(_hub(request).line))})


async def _list(request: Request) -> Response:
    hub = _hub(request)
    limit = msgspec.convert(request.query_params.get("limit", 50), Annotated[int, msgspec.Meta(ge=1)], strict=False)
    return _json({"runs": [hub.view(run) for run in hub.runs.recent(limit)]})


async def _start(request: Request) -> Response:
    hub, body = _hub(request), msgspec.json.decode(await request.body(), type=_StartBody)
    await _await_worker(hub)
    return _json(hub.view(await hub.start(body.key, body.spec, body.env)))


async def _show(request: Request) -> Response:
    return _json(_hub(request).view(_run(request)))


async def _trace(request: Request) -> Response:
    return _json({"trace": _hub(request).runs.trace(_run(request).id)})


async def _command(request: Request) -> Response:
    hub, body = _hub(request), msgspec.json.decode(await request.body(), type=_CommandBody)
    await _await_worker(hub)
    return _json(hub.view(await hub.command(body.key, _run(request), body.command, body.env)))


async def _watch(request: Request) -> Response:
    """Lines of JSON: the events after position `after`, or the last `tail`, and the run when its status changes."""
    hub, name = _hub(request), _run(request).id
    query = msgspec.convert(dict(request.query_params), dict[str, int], strict=False)

    async def lines(position: int) -> AsyncIterator[bytes]:
        shown: object = None
        with hub.watching(name) as changed:
            while not hub.leaving.is_set():
                changed.clear()
                # The run first: all events that led to its state are stored by then.
                run, events = hub.busy.get(name) or hub.runs.find(name), hub.journal.after(name, position)
                position = events[-1]["position"] if events else position
                caught_up = len(events) < journal.PAGE
                state = run.status, run.notices, run.requests
                news = hub.view(run) if caught_up and state != shown else None
                shown = state if news else shown
                yield msgspec.json.encode({"events": events, "position": position, "run": news}) + b"\n"
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), HEARTBEAT if caught_up else 0)

    first = max(0, hub.journal.length(name) - query["tail"]) if "tail" in query else query.get("after", 0)
    return StreamingResponse(lines(first), media_type="application/x-ndjson")


async def _await_worker(hub: Hub) -> None:
    """With the worker there, two processes hold a run's environment before its start is acknowledged."""
    try:
        await asyncio.wait_for(hub.connected.wait(), _WORKER_WAIT)
    except TimeoutError:
        raise SignoffError("The local worker did not start. See worker.log in Signoff's home folder.") from None


def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


def _run(request: Request) -> Run:
    return _hub(request).runs.find(request.path_params["run"])


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")

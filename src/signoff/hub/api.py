"""The hub's HTTP interface. A route that is added here is open to the person alone; see `callers`."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from msgspec import structs
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from signoff import __version__
from signoff.errors import SignoffError
from signoff.hub import bundle_routes, fleet_routes, journal, link, pruning
from signoff.hub.callers import Door, Tokens, await_worker, body_of, caller, hub_of, reply
from signoff.hub.core import Hub
from signoff.plans.inputs import Command, Refused
from signoff.plans.records import Run
from signoff.plans.spec import Spec
from signoff.worker.address import Address

HEARTBEAT = 10
_Count = Annotated[int, msgspec.Meta(ge=1, le=1 << 62)]


class _Body(msgspec.Struct):
    key: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
    """Random. A request that is sent again with the same key takes effect once."""
    env: dict[str, str]


class _StartBody(_Body):
    spec: Spec


class _CommandBody(_Body):
    command: Command


class _OpenBody(_Body):
    folder: Annotated[str, msgspec.Meta(pattern=r"^(/[^/\0]{0,255})+$")]
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None


class _PruneBody(msgspec.Struct):
    days: Annotated[float, msgspec.Meta(ge=0)]
    dry: bool


def application(hub: Hub, address: Address) -> Starlette:
    def refuse(_: object, error: Exception) -> Response:
        return reply({"error": str(error)}, 400)

    def turn_away(_: object, error: Exception) -> Response:
        return reply({"error": "This needs the hub's token."}, 401)

    app = Starlette(
        routes=[
            Route("/healthz", _health),
            Route("/api/runs", _list),
            Route("/api/runs", _start, methods=["POST"]),
            Route("/api/runs/{run}", _show),
            Route("/api/runs/{run}", _command, methods=["POST"]),
            Route("/api/runs/{run}/watch", _watch),
            Route("/api/runs/{run}/trace", _trace),
            Route("/api/prune", _prune, methods=["POST"]),
            Route("/api/ui", _open_app, methods=["POST"]),
            *fleet_routes.ROUTES,
            *link.ROUTES,
            *bundle_routes.ROUTES,
        ],
        middleware=[Middleware(Door, backend=Tokens(hub, address), on_error=turn_away)],
        exception_handlers=dict.fromkeys((Refused, SignoffError, msgspec.DecodeError), refuse),
    )
    app.state.hub, app.state.site = hub, None
    return app


async def _health(request: Request) -> Response:
    return reply({"status": "ok", "version": __version__, "connected_workers": len(hub_of(request).fleet.lines)})


async def _list(request: Request) -> Response:
    hub = hub_of(request)
    limit = msgspec.convert(request.query_params.get("limit", 50), _Count, strict=False)
    return reply({"runs": [hub.view(run) for run in hub.runs.recent(limit)]})


async def _start(request: Request) -> Response:
    hub, body = hub_of(request), await body_of(request, _StartBody)
    await await_worker(request)
    spec = body.spec.but(where=structs.replace(body.spec.where, starter=caller(request).machine))
    return reply(hub.view(await hub.start(body.key, spec, body.env)))


async def _show(request: Request) -> Response:
    return reply(hub_of(request).view(_run(request)))


async def _trace(request: Request) -> Response:
    return reply({"trace": hub_of(request).runs.trace(_run(request).id)})


async def _command(request: Request) -> Response:
    hub, body = hub_of(request), await body_of(request, _CommandBody)
    await await_worker(request)
    return reply(hub.view(await hub.command(body.key, _run(request), body.command, body.env)))


async def _watch(request: Request) -> Response:
    """Lines of JSON: the events after position `after`, or the last `tail`, and the run when its status changes."""
    hub, name = hub_of(request), _run(request).id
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


async def _prune(request: Request) -> Response:
    body = await body_of(request, _PruneBody)
    return reply(await pruning.prune(hub_of(request), body.days, dry=body.dry))


async def _open_app(request: Request) -> Response:
    hub, body = hub_of(request), await body_of(request, _OpenBody)
    if caller(request).machine != hub.name:
        raise SignoffError(f"The hub on {hub.name} is in charge. Run `signoff ui` there.")
    # By name, and only now: the app is a layer above, and a hub that nobody browses never loads it.
    opening = await asyncio.to_thread(importlib.import_module, "signoff.web.opening")
    site = request.app.state.site = request.app.state.site or opening.Site(hub)
    return reply({"url": await site.open(body.env, body.folder, body.port)})


def _run(request: Request) -> Run:
    return hub_of(request).runs.find(request.path_params["run"])

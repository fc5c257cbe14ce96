"""The routes for the catalogue, tokens and metrics."""

import asyncio
from typing import Literal

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from signoff.config.home import home
from signoff.hub import leadership, setup
from signoff.hub.callers import await_worker, body_of, caller, hub_of, reply
from signoff.hub.roster import Line
from signoff.worker.messages import Probe

_PROBE_WAIT = 200


class _ProbeBody(msgspec.Struct):
    everywhere: bool
    env: dict[str, str]


class _TokenBody(msgspec.Struct):
    name: str
    role: Literal["worker", "metrics"] = "worker"


async def _catalogue(request: Request) -> Response:
    hub, here = hub_of(request), caller(request).machine
    if request.method == "POST":
        body = await body_of(request, _ProbeBody)
        await await_worker(request)
        lines = [line for line in hub.fleet.lines.values() if line.name == here or (body.everywhere and not line.own)]
        await asyncio.gather(*(_probe(line, body.env if line.own else None) for line in lines))
    return reply({"here": here, "machines": sorted(hub.fleet.machines().values(), key=lambda m: (not m.own, m.name))})


async def _probe(line: Line, env: dict[str, str] | None) -> None:
    line.probed.clear()
    line.outbox.put_nowait(Probe(env))
    answered = asyncio.ensure_future(line.probed.wait())
    await line.wait_for(answered, _PROBE_WAIT)
    answered.cancel()


async def _list_tokens(request: Request) -> Response:
    hub = hub_of(request)
    return reply({"tokens": [{**one, "connected": one["name"] in hub.fleet.lines} for one in hub.credentials.issued()]})


async def _create_token(request: Request) -> Response:
    hub, body = hub_of(request), await body_of(request, _TokenBody)
    token = hub.credentials.create(body.name, body.role)
    setup.note_fleet(home())
    return reply({"name": body.name, "token": token, "hubs": leadership.public_urls(hub.engine) or [hub.url]})


async def _revoke_token(request: Request) -> Response:
    hub, body = hub_of(request), await body_of(request, _TokenBody)
    hub.credentials.revoke(body.name)
    hub.fleet.expel(body.name)
    return reply({"revoked": body.name})


async def _metrics(request: Request) -> Response:
    from signoff.hub import metrics

    return Response(metrics.text(hub_of(request)), media_type=metrics.MEDIA_TYPE)


ROUTES = [
    Route("/api/fleet", _catalogue, methods=["GET", "POST"]),
    Route("/api/tokens/list", _list_tokens),
    Route("/api/tokens/create", _create_token, methods=["POST"]),
    Route("/api/tokens/revoke", _revoke_token, methods=["POST"]),
    Route("/metrics", _metrics),
]

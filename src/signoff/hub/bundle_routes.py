"""Bundles travel beside the link, so that a large one never holds up a cancel.

Each path has a ticket: an assignment or an errand that the caller holds now. It opens that run's bundles alone.
"""

import asyncio
import secrets
import shutil

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from signoff import limits
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.hub.callers import body_of, caller, hub_of, reply
from signoff.hub.database import is_shared
from signoff.hub.depot import Awaited
from signoff.plans.records import Run
from signoff.worker import messages, subjects
from signoff.worker.jobs import Site
from signoff.worker.messages import Errand
from signoff.worker.offers import Manifest, Wish

_PART = 1 << 20
_POLL = 10


async def _list(request: Request) -> Response:
    return reply(await asyncio.to_thread(hub_of(request).depot.listing, _run(request).id))


async def _download(request: Request) -> Response:
    depot, names = hub_of(request).depot, (_run(request).id, request.path_params["bundle"].replace("\0", ""))
    if (size := depot.size(*names)) is None:
        raise SignoffError("There is no such bundle.")
    return StreamingResponse(depot.content(*names), headers={"Content-Length": str(size)})


async def _upload(request: Request) -> Response:
    depot, run, bundle = hub_of(request).depot, _run(request).id, secrets.token_hex(8)
    try:
        manifest = msgspec.json.decode(bytes.fromhex(request.headers[messages.MANIFEST_HEADER]), type=Manifest)
        length = int(request.headers["content-length"])
    except (KeyError, ValueError):
        raise SignoffError("A bundle needs a length and a manifest.") from None
    if length > limits.BUNDLE:
        raise SignoffError(f"A bundle may hold {limits.size(limits.BUNDLE)}.")
    # It is written twice, to SQLite's log and to its file. A hub without room would stop for all runs.
    if not is_shared(hub_of(request).engine) and shutil.disk_usage(home()).free < 2 * length:
        raise SignoffError(f"The hub's disk has no room for {length >> 20} MiB of commits. Run `signoff clean` there.")
    size, part = 0, bytearray()
    try:
        async for chunk in request.stream():
            part += chunk
            if part and (len(part) >= _PART or size + len(part) == length):
                await asyncio.to_thread(depot.add_part, run, bundle, size, bytes(part))
                size, part = size + len(part), bytearray()
    except ClientDisconnect:
        await asyncio.to_thread(depot.clear, run, bundle)
        return Response(status_code=408)
    await asyncio.to_thread(depot.finish, run, bundle, size, manifest)
    if (awaited := depot.awaited.get(request.path_params["ticket"])) and not awaited.stored.done():
        awaited.stored.set_result((bundle, manifest))
    return reply(None)


async def _wish(request: Request) -> Response:
    """Answers with nothing if the bundle is not there yet; the worker then asks again."""
    hub, run, wish = hub_of(request), _run(request), await body_of(request, Wish)
    body, home = msgspec.json.encode(wish), hub.dispatch.home(run)
    # The checkout's other commits are not the worker's to ask for.
    jobs = (assignment.job for assignment in run.assignments if assignment.id == request.path_params["ticket"])
    wish = Wish(tuple(commit for job in jobs for commit in subjects.commits(job) if commit in wish.commits), wish.has)
    if hub.fleet.presence(home) == "gone":
        raise SignoffError(f"Commits of this run are only on {home}, which is unavailable.")
    if not (line := hub.fleet.lines.get(home)):
        await asyncio.sleep(0.25)
        return reply(None)
    name = next((name for name, one in hub.depot.awaited.items() if one[:3] == (run.id, home, body)), None)
    if not name:
        name = f"errand-{secrets.token_hex(8)}"
        hub.depot.awaited[name] = Awaited(run.id, home, body, asyncio.Future())
        line.closed.add_done_callback(lambda _: hub.depot.awaited.pop(name, None))
        env = hub.shells.get(run.id, secrets=False) if line.own and home == run.spec.where.starter else None
        site = Site(run.id, run.spec.checkout, run.spec.sandbox)
        line.outbox.put_nowait(Errand(name, site, hub.dispatch.trip(run, home, is_home=True), wish, env))
    stored = hub.depot.awaited[name].stored
    await line.wait_for(stored, _POLL)
    if not stored.done():
        return reply(None)
    hub.depot.awaited.pop(name, None)
    return reply(stored.result())


def _run(request: Request) -> Run:
    hub, ticket = hub_of(request), request.path_params["ticket"]
    run = ticket.partition("-")[0]
    run, holder = (
        hub.depot.awaited[ticket][:2] if ticket in hub.depot.awaited else (run, hub.dispatch.holder(run, ticket))
    )
    if holder != caller(request).machine or run not in hub.busy:
        raise SignoffError("That assignment is not this worker's.")
    return hub.busy[run]


ROUTES = [
    Route(f"{messages.PATH}/{{ticket}}/bundles", _list),
    Route(f"{messages.PATH}/{{ticket}}/bundles", _upload, methods=["POST"]),
    Route(f"{messages.PATH}/{{ticket}}/bundles/{{bundle}}", _download),
    Route(f"{messages.PATH}/{{ticket}}/wish", _wish, methods=["POST"]),
]

"""Every address of the app. A view gives plain data: its page renders that, and under `/api` it is the answer."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from signoff import limits
from signoff.errors import SignoffError
from signoff.hub.callers import body_of, reply
from signoff.plans.inputs import Refused
from signoff.text import encodable
from signoff.web import conversations, lessons, live, orders, places, rendering, runs, sayings, settings
from signoff.web.desk import Desk
from signoff.web.guard import Guard
from signoff.web.pages import Data, Page, Visit

PAGES = (
    Page("/", "inbox", runs.inbox, live.whole, api="/inbox"),
    Page("/runs", "runs", runs.listing, live.whole),
    Page("/new", "new", orders.choices, live.sidebar, api="/choices"),
    Page("/runs/{run}", "run", runs.show, live.whole),
    Page("/runs/{run}/log", "log", runs.log),
    Page("/runs/{run}/diff", "run", runs.diff, live.whole),
    Page("/runs/{run}/trace", "run", runs.trace, live.whole),
    Page("/runs/{run}/{tab}", "run", runs.show, live.whole),
    Page("/conversations", "conversations", conversations.listing, live.while_indexing),
    Page("/conversations/{name}", "conversation", conversations.opening, live.conversation),
    Page("/conversations/{name}/turns", "turns", conversations.window),
    Page("/conversations/{name}/turns/{at}", "items", conversations.turn),
    Page("/conversations/{name}/items/{anchor}", "body", conversations.item),
    Page("/machines", "machines", places.machines, live.whole),
    Page("/workspaces", "workspaces", places.workspaces, live.whole),
    Page("/lessons", "lessons", lessons.listing, live.whole),
    Page("/settings", "settings", settings.show, live.sidebar),
)
ACTIONS: dict[str, Callable[[Desk, Data], Data]] = {
    "/runs": orders.start,
    "/runs/{run}": orders.command,
    "/machines": places.probe,
    "/lessons": lessons.mark,
    "/settings": settings.save,
}
Endpoint = Callable[[Request], Awaitable[Response]]


def application(desk: Desk) -> ASGIApp:
    async def refuse(request: Request, error: Exception) -> Response:
        status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, str(error))
        message = sayings.translated(message, rendering.language(request))
        if request.scope["path"].startswith(("/api/", "/static/")):  # The latter needs no token, and a page would.
            return reply({"error": encodable(message)}, status)
        visit = Visit(desk, request)
        return rendering.html(await asyncio.to_thread(visit.render, "problem", {"message": message}), status)

    routes: list[BaseRoute] = [Mount(rendering.STATIC, StaticFiles(directory=rendering.FOLDER / "static"))]
    for page in PAGES:
        routes += [Route(page.path, _page(desk, page)), Route(f"/api{page.api or page.path}", _data(desk, page))]
    routes += [Route(f"/api{path}", _action(desk, action), methods=["POST"]) for path, action in ACTIONS.items()]
    faults = (SignoffError, Refused, msgspec.DecodeError, OSError, HTTPException)
    return Guard(Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, refuse)), desk)


def _page(desk: Desk, page: Page) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        visit = Visit(desk, request)
        if page.feed and request.headers.get("accept") == "text/event-stream":
            return live.stream(page, visit)
        return rendering.html(await asyncio.to_thread(visit.show, page))

    return endpoint


def _data(desk: Desk, page: Page) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        data = await asyncio.to_thread(page.view, desk, Visit(desk, request).params)
        return reply({name: value for name, value in data.items() if not name.startswith("_")})

    return endpoint


def _action(desk: Desk, action: Callable[[Desk, Data], Data]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        body = await body_of(request, dict[str, Any], limits.APP_BODY)
        return reply(await asyncio.to_thread(action, desk, body | request.path_params))

    return endpoint

"""Server-sent events that keep an open page current. Each carries HTML, which the page merges in by ids."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

import msgspec
from starlette.responses import StreamingResponse

from signoff.conversations.turns import Turn
from signoff.errors import SignoffError
from signoff.plans.inputs import Refused
from signoff.web.desk import ANY_RUN
from signoff.web.pages import Data, Page, Send, Visit, number
from signoff.web.shelf import Reading

_LOOK_AGAIN = 2
"""For what changes with no word from a run: machines, files, clocks."""
_HEARTBEAT = 1
_MOST_TURNS = 30
"""A page that is further behind is drawn again."""


def stream(page: Page, visit: Visit) -> StreamingResponse:
    queue: asyncio.Queue[Data | None] = asyncio.Queue(1)

    async def feed() -> None:
        assert page.feed
        try:
            await page.feed(page, visit, queue.put)
        except* (SignoffError, Refused, OSError):
            await asyncio.sleep(1)
            await queue.put({"reload": True})  # The page itself then says what is wrong.

    async def events() -> AsyncIterator[bytes]:
        feeding, hub = asyncio.create_task(feed()), visit.desk.hub
        try:
            while not (feeding.done() and queue.empty()):
                hub.used = time.monotonic()
                try:
                    yield b"data: " + msgspec.json.encode(await asyncio.wait_for(queue.get(), _HEARTBEAT)) + b"\n\n"
                except TimeoutError:
                    yield b":\n\n"
            feeding.result()
        finally:
            feeding.cancel()

    return StreamingResponse(events(), media_type="text/event-stream")


async def whole(page: Page, visit: Visit, send: Send) -> None:
    await _redraw(visit, "page", lambda: visit.show(page), send)


async def sidebar(page: Page, visit: Visit, send: Send) -> None:
    await _redraw(visit, "parts", lambda: visit.render("sidebar", {}), send)


async def while_indexing(page: Page, visit: Visit, send: Send) -> None:
    """A search is repeated whenever the index has read more."""

    async def search() -> None:
        seen = None
        while True:
            if seen != (seen := visit.desk.shelf.progress):
                await send({"page": await asyncio.to_thread(visit.show, page)})
            await asyncio.sleep(0.3)

    async with asyncio.TaskGroup() as group:
        group.create_task(sidebar(page, visit, send))
        if visit.params.get("q"):
            group.create_task(search())


async def conversation(page: Page, visit: Visit, send: Send) -> None:
    reading = await asyncio.to_thread(visit.desk.shelf.reading, visit.params["name"])
    async with asyncio.TaskGroup() as group:
        group.create_task(sidebar(page, visit, send))
        group.create_task(_turns(reading, visit, send))
        group.create_task(_titles(reading, send))


async def _redraw(visit: Visit, kind: str, draw: Callable[[], str], send: Send) -> None:
    shown = None
    with visit.desk.hub.watching(visit.params.get("run", ANY_RUN)) as changed:
        while True:
            changed.clear()
            began = time.monotonic()
            if shown != (shown := await asyncio.to_thread(draw)):
                await send({kind: shown})
            # Drawing takes no more than a quarter of the hub's time, however much an agent says.
            await asyncio.sleep(min(_LOOK_AGAIN, 3 * (time.monotonic() - began)))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _LOOK_AGAIN)


async def _turns(reading: Reading, visit: Visit, send: Send) -> None:
    """First the whole outline, and the turns from position `since` on; then each change."""
    since, rewrites, is_first = number(visit.params, "since", 0), reading.outline.rewrites, True
    texts: dict[str, str] = {}

    def draw(changed: list[Turn], fresh: list[Turn]) -> Data:
        values: Data = {"id": reading.listing.id, "own": bool(reading.listing.run), "titles": reading.titles}
        values |= {"earlier": None, "later": None}
        return {
            "cards": visit.render("cards", {**values, "turns": changed}),
            "turns": visit.render("turns", {**values, "turns": fresh, "texts": reading.texts(fresh, texts)}),
            "complete": is_first,
        }

    async for changed in reading.outline.follow():
        fresh = [turn for turn in changed if turn.position >= since]
        if reading.outline.rewrites != rewrites or len(fresh) > _MOST_TURNS:
            await send({"reload": True})
            break
        await send(await asyncio.to_thread(draw, changed, fresh))
        visit.desk.shelf.entitle(reading, fresh)
        is_first = False


async def _titles(reading: Reading, send: Send) -> None:
    told: dict[int, str] = {}
    failure = None
    while True:
        news = {position: title for position, title in list(reading.titles.items()) if told.get(position) != title}
        if failure != (failure := reading.failure) or news:
            await send({"titles": news, "failure": failure})
            told |= news
        await asyncio.sleep(0.2)

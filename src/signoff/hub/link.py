"""The hub's end of the link to a worker."""

import asyncio
import contextlib
import itertools
from typing import cast

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from signoff import __version__
from signoff.hub import workflows
from signoff.hub.core import Hub, Line
from signoff.plans.inputs import Refused
from signoff.worker.messages import Acknowledge, Batch, Goodbye, Happened, Hello

_DECODER = msgspec.json.Decoder(Batch)


async def serve(socket: WebSocket) -> None:
    hub: Hub = socket.app.state.hub
    await socket.accept()
    line = Line()
    sending = asyncio.create_task(_send(line, socket))
    try:
        with contextlib.suppress(WebSocketDisconnect):
            hello = msgspec.json.decode(await socket.receive_bytes(), type=Hello)
            if hello.version == __version__ and not hub.leaving.is_set():
                hub.connect(line, hello.environments)
            else:
                line.outbox.put_nowait(Goodbye())
            async for data in socket.iter_bytes():
                if hub.line is line:
                    batch = _DECODER.decode(data)
                    await _store(hub, hello.spool, batch, socket.user.display_name)
                    line.outbox.put_nowait(Acknowledge(batch.news[-1][0]))
    finally:
        hub.disconnect(line)
        sending.cancel()


async def _store(hub: Hub, spool: str, batch: Batch, actor: str) -> None:
    for are_events, group in itertools.groupby(batch.news, lambda item: isinstance(item[1], Happened)):
        numbered = list(group)
        if are_events:
            await asyncio.to_thread(hub.journal.add, spool, cast(list[tuple[int, Happened]], numbered))
            for run in {news.run for _, news in numbered}:
                hub.notify(run)
        for number, news in numbered:
            if not isinstance(news, Happened):
                with contextlib.suppress(Refused):
                    await workflows.submit(f"{news.run}-{spool}-{number}", news.run, actor, news)


async def _send(line: Line, socket: WebSocket) -> None:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        while True:
            await socket.send_bytes(msgspec.json.encode(await line.outbox.get()))

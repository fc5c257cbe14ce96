"""The hub's end of the link to a worker."""

import asyncio
import contextlib
import logging
import time

import msgspec
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from signoff import __version__
from signoff.hub import intake
from signoff.hub.callers import Caller, caller, hub_of
from signoff.hub.core import Hub
from signoff.hub.roster import Line
from signoff.worker import messages
from signoff.worker.messages import Acknowledge, Batch, Beat, Goodbye, Hello, Offered, ToHub

_DECODER: msgspec.json.Decoder[ToHub] = msgspec.json.Decoder(ToHub)
_ENDED = (WebSocketDisconnect, RuntimeError)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, KeyError)  # The last is for a text frame.
_HELLO_WAIT, _TRY_LATER = 30, 1013
_storing: set[asyncio.Task[None]] = set()


async def serve(socket: WebSocket) -> None:
    hub, who = hub_of(socket), caller(socket)
    with contextlib.suppress(*_ENDED, TimeoutError, *_UNREADABLE):
        await socket.accept()
        if (version := socket.headers.get(messages.VERSION_HEADER, "unknown")[:20]) == __version__:
            await _greet(hub, who, socket)
        elif who.machine == hub.name:  # This hub then starts a worker of its own version.
            await socket.send_bytes(msgspec.json.encode(Goodbye()))
        else:
            await _refuse(socket, f"The hub runs Signoff {__version__}, and this worker {version}. Install the same.")


async def _greet(hub: Hub, who: Caller, socket: WebSocket) -> None:
    hello = msgspec.json.decode(await asyncio.wait_for(socket.receive_bytes(), _HELLO_WAIT), type=Hello)
    if who.role == "worker" and hello.name != who.machine:
        await _refuse(socket, f"This token was made for the name {who.machine}.")
    elif who.role == "worker" and not hub.credentials.identify(socket.headers["authorization"].partition(" ")[2]):
        await _refuse(socket, "This worker's token was revoked.")  # While it was connecting.
    elif (present := hub.fleet.lines.get(who.machine)) and present.spool != hello.spool:
        await socket.close(_TRY_LATER, f"another worker is connected as {who.machine}")
    elif hello.spool.isalnum():
        await _attend(hub, Line(who.machine, who.role == "own", hello.spool), hello, socket)


async def _attend(hub: Hub, line: Line, hello: Hello, socket: WebSocket) -> None:
    tasks = [asyncio.create_task(_send(line, socket))]
    try:
        await hub.connect(line, hello)
        tasks.append(asyncio.create_task(_receive(hub, line, socket)))
        if refusal := await line.closed:
            await _refuse(socket, refusal)
    finally:
        hub.fleet.drop(line)
        for task in tasks:
            task.cancel()


async def _receive(hub: Hub, line: Line, socket: WebSocket) -> None:
    storing: asyncio.Task[None] | None = None
    try:
        async for data in socket.iter_bytes():
            if line.closed.done():
                return
            hub.fleet.heard[line.name] = time.monotonic()
            match frame := _DECODER.decode(data):
                case Batch():
                    if storing and not storing.done():
                        await asyncio.shield(storing)
                    # On its own: beats are answered meanwhile, and the link's end interrupts no workflow.
                    _storing.add(storing := asyncio.create_task(_store(hub, line, frame)))
                    storing.add_done_callback(_storing.discard)
                case Offered(offer, probed):
                    hub.fleet.note(line, offer)
                    hub.dispatch.retry()
                    if probed:
                        line.probed.set()
                case Beat():
                    line.outbox.put_nowait(frame)
    except _UNREADABLE as error:
        line.close(f"The hub cannot read this worker's news: {error!a}")
    finally:
        line.close()


async def _store(hub: Hub, line: Line, batch: Batch) -> None:
    try:
        await intake.store(hub, line, batch.news)
        line.outbox.put_nowait(Acknowledge(batch.news[-1][0]))
    except Exception:
        logging.exception("News from %s", line.name)
        await asyncio.sleep(1)  # It is sent again on the next link.
        line.close()


async def _send(line: Line, socket: WebSocket) -> None:
    with contextlib.suppress(*_ENDED):
        while True:
            await socket.send_bytes(msgspec.json.encode(await line.outbox.get()))


async def _refuse(socket: WebSocket, reason: str) -> None:
    await socket.close(messages.REFUSED, reason.encode()[:123].decode(errors="ignore"))  # The protocol's limit.


ROUTES = [WebSocketRoute(messages.PATH, serve)]

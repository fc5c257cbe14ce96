"""A worker's end of the link."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from signoff import __version__, limits
from signoff.errors import SignoffError
from signoff.worker import messages
from signoff.worker.address import Endpoint
from signoff.worker.messages import Acknowledge, Beat, Goodbye, ToWorker, Welcome
from signoff.worker.service import Worker
from signoff.worker.spool import Spool

_DECODER: msgspec.json.Decoder[ToWorker] = msgspec.json.Decoder(ToWorker)
_OPENING = 10
BROKEN = (OSError, WebSocketException)


class Refused(SignoffError):
    """The hub will not have this worker, however often it asks."""


async def serve(
    worker: Worker, hub: Endpoint, token: str, welcomed: Callable[[Welcome], None] = lambda _: None
) -> None:
    """Works for the hub until that says goodbye. Raises one of `BROKEN` when the link ends otherwise."""
    try:
        async with connect(
            f"ws{'s' * hub.secure}://{hub.place}{messages.PATH}",
            ssl=await asyncio.to_thread(hub.context) if hub.secure else None,
            additional_headers={"Authorization": f"Bearer {token}", messages.VERSION_HEADER: __version__},
            max_size=limits.LINK_FRAME,
            compression=None,
            proxy=None,
            open_timeout=_OPENING,
            ping_interval=None,
            close_timeout=0.5,
        ) as link:
            worker.door.endpoint, worker.door.token = hub, token
            with contextlib.suppress(ConnectionClosed):  # The reason is read below.
                await link.send(msgspec.json.encode(worker.hello()))
            await _listen(worker, link, welcomed)
    except InvalidStatus as error:
        if error.response.status_code in (401, 403):
            raise Refused(f"The hub at {hub.place} does not accept this token. It may have been revoked.") from None
        raise
    except ConnectionClosed as error:
        if error.rcvd and error.rcvd.code == messages.REFUSED:
            raise Refused(error.rcvd.reason) from None
        raise


async def _listen(worker: Worker, link: ClientConnection, welcomed: Callable[[Welcome], None]) -> None:
    acknowledged, silence = asyncio.Event(), 3.0 * _OPENING
    tasks: list[asyncio.Task[None]] = []
    try:
        while True:
            async with asyncio.timeout(silence):  # A half-open link gives no other sign.
                frame = _DECODER.decode(await link.recv())
            match frame:
                case Welcome():
                    silence = frame.beat * messages.MISSED_BEATS
                    worker.obey(frame)
                    welcomed(frame)
                    senders = _send_news(worker.spool, link, acknowledged), _send_offers(worker, link)
                    tasks += map(asyncio.create_task, (*senders, _beat(link, frame.beat)))
                case Acknowledge(through):
                    worker.spool.drop(through)
                    acknowledged.set()
                case Goodbye():
                    return
                case _:
                    worker.obey(frame)
    finally:
        for task in tasks:
            task.cancel()


async def _send_news(spool: Spool, link: ClientConnection, acknowledged: asyncio.Event) -> None:
    with contextlib.suppress(*BROKEN):
        while batch := await spool.after(0):
            acknowledged.clear()
            await link.send(msgspec.json.encode({"type": "batch", "news": batch}))
            await acknowledged.wait()


async def _send_offers(worker: Worker, link: ClientConnection) -> None:
    with contextlib.suppress(*BROKEN):
        while True:
            await link.send(msgspec.json.encode(await worker.inventory.changes.get()))


async def _beat(link: ClientConnection, interval: float) -> None:
    with contextlib.suppress(*BROKEN):
        while True:
            await asyncio.sleep(interval)
            await link.send(msgspec.json.encode(Beat()))

"""A worker's end of the link."""

import asyncio
import contextlib

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from signoff import __version__
from signoff.worker import messages
from signoff.worker.messages import Acknowledge, Assign, Goodbye, Hello, ToWorker
from signoff.worker.service import Worker
from signoff.worker.spool import Spool

_DECODER: msgspec.json.Decoder[ToWorker] = msgspec.json.Decoder(ToWorker)


async def serve(worker: Worker, url: str, token: str) -> bool:
    """Works for the hub until the link ends. Says whether the hub meant to leave."""
    headers = {"Authorization": f"Bearer {token}"}
    with contextlib.suppress(OSError, WebSocketException):
        async with connect(
            url + messages.PATH, additional_headers=headers, max_size=messages.SIZE_LIMIT, compression=None, proxy=None
        ) as link:
            await link.send(msgspec.json.encode(Hello(__version__, worker.spool.name, worker.environments())))
            sending = asyncio.create_task(_send(worker.spool, link))
            try:
                async for data in link:
                    match _DECODER.decode(data):
                        case Assign(assignment, env):
                            worker.take(assignment, env)
                        case Acknowledge(through):
                            worker.spool.drop(through)
                        case Goodbye():
                            return True
            finally:
                sending.cancel()
    return False


async def _send(spool: Spool, link: ClientConnection) -> None:
    sent = 0
    with contextlib.suppress(WebSocketException):
        while batch := await spool.after(sent):
            await link.send(msgspec.json.encode({"type": "batch", "news": batch}))
            sent = batch[-1][0]

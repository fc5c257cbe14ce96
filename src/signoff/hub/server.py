"""The life of a hub process: it starts, keeps its local worker alive, and leaves."""

import asyncio
import contextlib
import os
import secrets
import signal
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import uvicorn

from signoff import __version__
from signoff.errors import SignoffError
from signoff.hub import api, database, workflows
from signoff.hub.core import Hub
from signoff.processes import daemons
from signoff.sandbox import variables
from signoff.worker import address, messages
from signoff.worker.address import Address

_WORKER_EXIT = 10
_WORKER_ABSENCE = 60


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The worker must hear goodbye before the link closes.


async def serve(
    home: Path, lock: int, host: str, port: int, idle: float | None, ready: Callable[[Address], None] = lambda _: None
) -> None:
    """Serves until told to stop, or until nothing has happened for `idle` seconds. `lock` is from `daemons.claim`."""
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise SignoffError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    engine = database.connect(home)
    hub = Hub(engine)
    workflows.launch(engine, hub)
    tokens = secrets.token_urlsafe(), secrets.token_urlsafe()
    here = Address(os.getpid(), host, listener.getsockname()[1], __version__, *tokens)
    app = api.application(hub, here)
    server = _Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", ws_max_size=messages.SIZE_LIMIT, ws_ping_timeout=None)
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, hub.leaving.set)
    serving = asyncio.create_task(server.serve([listener]))
    address.announce(lock, here)
    ready(here)
    await _stay(hub, home, lock, idle)
    hub.leaving.set()
    await _dismiss_worker(hub, home, lock)
    server.should_exit = server.force_exit = True
    await serving


async def _stay(hub: Hub, home: Path, lock: int, idle: float | None) -> None:
    seen = time.monotonic()
    while os.fstat(lock).st_nlink and not hub.leaving.is_set():  # Until the home is deleted.
        now = time.monotonic()
        if hub.line:
            seen = now
        elif now - seen > _WORKER_ABSENCE:
            raise SignoffError(f"The local worker does not start. See {home / 'worker.log'}.")
        else:
            daemons.ensure(home, "worker", variables.admitted(os.environ, ()))
        if idle and not hub.busy and not hub.announcing and now - hub.used > idle:
            return
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(hub.leaving.wait(), 0.25)


async def _dismiss_worker(hub: Hub, home: Path, lock: int) -> None:
    """Holds the lock until the worker has gone, or it would start the next hub."""
    if hub.line:
        hub.line.outbox.put_nowait(messages.Goodbye())
    deadline = time.monotonic() + _WORKER_EXIT
    while os.fstat(lock).st_nlink and daemons.is_running(home, "worker") and time.monotonic() < deadline:
        await asyncio.sleep(0.02)

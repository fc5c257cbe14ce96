"""Gives the app a loopback port of its own in the hub's process, whatever else the hub listens on."""

import asyncio
import contextlib
import socket
from pathlib import Path

import uvicorn

from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.hub.core import Hub
from signoff.hub.server import QuietServer
from signoff.web import rendering, routes
from signoff.web.desk import Desk

HOST = "127.0.0.1"


class Site:
    def __init__(self, hub: Hub) -> None:
        self._desk = Desk(hub)
        self._app = routes.application(self._desk)
        self._serving: dict[int, asyncio.Task[None]] = {}
        rendering.load()

    async def open(self, env: dict[str, str], folder: str, port: int | None) -> str:
        """The URL with its token. From now on the app acts in this shell's environment."""
        await self._desk.adopt(env, Path(folder))
        port = port or next(iter(self._serving), None)
        if port not in self._serving:
            listener = _listen(port)
            port = listener.getsockname()[1]
            config = uvicorn.Config(self._app, log_level="warning", lifespan="off", ws="none", proxy_headers=False)
            self._serving[port] = asyncio.create_task(QuietServer(config).serve([listener]))
        return f"http://{HOST}:{port}/?token={self._desk.token}"


def _listen(wanted: int | None) -> socket.socket:
    """By default on the port of last time, so that links outlast the hub."""
    file, listener = home() / "ui.port", None
    if not wanted:
        with contextlib.suppress(OSError, ValueError, OverflowError):
            listener = socket.create_server((HOST, int(file.read_text())))
    try:
        listener = listener or socket.create_server((HOST, wanted or 0))
    except OSError as error:
        raise SignoffError(f"Cannot listen on {HOST}:{wanted}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    file.write_text(str(listener.getsockname()[1]))
    return listener

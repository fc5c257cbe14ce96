"""Gives the app a loopback port of its own in the hub's process, whatever else the hub listens on."""

import asyncio
from pathlib import Path

import uvicorn

from signoff.config.home import home
from signoff.hub import app_port
from signoff.hub.core import Hub
from signoff.hub.server import QuietServer
from signoff.web import rendering, routes
from signoff.web.desk import Desk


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
            listener = app_port.listen(home(), port)
            port = listener.getsockname()[1]
            config = uvicorn.Config(self._app, log_level="warning", lifespan="off", ws="none", proxy_headers=False)
            self._serving[port] = asyncio.create_task(QuietServer(config).serve([listener]))
        return f"http://{app_port.HOST}:{port}/?token={self._desk.token}"

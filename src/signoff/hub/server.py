"""The life of a hub process: it starts, stands by if another is in charge, keeps its local worker alive, and leaves."""

import asyncio
import contextlib
import gc
import os
import secrets
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import sqlalchemy as sa
import uvicorn
from msgspec import structs

from signoff import __version__, disk, limits, sqlite
from signoff.config import user
from signoff.errors import SignoffError
from signoff.hub import api, app_port, database, listeners, setup, workflows
from signoff.hub.core import Hub
from signoff.hub.credentials import Credentials
from signoff.hub.leadership import Leadership
from signoff.processes import daemons, python
from signoff.worker import address
from signoff.worker.address import Address

FOREGROUND = "--foreground"
_WORKER_EXIT = 10
_WORKER_ABSENCE = 60
_TICK = 0.25
_FAULTS, _MOST_FAULTS = "SIGNOFF_DATABASE_FAULTS", 3
"""What the database has answered, a line for each restart in a row."""


class Crash(SignoffError):
    """The next start may not meet it."""


class QuietServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The hub takes them, and dismisses its worker first.


class Life:
    def __init__(self, home: Path, lock: int, background: bool, ready: Callable[[str, bool], None]) -> None:
        """`lock` is from `daemons.claim`. `ready` is given the URL for workers, and whether the hub is in charge."""
        self._home, self._lock, self._ready = home, lock, ready
        self._listening, self._leaving = setup.listening(home), asyncio.Event()
        tokens, store = (secrets.token_urlsafe(), secrets.token_urlsafe()), setup.digest(setup.database_url(home))
        self._here = Address(os.getpid(), "127.0.0.1", 0, __version__, *tokens, background, store)
        self._leadership: Leadership | None = None
        self._hub: Hub | None = None
        self._began, self._faults = time.monotonic(), os.environ.pop(_FAULTS, "").splitlines()
        try:
            self._settings = user.load().hub
        except SignoffError:  # A slip in config.toml must not keep running work from its hub.
            self._settings = user.HubSettings()

    async def serve(self) -> None:
        """Until told to stop, or, in the background, until nothing has happened for a while."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._leaving.set)
        try:
            if not await self._await_room():
                return
            if len(self._faults) >= _MOST_FAULTS:
                raise database.Damaged(self._faults[-1])
            self._announce()
            sockets, public = listeners.bind(self._home, self._listening or setup.Listening())
            app_port.hold(self._home)
            if self._listening:  # With the port that was picked, for the hub that follows if this one is killed.
                port = sockets[-1].socket.getsockname()[1]
                setup.set_listening(self._home, structs.replace(self._listening, port=port))
            if (engine := await self._connect()) and await self._take_charge(engine, public.url):
                await self._lead(engine, sockets, public.url)
        finally:
            self._leaving.set()
            await self._dismiss_worker()
            setup.set_listening(self._home, None)

    async def _await_room(self) -> bool:
        """A hub that follows another has runs to serve, so it waits. It cannot write down its process id meanwhile."""
        while address.RESTARTED in os.environ and disk.obstacle(self._home) in disk.FULL:
            if not self._stays() or (self._home / "hub.stopped").exists():
                return False
            await self._pause(_TICK)
        return True

    async def _connect(self) -> sa.Engine | None:
        while self._stays():
            try:
                return await asyncio.to_thread(database.connect, self._home)
            except (database.Unreachable, disk.Full) as error:
                if address.RESTARTED not in os.environ:
                    raise
                log(error)
                await self._pause(1)
        return None

    async def _take_charge(self, engine: sa.Engine, url: str) -> bool:
        if not database.is_shared(engine):
            return True
        name, told = setup.machine(self._home), False
        self._leadership = Leadership(engine, name, url, bool(self._listening), self._restart)
        Credentials(engine).enrol(name, self._here.token, self._here.worker_token)
        while self._stays():
            if await asyncio.to_thread(self._leadership.take):
                return True
            self._announce(leader=await asyncio.to_thread(self._leadership.leader))
            if not told:
                self._ready(url, False)
                told = True
            self._ensure_worker()
            await self._pause(_TICK)
        return False

    async def _lead(self, engine: sa.Engine, sockets: list[listeners.Listener], url: str) -> None:
        sa.event.listen(engine, "handle_error", self._on_error)
        self._hub = hub = Hub(engine, setup.machine(self._home), url, self._settings.lease, self._leaving)
        watching = asyncio.create_task(self._keep_charge())
        await asyncio.sleep(0)
        workflows.launch(engine, hub)
        app, chores = api.application(hub, self._here), [watching, *map(asyncio.create_task, hub.chores())]
        for listener in sockets:
            config = uvicorn.Config(
                app,
                log_level="warning",
                lifespan="off",
                ws_max_size=limits.LINK_FRAME,
                ws_ping_interval=None,
                ssl_certfile=listener.cert,
                ssl_keyfile=listener.key,
            )
            listener.socket.listen(config.backlog)
            chores.append(asyncio.create_task(QuietServer(config).serve([listener.socket])))
        gc.freeze()  # A full collection over the libraries' objects would hold up a cancel for 100 ms.
        host, port = sockets[0].socket.getsockname()[:2]
        self._announce(host=host, port=port, leader=None)
        self._ready(url, True)
        await self._stay(hub, chores)

    async def _keep_charge(self) -> None:
        while True:
            await (asyncio.to_thread(self._leadership.check) if self._leadership else asyncio.Future())
            await asyncio.sleep(1)

    async def _stay(self, hub: Hub, chores: list[asyncio.Task[None]]) -> None:
        seen = time.monotonic()
        may_idle = self._here.background and not self._listening
        while self._stays():
            now = time.monotonic()
            for chore in filter(asyncio.Task.done, chores):
                chore.result()
            if hub.name in hub.fleet.lines:
                seen = now
            elif now - seen > _WORKER_ABSENCE:
                raise SignoffError(f"The local worker does not start. See {self._home / 'worker.log'}.")
            else:
                self._ensure_worker()
            is_wanted = hub.busy or hub.announcing or len(hub.fleet.lines) > 1
            if may_idle and not is_wanted and now - hub.used > self._settings.idle:
                return
            await self._pause(_TICK)

    async def _dismiss_worker(self) -> None:
        """Holds the lock until the worker has gone, or it would start the next hub."""
        deadline, told = time.monotonic() + _WORKER_EXIT, ""
        while os.fstat(self._lock).st_nlink and time.monotonic() < deadline:
            if not daemons.is_running(self._home, "worker"):
                return
            if (pid := (self._home / "worker.lock").read_text()) not in ("", told):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(told := pid), signal.SIGTERM)
            await asyncio.sleep(0.02)

    def _on_error(self, context: sa.engine.ExceptionContext) -> None:
        """At once, or DBOS would record the failure as an input's lasting outcome. The next start names the cause."""
        if sqlite.cannot_write(error := context.original_exception) or sqlite.is_damage(error):
            # A full disk is waited out. Anything else that keeps coming back ends the hub.
            recurs = time.monotonic() - self._began < 60 and disk.obstacle(self._home) not in disk.FULL
            os.environ[_FAULTS] = "\n".join([*self._faults * recurs, repr(str(error))[:200]])
            self._restart(f"cannot use its database ({error})")

    def _restart(self, why: str = "has lost its database or its lead") -> NoReturn:
        """Begins anew in the same process, as after a crash, for what it holds in memory may no longer be true."""
        log(f"The hub {why}, and starts again.")
        os.ftruncate(self._lock, 0)
        os.set_inheritable(self._lock, True)
        argv = [*python.module("signoff.hub"), str(self._lock), *[FOREGROUND] * (not self._here.background)]
        os.execve(sys.executable, argv, {**os.environ, "SIGNOFF_HOME": str(self._home), address.RESTARTED: "1"})

    def _announce(self, **changes: object) -> None:
        before, self._here = self._here, structs.replace(self._here, **changes)
        if self._here != before or not changes:
            address.announce(self._lock, self._here)

    def _ensure_worker(self) -> None:
        daemons.ensure(self._home, "worker", setup.daemon_environment())

    def _stays(self) -> bool:
        return bool(os.fstat(self._lock).st_nlink) and not self._leaving.is_set()  # Until the home is deleted.

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._leaving.wait(), seconds)


def log(text: object) -> None:
    with contextlib.suppress(OSError):  # The disk may be full.
        os.write(2, f"{text}\n".encode(errors="replace"))


def run(life: Life, failed: Callable[[SignoffError], None]) -> None:
    """Ends the process. All is stored by then, and DBOS would take seconds to join its threads."""

    async def main() -> None:
        try:
            await life.serve()
        except SignoffError as error:
            failed(error)
            os._exit(2)
        except Exception as error:
            traceback.print_exc()
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
            failed(Crash(" ".join(repr(cause).split())))  # On one line, since a waiting command shows the last.
            os._exit(1)
        os._exit(0)

    asyncio.run(main())

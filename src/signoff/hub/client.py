"""Calls this home's hub, and starts it on demand. It imports nothing heavy."""

import contextlib
import http.client
import json
import os
import signal
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

import msgspec

from signoff import __version__, disk
from signoff.config.home import home
from signoff.conversations.events import Event
from signoff.errors import SignoffError
from signoff.hub import setup
from signoff.plans.inputs import Command
from signoff.plans.scheduling import Machine
from signoff.plans.spec import Spec
from signoff.plans.view import RunView
from signoff.processes import daemons
from signoff.worker import address
from signoff.worker.address import Address, Endpoint

T = TypeVar("T")
_TIMEOUT, _PROBE_TIMEOUT = 60, 240
REFUSAL = "The hub cannot go on. "
"""Begins the line that a hub logs when another start would fare no better."""
_STARTS = 2
_BROKEN = (OSError, http.client.HTTPException)


class Entry(msgspec.Struct):
    conversation: str
    at: float
    event: Event


class Update(msgspec.Struct):
    events: list[Entry]
    position: int
    run: RunView | None


class Pruned(msgspec.Struct):
    forgotten: tuple[str, ...]
    shortened: tuple[str, ...]
    """The runs whose agents' output was deleted."""
    freed: int
    size: int


class MachineView(msgspec.Struct):
    name: str
    local: bool
    available: bool
    agents: tuple[str, ...]
    unusable: dict[str, str]
    roots: tuple[str, ...]
    repositories: tuple[str, ...]
    load: int
    slots: int | None


class Catalogue(msgspec.Struct):
    here: str
    """The caller's machine."""
    machines: list[Machine]

    def rows(self) -> list[MachineView]:
        """Without the other hubs' machines, which take only their own runs."""
        return [
            MachineView(
                name=machine.name,
                local=machine.own,
                available=machine.presence == "connected",
                agents=machine.offer.agents,
                unusable=machine.offer.unusable,
                roots=() if machine.own else machine.offer.roots,
                repositories=tuple(workspace.path for workspace in machine.offer.workspaces),
                load=machine.load,
                slots=machine.offer.slots,
            )
            for machine in self.machines
            if machine.name == self.here or not machine.own
        ]


def start(spec: Spec, env: Mapping[str, str] = os.environ) -> RunView:
    return _call("/api/runs", RunView, {"spec": spec, "env": dict(env)})


def command(run: str, command: Command, env: Mapping[str, str] = os.environ) -> RunView:
    return _call(_path(run), RunView, {"command": command, "env": dict(env)})


def show(run: str) -> RunView:
    return _call(_path(run), RunView)


def recent(limit: int = 50) -> list[RunView]:
    return _call(f"/api/runs?limit={limit}", dict[str, list[RunView]])["runs"]


def trace(run: str) -> list[dict[str, Any]]:
    return _call(f"{_path(run)}/trace", dict[str, list[dict[str, Any]]])["trace"]


def catalogue(probe: Literal["nobody", "here", "all"] = "nobody", env: Mapping[str, str] = os.environ) -> Catalogue:
    """`probe` says which machines try their agents first."""
    if probe == "nobody":
        return _call("/api/fleet", Catalogue)
    return _call("/api/fleet", Catalogue, {"everywhere": probe == "all", "env": dict(env)}, _PROBE_TIMEOUT)


def open_app(port: int | None) -> str:
    """The web app's URL, with its token."""
    return _call("/api/ui", dict[str, str], {"env": dict(os.environ), "folder": os.getcwd(), "port": port})["url"]


def prune(days: float, dry: bool) -> Pruned:
    return _call("/api/prune", Pruned, {"days": days, "dry": dry}, _PROBE_TIMEOUT)


def tokens(action: Literal["list", "create", "revoke"], **fields: object) -> dict[str, Any]:
    return _call(f"/api/tokens/{action}", dict[str, Any], fields or None)


def watch(run: str, tail: int | None = None) -> Iterator[Update]:
    """The run's events and changes, without end, and through the death of the hub."""
    query = "" if tail is None else f"tail={tail}"
    while True:
        hub = _hub()
        with contextlib.suppress(*_BROKEN), _request(hub, f"{_path(run)}/watch?{query}", None) as response:
            while (line := response.readline()).endswith(b"\n"):
                update = msgspec.json.decode(line, type=Update)
                query = f"after={update.position}"
                yield update
        if (home() / "hub.stopped").exists():
            raise SignoffError(f"The hub was stopped. The run goes on with the next command: signoff watch {run}")
        time.sleep(0.05)


def stop() -> bool:
    """Stops the hub and its worker, and says whether there was one. Its runs go on under the next hub."""
    folder = home()
    deadline, told, found = time.monotonic() + _TIMEOUT, None, False
    if disk.obstacle(folder) in disk.READ_ONLY:
        return False
    while daemons.is_running(folder, "hub") or daemons.is_running(folder, "worker"):
        (folder / "hub.stopped").touch()
        found = True
        if (hub := address.read(folder)) and hub != told:
            with contextlib.suppress(ProcessLookupError):
                os.kill(hub.pid, signal.SIGTERM)
            told = hub
        if time.monotonic() > deadline:
            raise SignoffError(f"The hub does not stop. See {folder / 'hub.log'}.")
        time.sleep(0.02)
    return found


def _call(path: str, kind: type[T], body: dict[str, object] | None = None, timeout: float = _TIMEOUT) -> T:
    """A request that may have arrived is sent again under the same key, and the hub applies a key once."""
    deadline = time.monotonic() + _TIMEOUT
    body = body and {"key": os.urandom(16).hex(), **body}
    while True:
        hub = _hub()
        try:
            with _request(hub, path, body, timeout) as response:
                return msgspec.json.decode(response.read(), type=kind)
        except _BROKEN as error:
            if time.monotonic() > deadline:
                raise SignoffError(f"The hub does not answer ({error}). See {home() / 'hub.log'}.") from None
            time.sleep(0.05)


@contextlib.contextmanager
def _request(hub: Address, path: str, body: object, timeout: float = _TIMEOUT) -> Iterator[http.client.HTTPResponse]:
    with contextlib.closing(Endpoint.parse(str(hub.url)).connection(timeout)) as connection:
        # Arguments and variables need not be valid Unicode, and JSON must.
        content = json.dumps(msgspec.to_builtins(body), ensure_ascii=False).encode(errors="replace") if body else None
        method = "POST" if body else "GET"
        connection.request(method, path, content, {"Authorization": f"Bearer {hub.token}"})
        response = connection.getresponse()
        if response.status == 400:
            raise SignoffError(msgspec.json.decode(response.read())["error"])
        if response.status != 200:
            raise SignoffError(f"The hub answered {response.status} {response.reason}. See {home() / 'hub.log'}.")
        yield response


def _hub() -> Address:
    folder, starts = home(), 0
    deadline, log = time.monotonic() + _TIMEOUT, folder / "hub.log"
    logged = log.stat().st_size if log.exists() else 0
    if not os.access(folder, os.W_OK):
        disk.require_writable(folder)
    while time.monotonic() < deadline and starts <= _STARTS:
        if (said := _last_words(log, logged)).startswith(REFUSAL):
            raise SignoffError(said.removeprefix(REFUSAL))
        starts += _ensure(folder)
        hub = address.read(folder)
        if hub and hub.version != __version__:
            stop()
        elif not (hub and hub.url):
            if disk.is_low(folder):
                disk.require_room(folder)
            time.sleep(0.02)
        elif (named := os.environ.get(setup.DATABASE)) and setup.digest(named) != hub.database:
            raise SignoffError(f"The hub uses another database than {setup.DATABASE} names. First: signoff hub stop")
        else:
            return hub
    raise SignoffError(f"The hub does not start: {_last_words(log, logged)}\nSee {log}.")


def _last_words(log: Path, since: int) -> str:
    with contextlib.suppress(FileNotFoundError), open(log, "rb") as file:
        file.seek(since)
        return file.read().decode(errors="replace").strip().rpartition("\n")[2]
    return ""


def _ensure(folder: Path) -> bool:
    if daemons.is_running(folder, "hub"):
        return False
    disk.require_writable(folder)
    env = setup.daemon_environment()
    (folder / "hub.stopped").unlink(missing_ok=True)
    started = daemons.ensure(folder, "hub", env)
    daemons.ensure(folder, "worker", env)
    return started


def _path(run: str) -> str:
    return f"/api/runs/{quote(run.replace('/', ' ') or ' ', safe='', errors='replace')}"

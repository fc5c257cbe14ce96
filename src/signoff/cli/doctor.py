"""`signoff doctor`."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import Literal

import click
from msgspec import Struct

from signoff import sandbox
from signoff.agents import catalog
from signoff.cli import output
from signoff.config import user
from signoff.config.home import home
from signoff.errors import SignoffError

_OLDEST_GIT = (2, 32)
_COLOURS = {"ok": "green", "problem": "red", "unknown": "yellow", "absent": None}


class Item(Struct, frozen=True):
    name: str
    status: Literal["ok", "problem", "unknown", "absent"]
    detail: str


@click.command()
@output.json_option
def doctor(as_json: bool) -> int:
    """Say what works on this machine: git, the sandbox, each agent."""
    settings = user.load()
    items = [Item("home", "ok", str(home())), _git(), _sandbox(settings), *_agents(settings)]
    healthy = all(item.status != "problem" for item in items)
    if as_json:
        output.json({"ok": healthy, "items": items})
    for item in () if as_json else items:
        output.line(f"{item.status:<9}", nl=False, fg=_COLOURS[item.status])
        output.line(f"{item.name:<10}" + item.detail.replace("\n", "\n" + " " * 19))
    return 0 if healthy else 2


def _git() -> Item:
    if not shutil.which("git"):
        return Item("git", "problem", "not on the PATH")
    version = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        return Item("git", "problem", "{}; Signoff needs {}.{} or later".format(version, *_OLDEST_GIT))
    return Item("git", "ok", version)


def _sandbox(settings: user.Settings) -> Item:
    try:
        name = sandbox.choose(settings.sandbox)
    except SignoffError as error:
        return Item("sandbox", "problem", str(error))
    return Item("sandbox", "ok", "\n".join([name, *(f"limit: {gap}" for gap in sandbox.backend(name).limits())]))


def _agents(settings: user.Settings) -> Iterator[Item]:
    for agent in catalog.configured(settings).values():
        if catalog.locate(agent, os.environ):
            yield Item(agent.name, "unknown", "installed; whether it is signed in is unknown")
        else:
            yield Item(agent.name, "absent", agent.install or f"`{agent.command[0]}` was not found")

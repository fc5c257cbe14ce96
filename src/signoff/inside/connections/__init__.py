"""Where each agent is told of the MCP server and the stop hook. Each is a module here, with a `CONNECTION`."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast

from signoff.agents.agent import Agent, Json
from signoff.inside.hook import DIALECTS, EVENTS
from signoff.processes import python

Env = Mapping[str, str]
Table = MutableMapping[str, Any]
NAMES = tuple(DIALECTS)
SERVER = "signoff"
TOOL_TIMEOUT = 3600
"""Seconds; longer than any wait that a tool allows."""


class Change(NamedTuple):
    path: Path
    old: bytes | None
    new: bytes | None
    """None for no file."""


class Connection(NamedTuple):
    agent: Agent
    changes: Callable[[Env, str | None], list[Change]]
    """What connects the agent to Signoff, given its Python; with None, what undoes it. It writes nothing."""
    waking: tuple[str, ...]
    """Starts the agent so that it loads its hooks and MCP servers, and asks no model."""
    greeting: Callable[[Path], Sequence[Json]] = lambda folder: ()
    """The requests that it needs for that, in order."""
    hook_fault: Callable[[list[Json]], str | None] | None = None
    """For an agent that runs no hook before a prompt: why it would not, from its answers."""
    note: str = ""
    """What the user must still do, or know."""


def connection(name: str) -> Connection:
    return cast(Connection, import_module(f"{__name__}.{name}").CONNECTION)


def program() -> str:
    """Our Python. The `signoff` script would import from an agent's PYTHONPATH, which may lead into its project."""
    return sys.executable


def arguments(*words: str) -> list[str]:
    return [*python.module("signoff")[1:], *words]


def hook_command(program: str, agent: str) -> str:
    return shlex.join([program, *arguments("hook", "--agent", agent)])


def is_our_hook(handler: Table) -> bool:
    try:
        words = shlex.split(str(handler.get("command")))
    except ValueError:
        return False
    # A command that the user has built around ours is theirs, and is neither replaced nor removed.
    plain = re.fullmatch(r"(-E?Pm signoff )?hook( --agent[ =]\w+)?", " ".join(words[1:]))
    return bool(plain and (plain[1] or Path(words[0]).name == "signoff"))


def set_server(settings: Table, key: str, program: str | None, server: str = SERVER, **defaults: Any) -> None:
    """What the user has added to our entry stays."""
    theirs = key in settings and server in child(settings, key) and child(settings[key], server)
    if theirs and "mcp" not in theirs.get("args", ()):
        if program:
            raise ValueError(f"another server is named `{server}`")
    elif program:
        servers, wanted = child(settings, key), {"command": program, "args": arguments("mcp"), **defaults}
        if server not in servers:
            servers[server] = wanted
        entry = child(servers, server)
        for name, value in wanted.items():
            if name not in entry or (name not in defaults and entry[name] != value):
                entry[name] = value
    elif key in settings and server in child(settings, key):
        del settings[key][server]
        drop_if_empty(settings, key)


def set_hooks(settings: Table, program: str | None, agent: str) -> None:
    """In the shape that Claude Code and Codex share: by event, groups of handlers."""
    for event in EVENTS:
        if not program and event not in settings.get("hooks", ()):
            continue
        groups = tables(child(settings, "hooks"), event)
        ours = [(group, one) for group in groups for one in tables(group, "hooks") if is_our_hook(one)]
        if program and not ours:
            handler = {"type": "command", "command": hook_command(program, agent), "timeout": DIALECTS[agent].timeout}
            append(settings["hooks"], event, {"hooks": [handler]})
        elif program and ours[0][1]["command"] != hook_command(program, agent):
            ours[0][1]["command"] = hook_command(program, agent)
        for group, handler in () if program else ours:
            group["hooks"].remove(handler)
            if not group["hooks"]:
                groups.remove(group)
            drop_if_empty(settings["hooks"], event)
            drop_if_empty(settings, "hooks")


def child(parent: Table, key: str) -> Any:
    """The table under `key`, which is made if need be."""
    if key not in parent:
        parent[key] = {}
    if not isinstance(parent[key], dict):
        raise ValueError(f"`{key}` should be a table")
    return parent[key]


def tables(parent: Table, key: str) -> Any:
    if not isinstance(found := parent.get(key, []), list) or not all(isinstance(one, dict) for one in found):
        raise ValueError(f"`{key}` should be a list of tables")
    return found


def append(parent: Table, key: str, table: Table) -> None:
    if key in parent:
        parent[key].append(table)
    else:
        parent[key] = [table]


def drop_if_empty(parent: Table, key: str) -> None:
    if key in parent and not parent[key]:
        del parent[key]

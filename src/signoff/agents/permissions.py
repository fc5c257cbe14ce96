"""Which permission requests are work inside the copy, and need no person."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from signoff.agents.agent import Json
from signoff.conversations.events import ToolCall
from signoff.sandbox import Sandbox

# The sandbox keeps a command's writes inside, but not what it does to other machines.
_ACTS_ELSEWHERE = re.compile(
    r"(^|[;&|(`\n]|-l?c\s+['\"]?)[ \t]*((\w+=\S{,1000}+|env|command|exec|time|xargs)[ \t]+)*(/[\w/]*/)?"
    r"(sudo|ssh|scp|curl|wget|gh|docker|kubectl|terraform|aws|gcloud|git\s+(-[cC]\s+\S+\s+)*push"
    r"|(npm|pnpm|yarn|bun|cargo|uv|poetry|hatch|flit|twine|make|mvn|gem)\s+(run\s+)?(publish|upload|deploy|push))\s"
)
_ABSOLUTE = re.compile(r"(?<![\w.:/])[/~][^\s;&|()'\"]*|\.\./\S*")
_OWN_TOOL = re.compile(r"(?:mcp[._]+)?signoff(?:[._/]+|: )(\w+)")
READING, WRITING = ("read", "search"), ("edit", "delete", "move")


def is_inside(call: ToolCall, root: Path, sandbox: Sandbox, own_tools: Collection[str]) -> bool:
    named = _OWN_TOOL.fullmatch(call.title)
    if named and named[1] in own_tools and (call.kind == "other" or (call.kind == "execute" and not call.command)):
        return True
    paths = list(call.paths)
    if call.command and not sandbox.policy:
        paths += [p for p in _ABSOLUTE.findall(call.command) if not p.startswith(("/dev/null", "/usr/", "/bin/"))]
    if not all(_is_own(path, root, sandbox, reading=call.kind in READING) for path in paths):
        return False
    if call.command is not None and call.kind == "execute":
        return not _ACTS_ELSEWHERE.search(f"{call.command} ")
    # An MCP tool is of the kind "other", and may act anywhere, whatever its arguments are called.
    return call.kind in ("think", "switch_mode") or (bool(paths) and call.kind in (*READING, *WRITING))


def answer(allowed: bool | None, options: Iterable[Any]) -> Json:
    """The outcome for ACP. Options are told apart by their kind, since each agent has ids of its own."""
    kinds = () if allowed is None else ("allow_once", "allow_always") if allowed else ("reject_once", "reject_always")
    chosen = (o.get("optionId") for kind in kinds for o in options if isinstance(o, dict) and o.get("kind") == kind)
    return next(({"outcome": "selected", "optionId": name} for name in chosen), {"outcome": "cancelled"})


def _is_own(name: str, root: Path, sandbox: Sandbox, reading: bool) -> bool:
    try:
        path = (root / re.sub("^~", lambda _: sandbox.env.get("HOME", "/~"), name)).resolve()
    except (OSError, ValueError, RuntimeError):
        return False

    def within(*folders: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in folders)

    if not (policy := sandbox.policy):
        return within(root.resolve())
    if within(root.resolve(), policy.temporary, *policy.write) or (reading and within(*policy.read)):
        return True
    # Under bubblewrap `/tmp` is private, but for what is mounted or hidden there: the checkout or Signoff's home.
    return within(Path(sandbox.env["TMPDIR"])) and not within(*policy.read, *policy.hidden)

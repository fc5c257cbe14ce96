"""Which permission requests are work inside the copy, and need no person."""

import re
from collections.abc import Collection
from pathlib import Path

from signoff.conversations.events import ToolCall
from signoff.sandbox import Sandbox

# The sandbox keeps a command's writes inside, but not what it does to other machines.
_ACTS_ELSEWHERE = re.compile(
    r"(^|[;&|(`\n]|-l?c\s+['\"]?)\s*(\w+=\S*\s+)*"
    r"(sudo|ssh|scp|curl|wget|gh|docker|kubectl|terraform|aws|gcloud|git\s+push|\w+\s+(publish|upload|deploy))\s"
)
_ABSOLUTE = re.compile(r"(?<![\w.:/])[/~][^\s;&|()'\"]*|\.\./\S*")
_READING, _WRITING = ("read", "search"), ("edit", "delete", "move")


def is_inside(call: ToolCall, root: Path, sandbox: Sandbox, own_tools: Collection[str]) -> bool:
    if call.command is None and any(re.search(rf"signoff\W*_*{name}\b", call.title) for name in own_tools):
        return True
    folders, paths = [root], list(call.paths)
    if policy := sandbox.policy:
        folders += [*policy.write, policy.temporary, Path(sandbox.env["TMPDIR"])]
        folders += policy.read if call.kind in _READING else ()
    elif call.command:
        paths += [
            path for path in _ABSOLUTE.findall(call.command) if not path.startswith(("/dev/null", "/usr/", "/bin/"))
        ]
    if not all(any((root / path.replace("~", "/~", 1)).resolve().is_relative_to(f) for f in folders) for path in paths):
        return False
    if call.command is not None:
        return not _ACTS_ELSEWHERE.search(f"{call.command} ")
    return call.kind == "think" or (bool(paths) and call.kind in (*_READING, *_WRITING, "other"))

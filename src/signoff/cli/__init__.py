"""The `signoff` command. Each subcommand's module is imported only when it is used."""

import contextlib
import gc
import os
import sys

from signoff.errors import SignoffError

COMMANDS = {
    "run": "run",
    "ask": "ask",
    "demo": "demo",
    **dict.fromkeys(("status", "watch"), "follow"),
    "report": "report",
    **dict.fromkeys(("say", "approve", "reject", "paste", "replan", "stop", "resume"), "steer"),
    "lessons": "lessons",
    "apply": "apply",
    **dict.fromkeys(("checks", "init"), "checks"),
    **dict.fromkeys(("verify", "gate"), "gate"),
    "outline": "outline",
    "accept": "accept",
    "mcp": "mcp",
    "hook": "hook",
    "connect": "connect",
    "doctor": "doctor",
    "ui": "ui",
    **dict.fromkeys(("serve", "hub"), "hub"),
    **dict.fromkeys(("token", "worker"), "joining"),
    **dict.fromkeys(("agents", "workspaces"), "fleet"),
}
"""Each command, and the module here that has a function of its name."""
_LOOKING = ("gate", "verify", "hook")
"""These need the state of the working tree, which git can gather while Python loads."""


def main() -> None:
    # Loading makes no garbage worth looking for, nor does a short command.
    gc.set_threshold(100_000)
    look = _look() if sys.argv[1:] and sys.argv[1] in _LOOKING else None
    from signoff.cli import group

    status = group.run(look)
    if look:  # To take the interpreter apart would add a tenth to these commands.
        with contextlib.suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status or 0)
    gc.freeze()  # Spares the interpreter a last search as it exits.
    sys.exit(status)


def _look() -> object:
    from signoff.gate import looking

    try:
        # The hook must first see whether a sandboxed check has made that repository.
        return None if sys.argv[1] == "hook" and looking.is_nested() else looking.here()
    except (SignoffError, OSError):  # The command meets the same fault, and reports it.
        return None

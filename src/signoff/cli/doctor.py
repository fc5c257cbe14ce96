"""`signoff doctor`."""

import asyncio
import os

import click

from signoff import health
from signoff.cli import output
from signoff.config import user

_COLOURS = {"ok": "green", "problem": "red", "unknown": "yellow", "absent": None}


@click.command()
@output.json_option
def doctor(as_json: bool) -> int:
    """Say what works on this machine: git, the sandbox, each agent. It spends no tokens.

    \b
    signoff doctor
    signoff doctor --json
    """
    items = asyncio.run(health.examine(user.load(), os.environ))
    healthy = health.is_healthy(items)
    if as_json:
        output.json({"ok": healthy, "items": items})
    width = max(len(item.name) for item in items) + 2
    for item in () if as_json else items:
        detail = f"{item.detail}\nfix: {item.fix}" if item.fix else item.detail
        output.line(f"{item.status:<9}", nl=False, fg=_COLOURS[item.status])
        output.line(item.name.ljust(width) + detail.replace("\n", "\n" + " " * (9 + width)))
    return 0 if healthy else 2

"""`signoff ask`."""

import os
from pathlib import Path
from typing import Any

import click

from signoff.agents import catalog
from signoff.cli import completing, options, output, progress, run, summary
from signoff.config import user
from signoff.worker.calls import Quorum


@click.command()
@click.argument("question")
@click.option(
    "--agents",
    metavar="A,B,C",
    shell_complete=completing.agents,
    help="Who is asked; by default every installed agent.",
)
@click.option("--quorum", type=options.QUORUM, default="all", help="How many must agree, with evidence.")
@options.budget
@run.no_sandbox_option
@output.json_option
def ask(question: str, agents: str | None, quorum: Quorum, as_json: bool, **given: Any) -> int:
    """Put QUESTION to several read-only agents at once, and get one answer with their evidence.

    \b
    signoff ask "is the cache safe across threads?" --agents codex,claude,kimi
    """
    settings = user.load()
    names = [
        catalog.choose(name.strip(), settings, os.environ).name for name in (agents or "").split(",") if name.strip()
    ]
    asked = tuple(names) or run.installed(settings)
    if quorum != "all" and asked and quorum > len(asked):
        raise click.UsageError(f"A quorum of {quorum} needs as many agents, and there are {len(asked)}.")
    started = run.start(Path.cwd(), question, asked[0] if asked else None, ask=asked, team_quorum=quorum, **given)
    return summary.show(progress.follow(started.id), as_json)

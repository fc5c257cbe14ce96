"""`signoff ask`."""

from pathlib import Path
from typing import Any

import click

from signoff.cli import completing, fleet, options, output, progress, run, summary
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
@fleet.where_options
@run.no_sandbox_option
@output.json_option
def ask(question: str, agents: str | None, quorum: Quorum, as_json: bool, **given: Any) -> int:
    """Put QUESTION to several read-only agents at once, and get one answer with their evidence.

    \b
    signoff ask "is the cache safe across threads?" --agents codex,claude,kimi
    signoff ask "where are prices rounded?" --on gpu
    """
    names = [name.strip() for name in (agents or "").split(",") if name.strip()]
    started = run.start(Path.cwd(), question, None, ask=names, team_quorum=quorum, **given)
    return summary.show(progress.follow(started.id), as_json)

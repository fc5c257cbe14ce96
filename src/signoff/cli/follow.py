"""`signoff status` and `signoff watch`."""

import os
from pathlib import Path

import click

from signoff.cli import completing, output, progress, summary
from signoff.errors import SignoffError
from signoff.hub import client
from signoff.plans import prompts

_TAIL = 200


def _latest(context: click.Context, _: click.Parameter, name: str | None) -> str:
    if name is not None or context.resilient_parsing:
        return name or ""
    here = next((str(folder) for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), None)
    if found := next((run.id for run in client.recent() if run.checkout == here), None):
        return found
    raise SignoffError("No recent run started in this repository. Name one; `signoff status` lists them.")


run_argument = click.argument("name", metavar="[RUN]", required=False, callback=_latest, shell_complete=completing.runs)
"""A run's id or its beginning; by default the latest run of this repository."""


@click.command()
@click.argument("name", metavar="[RUN]", required=False, shell_complete=completing.runs)
@output.json_option
def status(name: str | None, as_json: bool) -> int:
    """List the recent runs, or show one.

    \b
    signoff status
    signoff status 3f2a    # a run's id, or its beginning
    """
    if name is not None:
        return summary.show(client.show(name), as_json)
    runs = client.recent()
    if as_json:
        output.json({"runs": runs})
        return 0
    for run in runs:
        state = f"{run.status} ({run.reason_code})" if run.status == "paused" else run.status
        output.line(f"{run.id}  {state:<22}{os.path.basename(run.checkout):<18}{prompts.title(run.goal)}")
    if not runs:
        output.line('No runs yet. Start one with: signoff run "your goal"')
    return 0


@click.command()
@run_argument
@output.json_option
def watch(name: str, as_json: bool) -> int:
    """Follow a run until it ends or needs you.

    \b
    signoff watch    # this repository's latest run
    signoff watch 3f2a
    """
    return summary.show(progress.follow(name, _TAIL), as_json)

"""`signoff apply`."""

from pathlib import Path

import click

from signoff import git
from signoff.cli import output, summary
from signoff.cli.follow import run_argument
from signoff.copies import applying
from signoff.errors import SignoffError
from signoff.hub import client


@click.command()
@run_argument
@click.option("--force", is_flag=True, help="Take the latest work, although it was not signed off.")
@click.option("--version", type=click.IntRange(1), help="Take this version, not the last.")
@output.json_option
def apply(name: str, force: bool, version: int | None, as_json: bool) -> int:
    """Bring a run's result into your checkout, as uncommitted changes.

    \b
    signoff apply                 # this repository's latest run
    signoff apply 3f2a --force    # although it was not signed off
    """
    run = client.show(name)
    if run.machine:
        held = (w for one in client.catalogue().machines if one.name == run.machine for w in one.offer.workspaces)
        place = next((workspace.path for workspace in held if workspace.remote == run.checkout), run.checkout)
        raise SignoffError(f"Run {run.id} did not start in a checkout. Its work is in {place} on {run.machine}.")
    result = run.ref if force else run.delivered
    if version:
        if version > len(run.versions) or run.status == "running":
            raise SignoffError(f"Run {run.id} is {run.status}, and has saved no version {version}.")
        result = run.versions[version - 1]
    if not (result and run.base):
        hint = " Its work is not signed off; --force takes it as it is." if run.ref else ""
        raise SignoffError(f"Run {run.id} is {run.status}, and has delivered nothing.{hint}")
    written = applying.apply(git.find(Path(run.checkout)), run.base, result)
    text = f"Applied to {run.checkout}:\n  " + "\n  ".join(written) if written else "Your checkout has it already."
    return summary.acknowledge(run, as_json, text)

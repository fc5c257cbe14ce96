"""`signoff agents` and `signoff workspaces`, and the options that say where a run works."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from signoff.cli import completing, output
from signoff.hub import client
from signoff.plans import workspaces as grouping
from signoff.plans.workspaces import Shared, Tie

F = TypeVar("F", bound=Callable[..., Any])


def where_options(command: F) -> F:
    for option in (
        click.option("--repo", metavar="URL", help="Work on this repository; a worker that lacks it clones it."),
        click.option("--workspace", metavar="NAME", help="Work on one of `signoff workspaces`."),
        click.option(
            "--on",
            multiple=True,
            metavar="WORKER",
            shell_complete=completing.workers,
            help="A worker, local or auto. Repeat for several.",
        ),
    ):
        command = option(command)
    return command


def settle_tie(tie: Tie) -> Shared:
    if not output.is_interactive():
        raise tie
    for number, one in enumerate(tie.candidates, 1):
        output.line(f"{number}. {one.id}", err=True)
    choice: int = click.prompt("Which workspace is meant?", type=click.IntRange(1, len(tie.candidates)), err=True)
    return tie.candidates[choice - 1]


@click.command()
@click.option("--probe", is_flag=True, help="Have every worker try its agents again, and look for repositories.")
@output.json_option
def agents(probe: bool, as_json: bool) -> None:
    """List the machines, and the agents that start on each.

    \b
    signoff agents
    signoff agents --probe    # after you have signed an agent in
    """
    rows = client.catalogue("all" if probe else "here").rows()
    if as_json:
        output.json({"machines": rows})
        return
    for row in rows:
        load = f"{row.load} of {row.slots} slots in use" if row.slots else f"{row.load} jobs"
        state = load if row.available else "unavailable"
        output.line(f"{row.name}{' (this machine)' * row.local}: {state}", bold=True)
        output.line(f"  agents        {', '.join(row.agents) or 'none'}")
        for name, why in row.unusable.items():
            output.line(f"  not usable    {name}: {' '.join(why.split())[:200]}", fg="yellow")
        for label, paths in (("roots", row.roots), ("repositories", row.repositories)):
            if paths:
                output.line(f"  {label:<14}" + f"\n{'':<16}".join(paths))


@click.command()
@output.json_option
def workspaces(as_json: bool) -> None:
    """List the repositories that workers expose, each with the machines that have it.

    \b
    signoff workspaces
    """
    found = grouping.group(client.catalogue().machines)
    if as_json:
        output.json({"workspaces": found})
        return
    for shared in found:
        output.line(shared.id + " (no git, so it stays on its machine)" * (not shared.git), bold=True)
        for holder in shared.holders:
            output.line(f"  {holder.machine}:{holder.path}" + " (unavailable)" * (not holder.available))
    if not found:
        output.line("No worker exposes a repository. Add a machine with: signoff token create NAME")

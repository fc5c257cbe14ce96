"""`signoff connect`."""

import os

import click

from signoff.cli import output
from signoff.inside import connections
from signoff.inside.connections import files


@click.command()
@click.argument("agent", type=click.Choice(connections.NAMES, case_sensitive=False))
@click.option("--undo", is_flag=True, help="Remove what this command added.")
@output.json_option
def connect(agent: str, undo: bool, as_json: bool) -> int:
    """Give an agent Signoff's tools and its stop hook, in all your projects.

    \b
    signoff connect claude
    signoff connect claude --undo
    """
    connection = connections.connection(agent)
    changed = files.apply(connection.changes(os.environ, None if undo else connections.program()))
    note = "" if undo else connection.note
    if as_json:
        output.json({"agent": agent, "connected": not undo, "changed": list(map(str, changed)), "note": note})
        return 0
    for path in changed:
        output.line(f"{'Changed' if path.exists() else 'Removed'} {path}")
    title = connection.agent.title
    if undo:
        output.line(f"{title} is disconnected." if changed else f"{title} was not connected.")
    else:
        state = "is connected from its next start" if changed else "was connected already"
        output.line(f"{title} {state}. `signoff doctor` shows whether it loads the tools and the hook.")
    if note:
        output.line(note, fg="yellow")
    return 0

"""`signoff hook`."""

import json
import os
import sys

import click
import msgspec

from signoff import inside, limits
from signoff.cli import output
from signoff.errors import SignoffError
from signoff.gate.looking import Look
from signoff.inside.hook import DIALECTS, STOP, Event, handle
from signoff.inside.rounds import Reply


@click.command()
@click.option("--agent", type=click.Choice(list(DIALECTS)), default="claude", help="Who calls. Default: claude.")
@output.json_option
@click.pass_obj
def hook(look: Look | None, /, agent: str, as_json: bool) -> int:
    """Send an agent back to work while its changes don't pass. `connect` sets this up.

    It reads the agent's event, as JSON, from standard input.

    \b
    signoff hook --agent codex    # as an agent's settings call it
    """
    if sys.stdin.isatty():
        raise click.UsageError("An agent runs this command. To set that up, run `signoff connect AGENT`.")
    content, dialect = sys.stdin.buffer.read(limits.HOOK_EVENT + 1), DIALECTS[agent]
    inside.answer_probe("hook")
    if os.environ.get(inside.RUN):
        return 0
    # To an agent, status 2 means "go on working", so no fault of ours may end with it.
    try:
        event = _event(content)
    except (ValueError, RecursionError) as error:
        output.line(f"Error: standard input is not a hook's event: {error}", err=True)
        return 1
    try:
        reply = handle(event, dialect, look)
    except (SignoffError, OSError) as error:
        reply = Reply(to_user=f"Signoff could not verify this change: {error}" * (event.hook_event_name == STOP))
    to_agent, to_user = map(output.plain, reply)
    if to_agent and not dialect.reads_json:
        output.line(to_agent, err=True)
        return 2
    answer = {"decision": "block", "reason": to_agent} if to_agent else {}
    answer |= {"systemMessage" if dialect.reads_json else "message": to_user} if to_user else {}
    if answer or as_json:
        output.json(answer)
    return 0


def _event(content: bytes) -> Event:
    if len(content) > limits.HOOK_EVENT:
        raise ValueError(f"it is larger than the limit of {limits.size(limits.HOOK_EVENT)}")
    # Unlike msgspec, `json` takes a BOM, and the half of a surrogate pair that a cut prompt may end with.
    event = msgspec.convert(json.loads(content), Event)
    msgspec.json.encode(event)  # Raises if such a half is in a field that counts.
    return event

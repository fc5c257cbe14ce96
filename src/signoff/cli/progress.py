"""Follows a run live, on standard error."""

import click

from signoff.cli import output, planning
from signoff.conversations.events import Event, Notice, Prompt, Text, ToolCall
from signoff.hub import client
from signoff.plans import prompts
from signoff.plans.inputs import Approve, Command, Reject, Resume
from signoff.plans.view import RunView

_ROLES = {"review": "reviewer", "plan": "planner"}
_COLOURS = {"plain": "cyan", "good": "green", "bad": "red"}


def follow(name: str, tail: int | None = None) -> RunView:
    """Returns once the run ends or needs a person. One at a terminal decides on requests and plans here."""
    screen = _Screen()
    try:
        for update in client.watch(name, tail):
            for entry in update.events:
                screen.event(entry.conversation, entry.event)
            if (run := update.run) and run.status != "running":
                screen.end_line()
                if not (command := _decide(run, started_here=tail is None)):
                    return run
                client.command(name, command)
    except (KeyboardInterrupt, click.Abort):
        screen.say(f"\nThe run goes on. Follow it with `signoff watch {name}`, or end it with `signoff stop {name}`.")
    raise click.Abort


def _decide(run: RunView, started_here: bool) -> Command | None:
    if run.reason_code == "environment" and started_here:
        return Resume()  # This shell still has what the hub lost.
    if not output.is_interactive():
        return None
    if run.requests:
        output.line(str(run.reason), err=True, fg="yellow")
        request = run.requests[0].id
        return Approve(request) if click.confirm("Allow it?", err=True) else Reject("", request)
    return planning.confirm(run) if run.reason_code == "plan" else None


class _Screen:
    def __init__(self) -> None:
        self._in_line = False
        self._tools: set[str] = set()
        self._speaker = ""

    def event(self, conversation: str, event: Event) -> None:
        who = conversation.rpartition("-")[2]
        if conversation != self._speaker and isinstance(event, Text | ToolCall | Prompt):
            self._speaker = conversation
            if not isinstance(event, Prompt):
                self.say(f"  ({conversation.partition('-')[2]})", dim=True)
        match event:
            case Text(text) if text := text if self._in_line else text.lstrip():
                output.line(("" if self._in_line else "  │ ") + text.replace("\n", "\n  │ "), err=True, nl=False)
                self._in_line = True
            case ToolCall(id=name) if name not in self._tools and (event.command or event.status != "pending"):
                self._tools.add(name)
                self.say(f"  › {prompts.title((event.command or event.title).strip() or event.kind)}", dim=True)
            case Prompt():
                seat = "" if who in (*_ROLES, "step1") else f" ({conversation.partition('-')[2]})"
                self.say(f"The {_ROLES.get(who, 'agent')} works{seat}", fg="cyan")
            case Notice(text, tone):
                self.say(text, fg=_COLOURS[tone])

    def say(self, text: str, **style: str | bool) -> None:
        self.end_line()
        output.line(text, err=True, nl=True, **style)

    def end_line(self) -> None:
        if self._in_line:
            output.line(err=True)
        self._in_line = False

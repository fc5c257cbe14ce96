"""Follows a run live, on standard error."""

import click

from signoff.cli import output
from signoff.conversations.events import Event, Notice, Prompt, Text, ToolCall
from signoff.hub import client
from signoff.plans import prompts
from signoff.plans.inputs import Approve, Reject, Resume
from signoff.plans.view import RunView

_COLOURS = {"plain": "cyan", "good": "green", "bad": "red"}


def follow(name: str, tail: int | None = None) -> RunView:
    """Returns once the run ends or needs a person. At a terminal, the person answers permission requests here."""
    screen, decided = _Screen(), set[str]()
    try:
        for update in client.watch(name, tail):
            for entry in update.events:
                screen.event(entry.event)
            if not (run := update.run):
                continue
            screen.run(run)
            if run.requests and output.is_interactive():
                if (request := run.requests[0].id) not in decided:
                    decided.add(request)
                    screen.say(str(run.reason), fg="yellow")
                    client.command(
                        name, Approve(request) if click.confirm("Allow it?", err=True) else Reject("", request)
                    )
            elif run.status == "paused" and run.reason_code == "environment" and tail is None and name not in decided:
                decided.add(name)  # This is the shell that started the run, so it still has what the hub lost.
                client.command(name, Resume())
            elif run.status != "running":
                screen.end_line()
                return run
    except (KeyboardInterrupt, click.Abort):
        screen.say(f"\nThe run goes on. Follow it with `signoff watch {name}`, or end it with `signoff stop {name}`.")
    raise click.Abort


class _Screen:
    def __init__(self) -> None:
        self._in_line = False
        self._tools: set[str] = set()
        self._prepared = self._waiting = False

    def event(self, event: Event) -> None:
        match event:
            case Text(text) if text := text if self._in_line else text.lstrip():
                output.line(("" if self._in_line else "  │ ") + text.replace("\n", "\n  │ "), err=True, nl=False)
                self._in_line = True
            case ToolCall(id=name) if name not in self._tools and (event.command or event.status != "pending"):
                self._tools.add(name)
                self.say(f"  › {prompts.title((event.command or event.title).strip() or event.kind)}", dim=True)
            case Prompt():
                self.say("The agent works", fg="cyan")
            case Notice(text, tone):
                self.say(text, fg=_COLOURS[tone])

    def run(self, run: RunView) -> None:
        if run.base and not self._prepared and run.failing_before and not run.steps[0].attempts:
            self.say(f"Failing before the agent starts:\n{prompts.listed(list(run.failing_before))}", fg="yellow")
        if run.reason_code == "limit" and not self._waiting:
            self.say(str(run.reason), fg="yellow")
        self._prepared, self._waiting = bool(run.base), run.reason_code == "limit"

    def say(self, text: str, **style: str | bool) -> None:
        self.end_line()
        output.line(text, err=True, nl=True, **style)

    def end_line(self) -> None:
        if self._in_line:
            output.line(err=True)
        self._in_line = False

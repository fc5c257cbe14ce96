"""`signoff lessons`."""

from pathlib import Path

import click

from signoff import git
from signoff import lessons as kept
from signoff.cli import output
from signoff.hub import client
from signoff.lessons import Lesson

_RUNS_SEARCHED = 500


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def lessons(context: click.Context, as_json: bool) -> None:
    """List what rejections in this repository have taught. Approved lessons enter later prompts.

    \b
    signoff lessons
    signoff lessons approve 9c41d2e0
    """
    if not context.invoked_subcommand:
        _show(list(_known(git.find(Path.cwd()).root).values()), as_json)


@lessons.command()
@click.argument("name", metavar="LESSON")
@click.option("--supersedes", multiple=True, metavar="LESSON", help="An older lesson that this one replaces.")
@output.json_option
def approve(name: str, supersedes: tuple[str, ...], as_json: bool) -> None:
    """Write a lesson into the repository, where you can edit and commit it.

    \b
    signoff lessons approve 9c41d2e0
    signoff lessons approve 9c41d2e0 --supersedes 57ab03f1
    """
    _mark({name: "approved", **dict.fromkeys(supersedes, "superseded")}, as_json)


@lessons.command()
@click.argument("name", metavar="LESSON")
@output.json_option
def supersede(name: str, as_json: bool) -> None:
    """Keep a lesson out of prompts from now on.

    \b
    signoff lessons supersede 57ab03f1
    """
    _mark({name: "superseded"}, as_json)


def _mark(statuses: dict[str, kept.Status], as_json: bool) -> None:
    root = git.find(Path.cwd()).root
    _show(kept.mark(root, _known(root), statuses), as_json)


def _known(root: Path) -> dict[str, Lesson]:
    runs = (run for run in client.recent(_RUNS_SEARCHED) if run.checkout == str(root))
    return kept.known(root, (lesson for run in runs for lesson in run.lessons))


def _show(found: list[Lesson], as_json: bool) -> None:
    if as_json:
        return output.json({"lessons": found})
    for lesson in found:
        output.line(f"{lesson.id}  {lesson.status}\n  When: {lesson.trigger}\n  Then: {lesson.decision}")
    return None if found else output.line("No lessons yet. They are proposed when a reviewer rejects a step.")

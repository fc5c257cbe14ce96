"""`signoff lessons`."""

from pathlib import Path

import click
from msgspec import structs

from signoff import git
from signoff import lessons as kept
from signoff.cli import output
from signoff.errors import SignoffError
from signoff.hub import client
from signoff.lessons import Lesson

_RUNS_SEARCHED = 500


@click.group(invoke_without_command=True)
@output.json_option
@click.pass_context
def lessons(context: click.Context, as_json: bool) -> None:
    """List what rejections in this repository have taught. Approved lessons enter later prompts."""
    if not context.invoked_subcommand:
        _show(list(_known(git.find(Path.cwd()).root).values()), as_json)


@lessons.command()
@click.argument("name", metavar="LESSON")
@click.option("--supersedes", multiple=True, metavar="LESSON", help="An older lesson that this one replaces.")
@output.json_option
def approve(name: str, supersedes: tuple[str, ...], as_json: bool) -> None:
    """Write a lesson into the repository, where you can edit and commit it."""
    _mark({name: "approved"} | dict.fromkeys(supersedes, "superseded"), as_json)


@lessons.command()
@click.argument("name", metavar="LESSON")
@output.json_option
def supersede(name: str, as_json: bool) -> None:
    """Keep a lesson out of prompts from now on."""
    _mark({name: "superseded"}, as_json)


def _mark(statuses: dict[str, str], as_json: bool) -> None:
    root = git.find(Path.cwd()).root
    known = _known(root)
    if unknown := statuses.keys() - known.keys():
        raise SignoffError(f"There is no lesson {min(unknown)!r}. `signoff lessons` lists them.")
    (root / kept.FOLDER).mkdir(parents=True, exist_ok=True)
    for name, status in statuses.items():
        file = root / kept.FOLDER / f"{name}.md"
        text = file.read_text("utf-8-sig") if file.exists() else kept.render(known[name])
        file.write_text(kept.with_status(text, status), "utf-8")
    _show([structs.replace(known[name], status=status) for name, status in statuses.items()], as_json)


def _known(root: Path) -> dict[str, Lesson]:
    proposed = {
        one.id: one for run in client.recent(_RUNS_SEARCHED) if run.checkout == str(root) for one in run.lessons
    }
    return proposed | {
        file.stem: kept.parse(file.stem, file.read_bytes()) for file in sorted(root.glob(f"{kept.FOLDER}/*.md"))
    }


def _show(found: list[Lesson], as_json: bool) -> None:
    if as_json:
        return output.json({"lessons": found})
    for lesson in found:
        output.line(f"{lesson.id}  {lesson.status}\n  When: {lesson.trigger}\n  Then: {lesson.decision}")
    return None if found else output.line("No lessons yet. They are proposed when a reviewer rejects a step.")

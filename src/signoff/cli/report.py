"""`signoff report`."""

import time
from pathlib import Path

import click
import msgspec

from signoff import git
from signoff.cli import output, planning, summary
from signoff.cli.follow import run_argument
from signoff.hub import client
from signoff.plans import markdown
from signoff.plans.view import RunView


@click.command()
@run_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json", "steps", "trace"]),
    default="text",
    help="Default: text.",
)
@output.json_option
def report(name: str, form: str, as_json: bool) -> int:
    """Show a run's report with its diff, its steps as a plan file, or who did and decided what.

    \b
    signoff report    # this repository's latest run
    signoff report 3f2a --format markdown
    """
    run = client.show(name)
    if form == "steps":
        click.echo(planning.as_text(run.draft or _steps(run)))
    elif as_json or form == "json":
        output.json({**msgspec.structs.asdict(run), "trace": client.trace(run.id)})
    elif form == "markdown":
        output.line(markdown.report(run), nl=False)
    elif form == "trace":
        for entry in client.trace(run.id):
            given = entry["input"]
            what = given["result"]["type"] if "result" in given else given["type"]
            when = time.strftime("%F %T", time.localtime(entry["at"]))
            output.line("\n    ".join([f"{when}  {entry['actor']}: {what}", *entry["decided"]]))
    else:
        summary.show(run, as_json=False)
        _show_diffs(run)
    return summary.exit_status(run)


def _steps(run: RunView) -> list[dict[str, object]]:
    """This version's steps with their results. `--plan` reads it back."""
    return [
        {
            **msgspec.to_builtins(step.spec),
            "status": step.status,
            "reviewed_by": step.reviewed_by,
            "marks": step.criteria,
        }
        for step in run.steps
        if step.version == run.version or run.status == "done"
    ]


def _show_diffs(run: RunView) -> None:
    waiting = [(f"Step {step.id}", f"{step.ref}^", step.ref) for step in run.steps if step.ref]
    whole = [("", run.base, run.ref)] if run.base and run.ref else []
    for heading, old, new in (waiting or whole) if Path(run.checkout).exists() else ():
        patch = git.find(Path(run.checkout)).run("diff-tree", "-p", "-M", old, new)
        output.line(f"\n{heading}\n".removesuffix("\n" * (not heading)) + patch.decode(errors="replace"), nl=False)

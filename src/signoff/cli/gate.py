"""`signoff verify` and `signoff gate`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from signoff import disk
from signoff.cli import completing, output
from signoff.config.home import home
from signoff.gate import verify as library
from signoff.gate.looking import Look
from signoff.gate.records import CheckResult, Report

_COLOURS = {"passed": "green", "failed": "red"}
_LISTED = 20
_File = click.Path(dir_okay=False, allow_dash=True)
_CHOOSING = (
    click.option(
        "--base", metavar="REF", shell_complete=completing.refs, help="Measure the change from where HEAD left REF."
    ),
    click.option("--goal", type=click.Choice(["verify", "build", "all"]), default="verify", help="Default: verify."),
    click.option(
        "--check",
        "checks",
        metavar="ID",
        multiple=True,
        shell_complete=completing.checks,
        help="Require this check too.",
    ),
    click.option("--everything", is_flag=True, help="Require every automatic check, whatever changed."),
    output.json_option,
)
_JUDGING = (
    click.option("--known-failure", "known_failures", metavar="ID", multiple=True, help="Let this test or check fail."),
    click.option("--markdown", type=_File, help="Also write the report as Markdown; - is standard output."),
    click.option("--junit", type=_File, help="Also write the report as JUnit XML; - is standard output."),
)


def with_options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Adds those that choose the checks, and `options`."""

    def decorate(command: Any) -> Any:
        for option in reversed((*_CHOOSING, *options)):
            command = option(command)
        return command

    return decorate


@click.command()
@with_options(*_JUDGING)
@click.option("--rerun", is_flag=True, help="Run a failed check again although nothing changed.")
@click.option("--jobs", "-j", type=click.IntRange(min=1), help="Checks at once. Default: one for each processor.")
@click.pass_obj
def verify(look: Look | None, /, as_json: bool, markdown: str | None, junit: str | None, **options: Any) -> int:
    """Run the checks that this change needs, then judge it.

    \b
    signoff verify
    signoff verify --base origin/main --junit report.xml
    signoff verify --check package:test:e2e
    """
    report = library.verify(library.locate(Path.cwd()), library.Options(progress=_progress, **options), look)
    folder = home()
    if (disk.is_low(folder) or not os.access(folder, os.W_OK)) and (number := disk.obstacle(folder)):
        output.line(f"No receipts were kept, since {folder} cannot be written ({os.strerror(number)}).", err=True)
    return _show(report, as_json, markdown, junit)


@click.command()
@with_options(*_JUDGING)
@click.pass_obj
def gate(look: Look | None, /, as_json: bool, markdown: str | None, junit: str | None, **options: Any) -> int:
    """Judge this change by the receipts that there are; runs nothing.

    \b
    signoff gate
    signoff gate --base origin/main --json
    """
    report = library.judge(library.locate(Path.cwd()), library.Options(**options), look)
    return _show(report, as_json, markdown, junit)


def _progress(check: CheckResult) -> None:
    output.line(f"{check.status:<12}{check.id}", err=True, dim=True)


def _show(report: Report, as_json: bool, markdown: str | None, junit: str | None) -> int:
    if [as_json, markdown == "-", junit == "-"].count(True) > 1:
        raise click.UsageError("Standard output can take only one of --json, --markdown and --junit.")
    if markdown or junit:
        from signoff.gate import formats

        for path, content in (
            (markdown, output.plain(formats.markdown(report)).encode()),
            (junit, formats.junit(report)),
        ):
            if path:
                with click.open_file(path, "wb") as file:
                    file.write(content)
    if as_json:
        output.json(report)
    elif "-" not in (markdown, junit):
        _print(report)
    return 0 if report.verdict == "passed" else 2 if report.setup_faults else 1


def _print(report: Report) -> None:
    shown = sorted(report.checks, key=lambda check: (check.status == "passed", not check.receipt))[:_LISTED]
    width = max((len(check.id) for check in shown), default=0)
    for check in shown:
        output.line(f"{check.status:<12}{check.id:<{width}}  {check.facts}".rstrip(), fg=_COLOURS.get(check.status))
    if len(report.checks) > _LISTED:
        output.line(f"and {len(report.checks) - _LISTED} more; --json lists all")
    for text in (*report.setup_faults[:3], report.digest() or "\n".join(report.notes)):
        if text:
            output.line(f"\n{text}")
    output.line(f"\nGate: {report.verdict}", bold=True, fg=_COLOURS.get(report.verdict, "yellow"))
    for reason in report.reasons:
        output.line(f"  {reason.code}: {reason.message}")
    if report.next:
        output.line(f"Next: {report.next}")

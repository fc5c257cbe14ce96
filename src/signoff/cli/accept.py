"""`signoff accept`."""

import os
import sys
from pathlib import Path

import click

from signoff.cli import completing, output
from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.integrity import ledger
from signoff.gate.records import Finding
from signoff.gate.state import folder_for

_AGENT_SHELLS = ("CODEX_THREAD_ID", "CODEX_SANDBOX", "GEMINI_CLI", "CURSOR_AGENT")
"""These agents can give their commands a terminal, and mark them so."""


@click.command()
@click.argument("names", metavar="[ID|PATH]...", nargs=-1, shell_complete=completing.files)
@click.option("--reason", "-m", help="Why the change is right. Asked for if it is left out.")
@click.option("--base", metavar="REF", shell_complete=completing.refs, help="As given to `signoff verify`.")
@click.option("--known-failure", "known_failures", metavar="ID", multiple=True, help="As given to `signoff verify`.")
@output.json_option
def accept(
    names: tuple[str, ...], reason: str | None, base: str | None, known_failures: tuple[str, ...], as_json: bool
) -> int:
    """Clear findings that you have reviewed: those named, or all. Another edit to their files brings them back.

    \b
    signoff accept    # all, and asks for a reason
    signoff accept tests/test_cart.py -m "Tax is included now"
    """
    if not sys.stdin.isatty():
        raise SignoffError("Only a person can accept a finding. Run `signoff accept` yourself, in a terminal.")
    if mark := next(filter(os.environ.get, _AGENT_SHELLS), None):
        raise SignoffError(f"Only a person can accept a finding, and this is an agent's shell: {mark} is set.")
    repo = gate.locate(Path.cwd())
    report = gate.judge(repo, gate.Options(base=base, known_failures=known_failures))
    if not report.findings:
        raise SignoffError("There is no finding on the files as they are now. `signoff verify` looks for them.")
    chosen = list(dict.fromkeys(found for name in names for found in _named(name, report.findings, repo.root))) or [
        *report.findings
    ]
    for finding in chosen:
        output.line(f"{finding.id[:8]}  {finding.code}\n{finding}\n", err=True)
    reason = click.prompt("Why is that right", err=True) if reason is None else reason
    if not reason.strip():
        raise SignoffError("Give a reason.")
    ledger.accept(folder_for(repo), chosen, reason.strip())
    if as_json:
        output.json({"accepted": chosen, "reason": reason.strip()})
    else:
        output.line(f"Accepted {len(chosen)} of {len(report.findings)}. Next: `signoff verify`.")
    return 0


def _named(name: str, findings: tuple[Finding, ...], root: Path) -> list[Finding]:
    """A path may be as the report has it, or as the shell completes it."""
    paths = (name, os.path.relpath(name or ".", root))
    if found := [one for one in findings if one.path in paths or (len(name) >= 4 and one.id.startswith(name))]:
        return found
    known = ", ".join(f"{one.id[:8]} ({one.path})" for one in findings)
    raise SignoffError(f"No finding has the id or path {name!r}. There are: {known}.")

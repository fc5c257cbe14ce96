"""The short report on a run."""

from collections.abc import Iterator

from signoff.cli import output
from signoff.conversations.spend import Spend
from signoff.gate.records import CheckResult
from signoff.plans import prompts
from signoff.plans.view import RunView

_FILES_SHOWN = 20
_SETUP_FAULTS = ("setup", "signed-out")


def show(run: RunView, as_json: bool) -> int:
    """Prints the report, and returns the exit status."""
    if as_json:
        output.json(run)
    else:
        proven = run.status == "done" and run.verdict == "passed"
        heading = "Signed off" if proven else "Done, on your word" if run.status == "done" else run.status.capitalize()
        output.line(f"\n{heading}: {prompts.title(run.goal)}", bold=True, fg="green" if proven else "yellow")
        if run.reason:
            output.line(run.reason)
        for label, lines in _rows(run):
            for index, text in enumerate("\n".join(lines).splitlines()):
                output.line(f"  {'' if index else label:<10}{text}")
    return 0 if run.status == "done" else 2 if run.reason_code in _SETUP_FAULTS else 1


def acknowledge(run: RunView, as_json: bool, text: str) -> int:
    """For a command that has done its part and does not wait."""
    if as_json:
        output.json(run)
    else:
        output.line(text)
    return 0


def _rows(run: RunView) -> Iterator[tuple[str, list[str]]]:
    attempts = sum(step.attempts for step in run.steps)
    yield "run", [f"{run.id}: {run.agent}, {attempts} attempt{'s' * (attempts != 1)}, sandbox {run.sandbox}"]
    if run.branch:
        yield "branch", [run.branch + " (its first commit is your uncommitted work)" * run.uncommitted]
    if run.ref and run.delivered != run.commit:
        yield "saved as", [run.ref]
    files = [f"{f.path}  {'binary' if f.added is None else f'+{f.added} -{f.removed}'}" for f in run.diff]
    yield "diff", files[:_FILES_SHOWN] + [f"and {len(files) - _FILES_SHOWN} more"] * (len(files) > _FILES_SHOWN)
    yield "receipts", [_receipt(check) for check in run.checks]
    yield "findings", [f"{finding.path}: {finding.message}" for finding in run.findings]
    yield (
        "before",
        [f"{len(run.failing_before)} failed: {', '.join(run.failing_before[:3])}"] * bool(run.failing_before),
    )
    yield "time", [f"{run.seconds:.1f} s" if run.seconds < 120 else f"{run.seconds / 60:.0f} min"]
    yield "tokens", [_tokens(run.spend)]
    yield "unproven", list(run.unproven)
    yield "next", list(run.next)


def _receipt(check: CheckResult) -> str:
    if not (receipt := check.receipt):
        return f"{check.id}  {check.status}"
    tests = f"{receipt.tests.passed} passed, {len(receipt.tests.failed)} failed, " if receipt.tests else ""
    log = f"\n  {receipt.log}" if check.status != "passed" else ""
    return f"{check.id}  {check.status}  ({tests}exit {receipt.exit_code}, {receipt.seconds:.1f} s){log}"


def _tokens(spend: Spend) -> str:
    if spend.tokens is None:
        return "unknown: the agent reported none" if spend.unmetered_turns else "none"
    parts = [f"{'at least ' * bool(spend.unmetered_turns)}{spend.tokens:,}"]
    parts += [f"{spend.cached:,} of them cached"] if spend.cached else []
    return ", ".join(parts + ([f"${spend.dollars:.2f}"] if spend.dollars is not None else []))

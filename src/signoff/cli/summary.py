"""The short report on a run."""

from collections.abc import Iterator

from signoff.cli import output
from signoff.gate.records import CheckResult
from signoff.plans import budget, prompts
from signoff.plans.view import MemberView, RunView, StepView
from signoff.worker.offers import ANY_SANDBOX

_FILES_SHOWN = 20
_SETUP_FAULTS = ("setup", "signed-out")


def show(run: RunView, as_json: bool) -> int:
    """Prints the report, and returns the exit status."""
    if as_json:
        output.json(run)
    else:
        proven = run.status == "done" and run.verdict == "passed"
        heading = (
            "Signed off"
            if proven
            else "Answered"
            if run.status == "done" and not run.commit
            else "Done, unproven"
            if run.status == "done"
            else run.status.capitalize()
        )
        output.line(f"\n{heading}: {prompts.title(run.goal)}", bold=True, fg="green" if proven else "yellow")
        if run.reason:
            output.line(run.reason)
        for label, lines in _rows(run):
            for index, text in enumerate("\n".join(lines).splitlines()):
                output.line(f"  {'' if index else label:<10}{text}")
    return exit_status(run)


def exit_status(run: RunView) -> int:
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
    sandbox = "as each machine has it" if run.sandbox == ANY_SANDBOX else run.sandbox
    yield "run", [f"{run.id}: {run.agent}, {attempts} attempt{'s' * (attempts != 1)}, sandbox {sandbox}"]
    yield "machines", [", ".join(run.machines)] * bool(run.machines)
    if run.branch:
        there = f" on {run.machine}" * bool(run.machine)
        yield "branch", [run.branch + there + " (its first commit is your uncommitted work)" * run.uncommitted]
    yield "request", [run.pull_request] if run.pull_request else []
    yield "draft", [f"{step.id}: {step.title}" for step in run.draft or ()]
    steps = (*run.steps, *run.final)
    shown = [step for step in steps if step.status != "approved"] if len(steps) > _FILES_SHOWN else steps
    if not steps[1:]:  # One that is still to be worked on has no review to show.
        shown = [step for step in shown if step.status != "executing"]
    yield "steps" if steps[1:] else "review", [_step(step, bool(steps[1:])) for step in shown[:_FILES_SHOWN]]
    yield "answer", [run.answer] if run.answer else []
    yield "quorum", [run.quorum.headline] if run.quorum and run.reason_code != "quorum" else []
    yield "team", [_member(member) for member in run.members]
    yield "answer", [step.summary for step in run.steps if step.spec.question and not run.commit]
    if run.ref and run.delivered != run.commit:
        yield "saved as", [run.ref]
    files = [f"{f.path}  {'binary' if f.added is None else f'+{f.added} -{f.removed}'}" for f in run.diff]
    yield "diff", files[:_FILES_SHOWN] + [f"and {len(files) - _FILES_SHOWN} more"] * (len(files) > _FILES_SHOWN)
    yield "receipts", [prompts.receipt(check) + _log(check) for check in run.checks]
    yield "notes", list(run.notes)
    yield "findings", list(map(str, run.findings))
    yield (
        "before",
        [f"{len(run.failing_before)} failed: {', '.join(run.failing_before[:3])}"] * bool(run.failing_before),
    )
    yield "time", [f"{run.seconds:.1f} s" if run.seconds < 120 else f"{run.seconds / 60:.0f} min"]
    yield "tokens", [budget.describe(run.spend)] if run.spend else []
    yield "budget", [_share(run, name) for name in run.budget.percent]
    yield "unproven", list(run.unproven)
    yield "lessons", [f"{len(run.lessons)} proposed: signoff lessons"] * bool(run.lessons)
    yield "next", list(run.next)


def _step(step: StepView, named: bool) -> str:
    state = f"{step.status} by {step.reviewed_by}" if step.reviewed_by else step.status
    fallbacks = step.fallbacks or (step.reviews[-1].fallbacks if step.reviews else ())
    lines = [f"{step.id}: {step.title}, {state}" if named else state]
    return "\n  ".join(lines + [f"{one.channel} could not review: {prompts.title(one.reason)}" for one in fallbacks])


def _member(member: MemberView) -> str:
    lines = [f"{member.name} ({member.role}, {member.agent}): {member.state}"]
    if report := member.report:
        lines += [
            *report.text[:1500].splitlines(),
            f"evidence: {report.grounds.lacking or ', '.join(report.grounds.evidence)}",
        ]
    return "\n  ".join(lines if report else [*lines, prompts.title(member.note)]).rstrip()


def _share(run: RunView, name: str) -> str:
    if (percent := run.budget.percent[name]) is None:
        return f"{name}: unknown"
    is_partial = (
        run.spend and name != "seconds" and (run.spend.unmetered_turns or (name == "dollars" and run.spend.unpriced))
    )
    return f"{name}: {'at least ' * bool(is_partial)}{percent:.0f}%"


def _log(check: CheckResult) -> str:
    return f"\n  {check.receipt.log}" if check.receipt and check.status != "passed" else ""

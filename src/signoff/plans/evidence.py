"""What a gate's report means for a run."""

from msgspec import structs

from signoff.gate.records import Finding, Report
from signoff.plans.records import Run

_FINDINGS = "review-required"


def open_findings(run: Run, gate: Report | None) -> list[Finding]:
    return [finding for finding in gate.findings if finding.id not in run.cleared] if gate else []


def gaps(gate: Report) -> list[str]:
    """Why a gate that did not fail still proves nothing."""
    return [reason.message for reason in gate.reasons if reason.code != _FINDINGS] if gate.verdict == "pending" else []


def faults(run: Run, gate: Report) -> str:
    """What the author must mend: a failure, or a gap in the evidence that was not there at the start."""
    old = {reason.code for reason in run.origin.report.reasons} if run.origin else set()
    excused = old | {_FINDINGS} if gate.verdict in ("passed", "pending") else {_FINDINGS}
    found = " ".join(reason.message for reason in gate.reasons if reason.code not in excused)
    return "" if gate.verdict == "passed" else found or ("" if gate.verdict == "pending" else gate.verdict)


def without_old_held_out(run: Run, gate: Report) -> Report:
    """A held-out check may need all steps, so only the whole gate demands it, unless it passed at the start."""
    old = run.origin.report.held_out if run.origin else ()
    failed = [check for check in gate.held_out if not check.passed]
    broken = any(structs.replace(check, passed=True) in old for check in failed)
    if not failed or broken or gate.reasons[0].code != "held-out-failed":
        return gate
    # Reasons come in order of weight, so those after it only leave a gate pending.
    return structs.replace(gate, reasons=gate.reasons[1:], verdict="pending" if gate.reasons[1:] else "passed")


def only_old_failures(run: Run) -> bool:
    """Whether all that a gate holds against the open steps failed before the run, too."""
    failures = {name for step in run.open_steps if step.gate for name in step.gate.failures}
    return bool(failures and run.origin and failures <= set(run.origin.report.failures))

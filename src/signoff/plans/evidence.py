"""What a gate's report means for a run."""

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


def only_old_failures(run: Run) -> bool:
    """Whether all that a gate holds against the open steps failed before the run, too."""
    failures = {name for step in run.open_steps if step.gate for name in step.gate.failures}
    return bool(failures and run.origin and failures <= set(run.origin.report.failures))

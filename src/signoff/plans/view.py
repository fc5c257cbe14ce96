"""A run as people and programs see it: the object that `--json` prints."""

from msgspec import Struct

from signoff.conversations.spend import Spend
from signoff.gate.records import CheckResult, Finding, Verdict
from signoff.plans import commands
from signoff.plans.records import Run, Status
from signoff.worker.jobs import FileChange, Request


class StepView(Struct, frozen=True):
    id: str
    title: str
    status: str
    attempts: int
    reviewed_by: str | None
    summary: str
    """The agent's own last words, which prove nothing."""


class RunView(Struct, frozen=True):
    id: str
    goal: str
    status: Status
    reason: str | None
    reason_code: str | None
    next: tuple[str, ...]
    """Commands that would move it on."""
    verdict: Verdict
    branch: str | None
    ref: str | None
    """Holds the latest work, signed off or not."""
    checkout: str
    base: str | None
    """What the agent started from: the user's commit, with the uncommitted work if there was any."""
    uncommitted: bool
    commit: str | None
    delivered: str | None
    agent: str
    sandbox: str
    started: float
    seconds: float
    spend: Spend
    steps: tuple[StepView, ...]
    requests: tuple[Request, ...]
    diff: tuple[FileChange, ...]
    checks: tuple[CheckResult, ...]
    findings: tuple[Finding, ...]
    failing_before: tuple[str, ...]
    unproven: tuple[str, ...]


def status(run: Run) -> Status:
    return "paused" if run.requests else run.state if run.settled else "running"


def view(run: Run, spend: Spend, now: float) -> RunView:
    code, reason = _reason(run, now)
    gate = run.gate if run.gated == run.commit else None
    asking = {request.assignment for request in run.requests}
    return RunView(
        id=run.id,
        goal=run.spec.goal,
        status=status(run),
        reason=reason,
        reason_code=code,
        next=tuple(f"signoff {command}".replace("RUN", run.id) for command in _next(run, code)),
        verdict=gate.verdict if gate else "stale" if run.gate else "pending",
        branch=run.branch,
        ref=run.ref,
        checkout=run.spec.checkout,
        base=run.origin.start if run.origin else None,
        uncommitted=run.origin is not None and run.origin.start != run.origin.head,
        commit=run.commit,
        delivered=run.delivered,
        agent=run.spec.agent,
        sandbox=run.spec.sandbox,
        started=run.started,
        seconds=round(run.seconds + (0 if run.settled else now - run.since), 3),
        spend=spend,
        steps=tuple(
            StepView(
                s.id, s.title, "blocked" if s.assignment in asking else s.status, s.attempts, s.reviewed_by, s.summary
            )
            for s in run.steps
        ),
        requests=run.requests,
        diff=run.diff,
        checks=gate.checks if gate else (),
        findings=gate.findings if gate else (),
        failing_before=run.origin.report.failures if run.origin else (),
        unproven=tuple(_unproven(run)),
    )


def _reason(run: Run, now: float) -> tuple[str | None, str | None]:
    if run.requests:
        request = run.requests[0]
        detail = f" ({request.detail})" if request.detail not in request.title else ""
        return "permission", f"The agent asks for permission: {request.title}{detail}"
    if run.hold:
        return run.hold.code, run.hold.message
    if wait := max(step.not_before for step in run.steps):
        return "limit", f"The provider's usage limit is reached. The next try is in {max(0, wait - now):.0f} s."
    return None, None


def _next(run: Run, code: str | None) -> list[str]:
    if status(run) == "running":
        return ["watch RUN"]
    say = 'say RUN "..."'
    match code:
        case None:
            return ["apply RUN", say]
        case "permission":
            return ["approve RUN", "reject RUN"]
        case "findings":
            return ["approve RUN", 'reject RUN "why"']
        case "unproven":
            return ["apply RUN", "approve RUN", say]
        case "attempts" if commands.only_old_failures(run):
            return ["resume RUN --accept-failing", say]
        case "attempts" | "blocked":
            return [say, "resume RUN"]
        case "signed-out" | "restarts":
            return ["doctor", "resume RUN"]
    return ["resume RUN"]


def _unproven(run: Run) -> list[str]:
    if not run.commit:
        return []
    if not run.gate or run.gated != run.commit:
        return ["The latest work has not been checked."]
    gaps = [reason.message for reason in run.gate.reasons] if run.gate.verdict == "pending" else []
    for check in run.gate.checks:
        if check.status == "accepted":
            gaps.append(f"{check.id} still fails, as accepted: {', '.join(check.failures)}")
        elif check.status == "passed" and check.purpose == "test" and check.receipt and not check.receipt.tests:
            gaps.append(f"{check.id} gives no per-test results, so only its exit code is known.")
    if run.gate.verdict == "passed" and run.origin and not set(run.origin.report.failures) - set(run.gate.failures):
        gaps.append("No check failed before the change, so none shows that the goal was reached.")
    if run.spec.sandbox == "none":
        gaps.append("There was no sandbox, so the agent could reach the evidence.")
    return gaps

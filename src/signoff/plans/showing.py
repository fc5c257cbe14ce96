"""Derives from a run's state what is shown of it: its reason, its verdict, what is unproven, and what to do next."""

from signoff import lessons
from signoff.conversations.spend import Spend
from signoff.gate.records import Verdict
from signoff.lessons import Lesson
from signoff.plans import budget, criteria, evidence, prompts, quorum, roles
from signoff.plans.records import GATE, Run, Step
from signoff.plans.view import BudgetView, MemberView, RunView, StepView

_SAY = 'say RUN "..."'
_NEXT: dict[str | None, list[str]] = {
    None: ["apply RUN", _SAY],
    "permission": ["approve RUN", "reject RUN"],
    "review": ["report RUN", "approve RUN", 'reject RUN "why"'],
    "findings": ["report RUN", "approve RUN", 'reject RUN "why"'],
    "paste": ["paste RUN", "approve RUN"],
    "plan": ["approve RUN", "report RUN --format steps > steps.json", "replan RUN --plan steps.json"],
    "planner": ["resume RUN", "replan RUN --plan FILE"],
    "restructure": ['replan RUN "..."', "replan RUN --plan FILE", _SAY],
    "iteration": ["approve RUN", _SAY, "apply RUN"],
    "acceptance": ["approve RUN", 'reject RUN "why"', "apply RUN"],
    "budget": ["resume RUN --max-tokens N | --max-cost N | --max-time N"],
    "quorum": [_SAY],
    "unproven": ["apply RUN", "approve RUN", _SAY],
}
_NEXT |= {code: [_SAY, "resume RUN"] for code in ("attempts", "rejections", "rounds", "blocked")}
_NEXT |= {code: ["doctor", "resume RUN"] for code in ("signed-out", "restarts")}


def view(run: Run, spend: Spend | None, now: float) -> RunView:
    code, reason = _reason(run, now)
    latest, commit = run.latest, run.commit
    gate = latest.gate if latest else None
    shown = [
        (step.origin == "closing", _step(run, step, commit))
        for step in run.steps
        if step.origin != "member" or step.phase == "person"
    ]
    tally = quorum.tally(run.led_from(run.members[-1].leader), run.spec.team_quorum) if run.members else None
    return RunView(
        id=run.id,
        goal=run.spec.goal,
        status=run.status,
        reason=reason,
        reason_code=code,
        next=tuple(f"signoff {command}".replace("RUN", run.id) for command in _next(run, code)),
        verdict=_verdict(run, latest),
        branch=run.branch,
        ref=run.ref,
        pull_request=run.pull_request,
        checkout=run.spec.checkout,
        workspace=run.spec.where.named or None,
        base=run.origin.start if run.origin else None,
        uncommitted=run.origin is not None and run.origin.start != run.origin.head,
        commit=commit,
        delivered=run.delivered,
        agent=run.spec.agent,
        sandbox=run.spec.sandbox,
        started=run.started,
        seconds=round(run.seconds + (0 if run.settled else now - run.since), 3),
        spend=spend,
        steps=tuple(step for closing, step in shown if not closing),
        final=tuple(step for closing, step in shown if closing),
        members=tuple(_member(run, member) for member in run.members),
        board=run.board,
        quorum=tally,
        answer=next(iter(tally.answers), None) if tally and tally.met and run.spec.ask else None,
        budget=BudgetView(run.spec.budget, budget.used(run, now), budget.percent(run, now), run.tier),
        draft=run.planning.draft if run.planning else None,
        iterations=run.spec.iterations,
        final_acceptance=run.spec.final_acceptance,
        version=run.version,
        versions=run.versions,
        requests=run.requests,
        diff=run.diff,
        checks=gate.checks if gate else (),
        findings=gate.findings if gate else (),
        notes=tuple(gate.notes) if gate else (),
        failing_before=run.origin.report.failures if run.origin else (),
        unproven=tuple(_unproven(run, latest, [step for _, step in shown])),
        lessons=tuple(_lessons(run)) if run.settled else (),
    )


def _step(run: Run, step: Step, latest: str | None) -> StepView:
    match step.phase:
        case _ if any(request.assignment == step.assignment for request in run.requests):
            status = "blocked"
        case "waiting" | "approved":
            status = "pending" if step.phase == "waiting" else "approved"
        case "work" if (step.failures or step.rejections) and not step.assignment:
            status = "rejected"
        case _:
            status = "executing" if step.phase in ("work", "verify", "leading") else "review"
    ref = f"refs/signoff/{run.id}" + ("" if step.commit == latest else f"-step{step.serial}")
    return StepView(
        id=step.id,
        title=step.spec.title,
        status=status,
        reviewed_by=step.reviewed_by,
        spec=step.spec,
        version=step.version,
        conversation=run.conversation(step),
        attempts=step.attempts,
        commit=step.commit if step.commit != step.base else None,
        summary=step.summary,
        criteria=criteria.marked(step),
        reviews=step.reviews,
        fallbacks=step.fallbacks,
        findings=step.gate.findings if step.gate else (),
        ref=ref if step.phase == "person" and run.settled and step.commit != step.base else None,
        paste=step.paste[0] if step.paste else None,
    )


def _member(run: Run, member: Step) -> MemberView:
    who = member.id, member.spec.role, roles.agent(run, member), run.conversation(member)
    active = member.phase != "idle" and not run.settled
    return MemberView(*who, active, quorum.state(member), member.account, member.summary, member.commit != member.base)


def _verdict(run: Run, latest: Step | None) -> Verdict:
    """Only the whole gate can pass a run."""
    if any(step.gate and step.gate.verdict == "failed" for step in run.open_steps):
        return "failed"
    return latest.gate.verdict if latest and latest.gate and latest.is_whole else "pending"


def _reason(run: Run, now: float) -> tuple[str | None, str | None]:
    if run.requests:
        request = run.requests[0]
        detail = f" ({request.detail})" if request.detail not in request.title else ""
        return "permission", f"The agent asks for permission: {request.title}{detail}"
    if run.hold:
        return run.hold.code, run.hold.message
    if until := max((wait.until for wait in run.backoffs), default=0):
        return "limit", f"The provider's usage limit is reached. The next try is in {max(0, until - now):.0f} s."
    return None, None


def _next(run: Run, code: str | None) -> list[str]:
    if run.status == "running":
        return ["watch RUN"]
    if code is None and not run.delivered:
        return [_SAY]
    if code == "attempts" and evidence.only_old_failures(run):
        return ["resume RUN --accept-failing", _SAY]
    return _NEXT.get(code, ["resume RUN"])


def _unproven(run: Run, latest: Step | None, steps: list[StepView]) -> list[str]:
    if not run.commit:
        return []
    if not (latest and latest.is_whole and (gate := latest.gate)):
        return ["The latest work has not been through the whole gate."]
    gaps = evidence.gaps(gate)
    for check in gate.checks:
        if check.status == "accepted":
            gaps.append(f"{check.id} still fails, as accepted: {', '.join(check.failures)}")
        elif check.status == "passed" and check.purpose == "test" and check.receipt and not check.receipt.tests:
            gaps.append(f"{check.id} gives no per-test results, so only its exit code is known.")
    mended = set(run.origin.report.failures if run.origin else ()) - {
        n for check in gate.checks for n in check.failures
    }
    if gate.verdict != "failed" and not mended and not gate.proof:
        gaps.append(
            "The checks that pass did not run before the change, so none shows that the goal was reached."
            if run.origin and run.origin.deferred
            else "No check failed before the change and passes now, so none shows that the goal was reached."
        )
    gaps += [f"Step {step.id}: {c.text}" for step in steps for c in step.criteria if c.mark == "unverified"]
    if all(step.reviewed_by == GATE for step in steps):
        gaps.append("Nobody reviewed the change.")
    gaps += [f"The work of {m.id} is not merged." for m in run.members if m.commit != m.base]
    if run.spec.sandbox == "none":
        gaps.append("There was no sandbox, so the agent could reach the evidence.")
    return gaps


def _lessons(run: Run) -> list[Lesson]:
    found = (
        lessons.propose(
            trigger=prompts.title(prompts.topic(run, step)),
            decision=review.verdict.lesson or review.verdict.reason,
            rationale=f"A change was rejected in review: {review.verdict.reason}",
            evidence=f"Run {run.id}, step {step.id}, commit {review.commit[:8]}, rejected by {review.answered}.",
        )
        for step in run.steps
        for review in step.reviews
        if review.verdict.result == "rejected" and review.verdict.reason
    )
    return list({lesson.id: lesson for lesson in found}.values())

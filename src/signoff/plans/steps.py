"""The life of a step: work, verify, review, merge. `assign` starts what is due; the rest takes results."""

from signoff.gate.records import Report
from signoff.plans import evidence, prompts, reviewing
from signoff.plans.records import Backoff, Planning, Run, Step
from signoff.worker import jobs

RESTARTS = 3


def assign(run: Run, now: float) -> Run:
    """Moves the first step that can move. Returns `run` itself when none can."""
    approved = {step.id for step in run.steps if step.phase == "approved"}
    room = len(run.assignments) < run.spec.parallel
    merging = next(
        (step for step in run.steps if step.phase == "recheck" or (step.phase == "merge" and step.assignment)), None
    )
    for step in run.open_steps:
        if step.assignment or step.backoff.until > now:
            continue
        if step.backoff.until:
            return run.with_step(step, backoff=step.backoff.but(until=0))
        match step.phase:
            case "waiting" if room and approved.issuperset(step.spec.depends_on):
                return run.with_step(_on_head(run, step), phase="work", commit=run.head)
            case "work" if room:
                return _assigned(run, step.but(unread=False), _turn(run, step))
            case "verify" | "recheck":
                return _assigned(run, step, _verify(run, step))
            case "review":
                return reviewing.assign(run, step)
            case "merge" if step.commit == step.base or (not merging and step.base == run.head):
                return _land(run, step)
            case "merge" if not merging:
                return _assigned(
                    run, step, jobs.Merge(str(step.commit), str(run.head), prompts.commit_message(run, step))
                )
    return run


def turned(run: Run, step: Step, turn: jobs.Turned, now: float) -> Run:
    if turn.commit != step.commit:
        step = step.but(commit=turn.commit, gate=None, restarts=0)
    agent, title = step.spec.agent or run.spec.agent, prompts.label(run, step)
    match turn.ending:
        case "cancelled":
            return run.with_step(step)
        case "limit":
            return run.with_step(step, backoff=step.backoff.longer(run.spec.limit_wait, now))
        case "signed-out":
            return run.with_step(step).held("signed-out", f"{agent} is not signed in: {turn.text}")
        case "crashed" | "silent":
            # Restarting in the same conversation wakes a silent agent; if that does not help, it is replaced.
            gives_up = turn.ending == "silent" and step.restarts > 0
            run = run.with_step(step, restarts=step.restarts + 1, replaced=step.replaced + gives_up)
            reason = f"{title}{agent} failed {RESTARTS} times with no progress. Last time: {turn.text}"
            return run.held("restarts", reason) if step.restarts + 1 >= RESTARTS else run
        case "blocked":
            return run.with_step(step, feedback=prompts.RESUMED).held(
                "blocked", f"{title}Blocked, because: {turn.text}"
            )
        case "restructure":
            run = run.with_step(step, feedback=prompts.PLAN_STANDS)
            report = f"The agent of step {step.id} reports that the plan is wrong: {turn.text}"
            if not step.is_whole and (run.spec.auto_plan or run.spec.planner or step.origin == "planner"):
                return run.but(planning=run.planning or Planning(report))
            return run.held("restructure", report)
    run = run.but(rounds=run.rounds + 1)
    step = step.but(attempts=step.attempts + 1, restarts=0, backoff=Backoff(), summary=turn.text)
    if step.unread:
        return run.with_step(step)
    if step.commit != step.base or step.origin == "closing":
        return run.with_step(step, phase="verify", feedback="")
    if step.spec.question:
        return reviewing.begin(run, step.but(feedback=""))
    return _failed(run, step, prompts.NOTHING_CHANGED, "the agent changed nothing")


def finished(run: Run, step: Step, result: jobs.Result) -> Run:
    match result:
        case jobs.Merged(commit, conflicts):
            step = _on_head(run, step).but(commit=commit, conflicts=conflicts, gate=None)
            if conflicts:
                return run.with_step(step, phase="work", feedback=prompts.conflicted(conflicts), reviewed_by=None)
            return run.with_step(step, phase="recheck")
        case jobs.Unfit(message):
            return _failed(run, step, message, message)
        case jobs.Verified(report):
            return _verified(run, step.but(gate=report), report)
    return run


def at_head(run: Run, commit: str, report: Report | None) -> Run:
    ran = {check.id: check.failures for check in report.checks if check.receipt} if report else {}
    return run.but(head=commit, failing={name: failed for name, failed in (run.failing | ran).items() if failed})


def _verified(run: Run, step: Step, gate: Report) -> Run:
    merged = step.phase == "recheck"
    if faults := evidence.faults(run, gate):
        cause = f"these fail:\n{prompts.listed(gate.failures)}" if gate.failures else faults
        return _failed(run, step, prompts.failed(gate.digest() if gate.failures else faults, merged), cause)
    if merged and not evidence.open_findings(run, gate):
        return _land(run, step)
    return reviewing.begin(run, step.but(failures=0, conflicts=()))


def _failed(run: Run, step: Step, feedback: str, cause: str) -> Run:
    failures = step.failures + 1
    run = run.with_step(step, phase="work", feedback=feedback, failures=failures, reviewed_by=None)
    reason = f"{prompts.label(run, step)}{failures} attempt{'s' * (failures > 1)} in a row failed. In the last, {cause}"
    return run.held("attempts", reason) if failures >= run.spec.attempts else run


def _land(run: Run, step: Step) -> Run:
    if step.commit != step.base:
        run = at_head(run, str(step.commit), step.gate)
    return run.with_step(step, phase="approved", tolerated=()).but(retired=(*run.retired, str(step.seat)))


def _on_head(run: Run, step: Step) -> Step:
    own = {name for check in step.spec.checks for name in run.failing.get(check, ())}
    left = () if step.is_whole else tuple(name for names in run.failing.values() for name in names if name not in own)
    return step.but(base=run.head, tolerated=left)


def _assigned(run: Run, step: Step, job: jobs.Job) -> Run:
    return run.with_step(step, assignment=run.next_assignment).assigning(job)


def _turn(run: Run, step: Step) -> jobs.Turn:
    agent = step.spec.agent or run.spec.agent
    return jobs.Turn(
        conversation=f"{run.id}-step{step.seat}" + (f"-{step.replaced + 1}" if step.replaced else ""),
        copy=str(step.seat),
        base=str(step.base),
        commit=str(step.commit),
        agent=agent,
        model=run.spec.model if agent == run.spec.agent else None,
        briefing=prompts.briefing(run, step),
        prompt=step.feedback,
        message=prompts.commit_message(run, step),
        topic=prompts.topic(run, step),
    )


def _verify(run: Run, step: Step) -> jobs.Verify:
    kept = (
        [other.spec for other in run.steps if other.version == step.version]
        if step.origin == "closing"
        else [step.spec]
    )
    return jobs.Verify(
        commit=str(step.commit),
        base=run.start if step.is_whole else str(step.base),
        known_failures=(*run.known_failures, *step.tolerated),
        everything=step.is_whole,
        checks=tuple(dict.fromkeys(check for spec in kept for check in spec.checks)),
        artifacts=step.spec.artifacts,
        conflicts=step.conflicts,
    )

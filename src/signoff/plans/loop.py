"""The run loop: prepare, then turn and verify until the gate passes, then settle.

`advance` takes one input, and then assigns whatever the new state calls for. Nothing else changes a run.
"""

from signoff.plans import commands, prompts
from signoff.plans.inputs import Input, Refused, Start, Tick
from signoff.plans.records import Run, Spec, Step
from signoff.worker import jobs
from signoff.worker.messages import Asked, Finished, Restarted

RESTARTS = 3
LONGEST_WAIT = 1800


def begin(name: str, spec: Spec, now: float) -> Run:
    if not spec.goal.strip():
        raise Refused("The goal is empty. Say what should be done.")
    step = Step("1", prompts.title(spec.goal))
    return _assign(Run(name, spec, now, (step,), known_failures=spec.known_failures, since=now), now)


def advance(run: Run, input: Input, now: float) -> Run:
    match input:
        case Start():
            raise Refused(f"Run {run.id} exists already.")
        case Tick():
            pass
        case Asked(request=request):
            if any(a.id == request.assignment and not a.cancelled for a in run.assignments):
                run = run.but(requests=(*run.requests, request))
        case Restarted(assignment=name):
            run = run.but(requests=tuple(r for r in run.requests if r.assignment != name))
        case Finished(assignment=name, result=result):
            if assignment := next((a for a in run.assignments if a.id == name), None):
                run = _finished(run, assignment, result, now)
        case _:
            run = commands.obey(run, input, now)
    return _assign(run, now)


def wake_time(run: Run) -> float | None:
    """When the run needs a `Tick`."""
    waits = [step.not_before for step in run.steps if step.not_before and not step.assignment]
    return min(waits) if waits and run.state == "running" else None


def _assign(run: Run, now: float) -> Run:
    if run.state == "running" and all(step.status == "approved" for step in run.steps):
        run = run.but(state="done")
    if any(isinstance(assignment.job, jobs.Settle) for assignment in run.assignments):
        return run
    if run.state != "running":
        return _wind_down(run)
    if not run.origin:
        return run if run.assignments else _with_job(run, jobs.Prepare(run.steps[0].id))
    for step in run.steps:
        if step.assignment or step.status in ("review", "approved") or step.not_before > now:
            continue
        commit = step.commit or run.origin.start
        if step.unverified and not step.unread:
            run = _with_job(run, jobs.Verify(commit, run.known_failures))
        else:
            words = prompts.briefing(run, step), prompts.next_prompt(step), prompts.commit_message(run, step)
            run = _with_job(
                run, jobs.Turn(f"{run.id}-{step.id}", step.id, commit, run.spec.agent, run.spec.model, *words)
            )
            # What was said stays in the feedback until a turn has surely delivered it.
            step = step.but(feedback=words[1], told=(*step.told, *step.unread), unread=(), unverified=False)
        run = run.with_step(step, status="executing", assignment=run.assignments[-1].id, not_before=0)
    return run


def _wind_down(run: Run) -> Run:
    if run.assignments:
        return commands.cancel(run, [assignment.id for assignment in run.assignments])
    if run.settled:
        return run
    delivers = run.state == "done" or (run.hold is not None and run.hold.code == "unproven")
    branch = prompts.branch(run) if delivers else None
    return _with_job(run, jobs.Settle(run.commit, branch, clean=run.state == "done"))


def _with_job(run: Run, job: jobs.Job) -> Run:
    assignment = jobs.Assignment(f"{run.id}-{run.assigned + 1}", run.site, job)
    return run.but(assignments=(*run.assignments, assignment), assigned=run.assigned + 1)


def _finished(run: Run, assignment: jobs.Assignment, result: jobs.Result, now: float) -> Run:
    run = run.but(
        assignments=tuple(other for other in run.assignments if other is not assignment),
        requests=tuple(request for request in run.requests if request.assignment != assignment.id),
    )
    if isinstance(assignment.job, jobs.Settle):
        return _settled(run, assignment.job, result, now)
    step = next((step.but(assignment=None) for step in run.steps if step.assignment == assignment.id), None)
    run = run.with_step(step) if step else run
    outcome = run
    match result:
        case jobs.Prepared():
            accepted = result.report.failures if run.spec.accept_failing else ()
            outcome = run.but(origin=result, known_failures=(*run.known_failures, *accepted))
        case jobs.Turned() if step:
            outcome = _turned(run, step, result, now)
        case jobs.Verified(report) if step and not step.unread:
            outcome = _verified(run.but(gate=report, gated=step.commit), step.but(unverified=False))
        case jobs.Unbuildable(message) if step:
            outcome = _failed(run, step, message, "the dependencies no longer install")
        case jobs.Fault(code, message):
            outcome = run.held(code, message, "failed" if code == "setup" and not run.origin else "paused")
    # A late result is recorded, but the reason for which the run came to rest stands.
    return outcome if run.state == "running" else outcome.but(state=run.state, hold=run.hold)


def _turned(run: Run, step: Step, turn: jobs.Turned, now: float) -> Run:
    moved = turn.commit != step.commit and (turn.changed or step.commit is not None)
    step = step.but(commit=turn.commit, restarts=0) if moved else step
    match turn.ending:
        case "cancelled":
            return run.with_step(step)
        case "limit":
            wait = min(run.spec.limit_wait * 2 ** min(step.limits, 20), LONGEST_WAIT)
            return run.with_step(step, limits=step.limits + 1, not_before=now + wait)
        case "signed-out":
            return run.with_step(step).held("signed-out", f"{run.spec.agent} is not signed in: {turn.text}")
        case "crashed":
            run = run.with_step(step, restarts=step.restarts + 1)
            reason = f"{run.spec.agent} failed {RESTARTS} times with no progress. Last time: {turn.text}"
            return run.held("restarts", reason) if step.restarts + 1 >= RESTARTS else run
        case "blocked":
            return run.with_step(step, feedback=prompts.RESUMED).held("blocked", f"Blocked, because: {turn.text}")
    step = step.but(attempts=step.attempts + 1, restarts=0, limits=0, feedback="", summary=turn.text)
    if not turn.changed or turn.commit == step.base:
        return _failed(run, step, prompts.NOTHING_CHANGED, "the agent changed nothing")
    return run.with_step(step, unverified=True)


def _verified(run: Run, step: Step) -> Run:
    assert run.gate
    gate = run.gate
    if gate.verdict == "passed":
        return run.with_step(step, status="approved", failures=0, reviewed_by="gate")
    reasons = " ".join(reason.message for reason in gate.reasons)
    if gate.verdict != "pending":
        cause = f"these fail:\n{prompts.listed(list(gate.failures))}" if gate.failures else reasons
        return _failed(run, step, prompts.failed(gate.digest() or reasons), cause)
    run = run.with_step(step, status="review", failures=0)
    if gate.findings:
        return run.held("findings", "The change alters what passing means, and a person must judge that.")
    return run.held("unproven", f"The work is delivered, but unproven. {reasons}")


def _failed(run: Run, step: Step, feedback: str, cause: str) -> Run:
    failures = step.failures + 1
    run = run.with_step(step, status="rejected", unverified=False, feedback=feedback, failures=failures)
    if failures < run.spec.attempts or step.unread:
        return run
    return run.held("attempts", f"{failures} attempts in a row failed. In the last, {cause}")


def _settled(run: Run, job: jobs.Settle, result: jobs.Result, now: float) -> Run:
    if isinstance(result, jobs.Settled):
        run = run.but(ref=result.ref, diff=result.diff)
        run = run.but(branch=result.branch, delivered=job.commit) if result.branch else run
    elif isinstance(result, jobs.Fault) and (job.branch or not run.hold):
        run = run.held(result.code, result.message)
    # The person may have moved the run on meanwhile.
    if run.state == "running" or (run.state == "done" and not job.clean):
        return run
    return run.but(settled=now, seconds=run.seconds + now - run.since)

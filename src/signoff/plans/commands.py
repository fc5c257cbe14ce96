"""What a person's commands do to a run."""

from collections.abc import Collection

from msgspec import structs

from signoff.plans.inputs import Approve, Command, Refused, Reject, Resume, Say, Stop
from signoff.plans.records import Run
from signoff.worker.jobs import Settle, Turn

PERSON = "person"


def obey(run: Run, command: Command, now: float) -> Run:
    match command:
        case Say(text):
            return _say(run, text, now)
        case Stop():
            if run.state in ("done", "failed"):
                raise Refused(f"Run {run.id} has ended already.")
            return run.held("stopped", "Stopped by the person.", "stopped")
        case Resume(accept_failing):
            return _resume(run, accept_failing, now)
        case Approve(request) | Reject(request=request) if run.requests or request:
            return _answer(run, request, isinstance(command, Approve))
        case Approve():
            return _approve(run, now)
        case Reject(reason):
            if not any(step.status == "review" for step in run.steps):
                raise Refused(f"Nothing in run {run.id} waits for a decision.")
            return _say(run, f"I reject this change. {reason}".strip(), now)


def cancel(run: Run, names: Collection[str]) -> Run:
    assignments = tuple(
        structs.replace(a, cancelled=True) if a.id in names and not isinstance(a.job, Settle) else a
        for a in run.assignments
    )
    return run.but(assignments=assignments, requests=tuple(r for r in run.requests if r.assignment not in names))


def only_old_failures(run: Run) -> bool:
    """Whether all that the last gate held against the work failed before the agent started, too."""
    if not (run.gate and run.origin and run.gate.failures and run.gated == run.commit):
        return False
    return set(run.gate.failures) <= set(run.origin.report.failures)


def _go_on(run: Run, now: float) -> Run:
    steps = tuple(step.but(failures=0, restarts=0, limits=0, not_before=0) for step in run.steps)
    return run.but(state="running", hold=None, settled=None, since=now if run.settled else run.since, steps=steps)


def _say(run: Run, text: str, now: float) -> Run:
    if not text.strip():
        raise Refused("There is nothing to say.")
    step = run.steps[-1]
    status = "executing" if step.status != "pending" else "pending"
    run = run.with_step(step, unread=(*step.unread, text), status=status, reviewed_by=None)
    if step.status == "approved":
        run = run.with_step(run.steps[-1], base=step.commit)
    return _go_on(cancel(run, [a.id for a in run.assignments if isinstance(a.job, Turn)]), now)


def _resume(run: Run, accept_failing: bool, now: float) -> Run:
    if run.state == "done":
        raise Refused(f'Run {run.id} is done. To follow up on it: signoff say {run.id} "..."')
    if run.requests:
        raise Refused(f"Run {run.id} waits for a decision: signoff approve {run.id}, or signoff reject {run.id}")
    if accept_failing:
        old = run.origin.report.failures if run.origin else ()
        run = run.but(spec=run.spec.but(accept_failing=True), known_failures=(*run.known_failures, *old))
    for step in run.steps:
        if step.status == "review" or (accept_failing and step.status == "rejected" and only_old_failures(run)):
            run = run.with_step(step, status="executing", unverified=True, feedback="")
    return _go_on(run, now)


def _answer(run: Run, name: str | None, allowed: bool) -> Run:
    if not (request := next((r for r in run.requests if name in (None, r.id)), None)):
        raise Refused(f"Run {run.id} has no open request {name}.")
    assignments = tuple(
        structs.replace(a, answers=a.answers | {request.id: allowed}) if a.id == request.assignment else a
        for a in run.assignments
    )
    return run.but(assignments=assignments, requests=tuple(r for r in run.requests if r is not request))


def _approve(run: Run, now: float) -> Run:
    if run.state == "paused" and run.hold and run.hold.code == "attempts" and only_old_failures(run):
        return _resume(run, True, now)
    if not (waiting := [step for step in run.steps if step.status == "review"]):
        raise Refused(f"Nothing in run {run.id} waits for approval. A failing check cannot be approved.")
    for step in waiting:
        run = run.with_step(step, status="approved", reviewed_by=PERSON)
    return _go_on(run, now)

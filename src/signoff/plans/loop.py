"""The run loop: prepare, plan, take each step to approval, close the version, settle.

`advance` takes one input, and then assigns whatever the new state calls for. Nothing else changes a run.
"""

from msgspec import structs

from signoff.answers.plan import StepSpec
from signoff.plans import (
    baseline,
    budget,
    commands,
    planning,
    prompts,
    reviewing,
    roles,
    settling,
    steps,
    team,
    versions,
)
from signoff.plans.inputs import Input, Lost, Refused, Start, Tick
from signoff.plans.records import Planning, Run
from signoff.plans.spec import Spec
from signoff.worker import jobs
from signoff.worker.messages import Asked, Called, Finished, Restarted, Spent

_LIMIT_TRIES = 400
"""Over eight days, so that a weekly limit is waited out."""


def begin(name: str, spec: Spec, now: float) -> Run:
    if not spec.goal.strip():
        raise Refused("The goal is empty. Say what should be done.")
    run = Run(name, spec.but(steps=None), now, known_failures=spec.known_failures, since=now)
    roles.check(run, [spec.role])
    if spec.question and (spec.team or spec.steps is not None or spec.auto_plan):
        raise Refused("A question is one read-only step, so --question cannot go with --plan or --team.")
    if spec.ask:
        for agent in spec.ask:
            task = StepSpec(
                versions.free_id(run, agent), prompts.title(spec.goal), prompts.ASKED, agent=agent, role="scout"
            )
            run = run.adding(task, origin="member", role=structs.replace(run.roles["scout"], shape="scout"))
    elif spec.question:
        task = StepSpec("1", prompts.title(spec.goal), review=bool(spec.reviewers), role="scout", question=True)
        run = run.adding(task, origin="goal")
    elif spec.steps is not None:
        run = planning.adopt(run, planning.checked(run, spec.steps), "person")
    elif spec.auto_plan:
        run = run.but(planning=Planning())
    else:
        run = run.adding(StepSpec("1", prompts.title(spec.goal)), origin="goal")
    return _assign(run, now)


def advance(run: Run, input: Input, now: float) -> Run:
    before = run
    match input:
        case Start():
            raise Refused(f"Run {run.id} exists already.")
        case Tick():
            pass
        case Asked(request=request):
            if any(a.id == request.assignment and not a.cancelled for a in run.assignments):
                run = run.but(requests=(*run.requests, request))
        case Called():
            run = team.called(run, input, now)
        case Spent(tokens=tokens, dollars=dollars):
            run = budget.counted(run, tokens, dollars)
        case Restarted(assignment=name):
            run = run.but(requests=tuple(r for r in run.requests if r.assignment != name))
        case Finished(assignment=name, result=result):
            if assignment := next((a for a in run.assignments if a.id == name), None):
                run = _finished(run, assignment, result, now)
        case Lost(assignment=name):
            assignment = next((a for a in run.assignments if a.id == name), None)
            if assignment and isinstance(assignment.job, jobs.Settle):
                run = run.but(assignments=())
            elif assignment:
                run = _finished(run, assignment, jobs.Cancelled(), now)
        case _:
            run = commands.obey(run, input, now)
    run = _assign(run, now)
    calls_person = (run.settled and not before.settled) or len(run.requests) > len(before.requests)
    return run.but(notices=run.notices + 1) if calls_person else run


def wake_time(run: Run) -> float | None:
    """When the run needs a `Tick`."""
    times = [*(wait.until for wait in run.backoffs), *(wait.until for wait in run.waits), budget.next_tier_time(run)]
    return min(filter(None, times), default=None) if run.state == "running" else None


def _assign(run: Run, now: float) -> Run:
    while not any(isinstance(assignment.job, jobs.Settle) for assignment in run.assignments):
        if run.state != "running":
            return settling.assign(run)
        moves = (move(run, now) for move in (budget.enforce, team.assign, _move))
        if (after := next((after for after in moves if after is not run), run)) is run:
            break
        run = after
    return run


def _move(run: Run, now: float) -> Run:
    """The next thing that is due, or `run` itself."""
    if not run.origin:
        only_asks = run.spec.ask or run.spec.question
        specs = (run.planning and run.planning.draft) or [step.spec for step in run.steps]
        named = tuple(dict.fromkeys(check for spec in specs for check in spec.checks))
        return run if run.assignments else run.assigning(jobs.Prepare("1", not only_asks, named))
    cap = run.spec.rounds or 10 + (8 if run.spec.team else 4) * len(run.steps)
    if run.rounds >= cap and _needs_round(run):
        return run.held("rounds", f"The run has used all its {cap} rounds.")
    if any(wait.count >= _LIMIT_TRIES for wait in run.backoffs):
        return run.held("limit", f"The provider's usage limit still stands after {_LIMIT_TRIES} tries.")
    if run.planning:
        return planning.assign(run, now)
    if not run.open_steps:
        return versions.close(run)
    if (after := steps.assign(run, now)) is not run or run.assignments or any(wait.until for wait in run.backoffs):
        return after
    if run.tier >= budget.REPORT_ONLY and not any(step.phase == "person" for step in run.steps):
        return budget.pause(run, now)
    return reviewing.wait_for_person(run)


def _needs_round(run: Run) -> bool:
    """Rounds that were begun may finish, and be judged."""
    if run.planning:
        return run.planning.draft is None and not run.assignments
    return any(step.phase == "work" and not step.assignment for step in run.steps)


def _finished(run: Run, assignment: jobs.Assignment, result: jobs.Result, now: float) -> Run:
    job = assignment.job
    run = run.but(
        assignments=tuple(other for other in run.assignments if other is not assignment),
        requests=tuple(request for request in run.requests if request.assignment != assignment.id),
    )
    if isinstance(job, jobs.Settle):
        return settling.settled(run, job, result, now)
    step = next((step.but(assignment=None) for step in run.steps if step.assignment == assignment.id), None)
    run = outcome = run.with_step(step) if step else run
    if isinstance(result, jobs.Turned) and isinstance(job, jobs.Turn) and step:
        outcome = steps.turned(run, step, job, result, now)  # Even after a cancel, for it holds the agent's work.
    elif assignment.cancelled or isinstance(result, jobs.Cancelled):
        pass  # What is still wanted is assigned again, so a paused run never advances.
    elif isinstance(result, jobs.Fault) and step and isinstance(job, jobs.Turn):
        outcome = steps.give_up(run, step, result.code, result.message)
    elif isinstance(result, jobs.Fault):
        outcome = run.held(result.code, result.message, "paused" if run.origin or result.code != "setup" else "failed")
    elif isinstance(result, jobs.Prepared) and isinstance(job, jobs.Prepare):
        accepted = (*run.known_failures, *(result.report.failures if run.spec.accept_failing else ()))
        outcome = steps.at_head(run.but(origin=result, known_failures=accepted), result.start, result.report)
    elif isinstance(job, jobs.Plan):
        outcome = planning.finished(run, result, now)
    elif isinstance(job, jobs.Review) and step:
        outcome = reviewing.finished(run, step, job, result, now)
    elif isinstance(job, jobs.Verify) and isinstance(result, jobs.Verified) and step:
        outcome = baseline.learnt(run, result.before) if result.before else run
        step = next(other for other in outcome.steps if other.serial == step.serial)
        if not baseline.is_outdated(job, result.report, (*outcome.known_failures, *step.tolerated)):
            outcome = steps.finished(outcome, step, result)
    elif isinstance(job, jobs.Verify | jobs.Merge) and step:
        outcome = steps.finished(run, step, result)
    # The reason for which the run came to rest stands.
    return outcome if run.state == "running" else outcome.but(state=run.state, hold=run.hold)

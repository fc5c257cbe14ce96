"""Getting a plan, and putting it in place of the steps that are not approved."""

from collections.abc import Sequence
from typing import Literal

from msgspec import structs

from signoff.answers import plan
from signoff.answers.plan import PlanError, StepSpec
from signoff.gate.records import no_such_check
from signoff.plans import prompts, roles
from signoff.plans.inputs import Refused
from signoff.plans.records import Run, Step
from signoff.worker import jobs

WORK = (jobs.Turn, jobs.Verify, jobs.Review, jobs.Merge)


def assign(run: Run, now: float) -> Run:
    assert run.planning
    wanted = run.planning
    if run.assignments:
        busy = any(isinstance(a.job, WORK) and not a.cancelled for a in run.assignments)
        return run.cancelling(*WORK) if busy else run
    if wanted.draft is not None:
        if run.spec.confirm_plan and not wanted.confirmed:
            return run.held("plan", f"The planner proposes {len(wanted.draft)} steps.")
        return adopt(run, wanted.draft, wanted.by)
    if wanted.backoff.until > now:
        return run
    job = jobs.Plan(
        conversation=f"{run.next_assignment}-plan",
        channel=run.spec.planner or run.spec.agent,
        commit=str(run.head),
        brief=prompts.plan(run, wanted.note),
        approved=approved(run),
        checks=run.origin.required if run.origin else (),
        agents=(run.spec.agent, *run.spec.installed),
        roles=roles.for_planner(run),
        may_be_empty=bool(run.steps),
        topic=f"{run.spec.goal}\n{wanted.note}",
    )
    return run.but(planning=wanted.but(backoff=wanted.backoff.but(until=0))).assigning(job)


def finished(run: Run, result: jobs.Result, now: float) -> Run:
    match run.planning, result:
        case None, _:
            return run
        case wanted, jobs.Planned(steps):
            return run.but(planning=wanted.but(draft=steps, by="planner"), rounds=run.rounds + 1)
        case wanted, jobs.Unanswered("limit", wait=wait):
            return run.but(planning=wanted.but(backoff=wanted.backoff.longer(run.spec.limit_wait, now, wait)))
        case _, jobs.Unanswered(why, message):
            return run.held("planner", f"The planner gave no plan ({why}): {message}")
    return run


def approved(run: Run) -> dict[str, str]:
    """The titles of this version's approved steps, by the ids that their plan gave them."""
    own = (step for step in run.steps if step.phase == "approved" and step.version == run.version)
    return {step.id.removeprefix(_prefix(run)): step.spec.title for step in own}


def checked(run: Run, steps: Sequence[StepSpec]) -> tuple[StepSpec, ...]:
    """A person's plan for this version, less the steps that are approved already."""
    try:
        fresh = plan.without_approved([_renamed(step, remove=_prefix(run)) for step in steps], approved(run))
    except PlanError as error:
        raise Refused(str(error)) from None
    roles.check(run, (step.role for step in fresh))
    if run.origin:  # Before that, `Prepare` looks.
        gates = [run.origin.report, *(step.gate for step in run.steps if step.gate)]
        known = {*run.origin.others, *(check.id for gate in gates for check in gate.checks)}
        if unknown := [check for step in fresh for check in step.checks if check not in known]:
            raise Refused(no_such_check(unknown[0], known))
    if not fresh and not run.steps:
        raise Refused("The plan has no steps.")
    return fresh


def adopt(run: Run, specs: Sequence[StepSpec], by: Literal["person", "planner"]) -> Run:
    """Approved steps stay. An open step that the plan repeats unchanged keeps its work; the others' is set aside."""
    specs = [_renamed(spec, add=_prefix(run)) for spec in specs]
    wanted = set(specs)
    kept = {step.spec: step for step in run.open_steps if step.spec in wanted}
    gone = [step for step in run.open_steps if step.spec not in kept]
    run = run.but(
        planning=None,
        dropped=run.dropped | {f"step{step.serial}": str(step.commit) for step in gone if step.commit != step.base},
        retired=(*run.retired, *(str(step.seat) for step in gone if step.base)),
    )
    serials = range(run.serials + 1, run.serials + 1 + len(specs))
    fresh = (kept.get(spec) or Step(spec, n, n, run.version, by) for n, spec in zip(serials, specs, strict=True))
    done = [step for step in run.steps if step.phase in ("approved", "idle")]
    return run.but(steps=(*done, *fresh), serials=run.serials + len(specs))


def _prefix(run: Run) -> str:
    """Each version's plan may number its steps from one."""
    return f"v{run.version}-" if run.version > 1 else ""


def _renamed(spec: StepSpec, add: str = "", remove: str = "") -> StepSpec:
    name, *after = (add + name.removeprefix(remove) for name in (spec.id, *spec.depends_on))
    return structs.replace(spec, id=name, depends_on=tuple(after))

"""Who does a step, and with what rights."""

from collections.abc import Iterable

from msgspec import structs

from signoff import scopes
from signoff.config.roles import Role
from signoff.plans import budget
from signoff.plans.inputs import Refused
from signoff.plans.records import LEAD, Run, Step
from signoff.worker.jobs import Party


def of(run: Run, step: Step) -> Role:
    return step.role or run.roles[step.spec.role or run.spec.role or (LEAD if party(run, step) else "builder")]


def now(run: Run, step: Step) -> Role:
    """The step's role, less what the run's state takes from it."""
    role = of(run, step)
    return structs.replace(role, shape="scout") if run.tier >= budget.REPORT_ONLY or is_held_back(run, step) else role


def is_held_back(run: Run, step: Step) -> bool:
    return run.spec.scouts_first and not run.scouted and of(run, step).writes


def party(run: Run, step: Step) -> Party:
    return "member" if step.origin == "member" else "lead" if run.spec.team else None


def judged_from(run: Run, step: Step) -> str:
    """Where the change begins that the step answers for. A lead's includes what its members have merged."""
    return str(step.since if step.is_whole or party(run, step) == "lead" else step.base)


def agent(run: Run, step: Step) -> str:
    own = step.role or (run.roles[step.spec.role] if step.spec.role else None)
    return step.spec.agent or (own and own.agent) or run.spec.agent


def model(run: Run, step: Step) -> str | None:
    """A model belongs to the agent that it was named for."""
    role, name = of(run, step), agent(run, step)
    asked = run.spec.model if name == run.spec.agent else None
    carded = role.model if name == (role.agent or run.spec.agent) else None
    return (carded or asked) if step.spec.role else (asked or carded)


def for_planner(run: Run) -> tuple[str, ...]:
    """A planner cannot give a step wider rights than the person gave the run."""
    own = run.roles[run.spec.role or (LEAD if run.spec.team else "builder")]
    return tuple(name for name, role in run.roles.items() if scopes.is_within(role, own))


def check(run: Run, names: Iterable[str | None]) -> None:
    if unknown := {name for name in names if name and name not in run.roles}:
        raise Refused(f"There is no role {min(unknown)!r}. There are: {', '.join(run.roles)}.")

"""What a person asks of a run. It is stored with the run, so a new field needs a default."""

from typing import Any, Self

from msgspec import Struct, structs

from signoff.answers.plan import StepSpec
from signoff.config.roles import Role
from signoff.plans.scheduling import Where
from signoff.worker.calls import Quorum


class Record(Struct, frozen=True, omit_defaults=True):
    def but(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)


class Budget(Record, frozen=True):
    """As a limit, None is no limit; as spend, it is unknown."""

    tokens: int | None = None
    dollars: float | None = None
    seconds: float | None = None


class Spec(Record, frozen=True):
    """What the person asked for."""

    goal: str
    checkout: str
    agent: str
    sandbox: str
    model: str | None = None
    steps: tuple[StepSpec, ...] | None = None
    """The person's own plan."""
    auto_plan: bool = False
    confirm_plan: bool = False
    planner: str | None = None
    reviewers: tuple[str, ...] = ()
    """A fallback chain. Empty for the default: the other `installed` agents, then the author's own."""
    installed: tuple[str, ...] = ()
    quorum: Quorum = 1
    """How many reviewers must approve."""
    role: str | None = None
    roles: dict[str, Role] = {}
    """Those that the settings add or replace."""
    team: bool = False
    team_quorum: Quorum = "all"
    scouts_first: bool = False
    ask: tuple[str, ...] = ()
    """The agents to whom the goal is put as a question."""
    question: bool = False
    """The goal asks for an answer, and nothing may change."""
    where: Where = Where()
    budget: Budget = Budget()
    iterations: int = 1
    final_acceptance: str | None = None
    auto_decision: bool = False
    pull_request: bool = False
    accept_failing: bool = False
    known_failures: tuple[str, ...] = ()
    attempts: int = 3
    rounds: int | None = None
    parallel: int = 4
    limit_wait: float = 60

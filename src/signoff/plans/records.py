"""The state of a run. The hub stores it whole, as JSON, so a new field needs a default."""

from typing import Any, Literal, Self

from msgspec import Struct, structs

from signoff.gate.records import Report
from signoff.worker.jobs import Assignment, FileChange, Prepared, Request, Site

Status = Literal["running", "done", "paused", "stopped", "failed"]
HoldCode = Literal[
    "attempts", "blocked", "findings", "unproven", "restarts", "signed-out", "setup", "environment", "stopped"
]


class Record(Struct, frozen=True, omit_defaults=True):
    def but(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)


class Spec(Record, frozen=True):
    """What the person asked for."""

    goal: str
    checkout: str
    agent: str
    sandbox: str
    model: str | None = None
    accept_failing: bool = False
    known_failures: tuple[str, ...] = ()
    attempts: int = 3
    limit_wait: float = 60


class Step(Record, frozen=True):
    id: str
    title: str
    status: Literal["pending", "executing", "review", "approved", "rejected"] = "pending"
    unverified: bool = False
    """The agent has finished, and the gate is due on `commit`."""
    base: str | None = None
    """What the work must differ from, after a follow-up."""
    commit: str | None = None
    assignment: str | None = None
    attempts: int = 0
    failures: int = 0
    """Failed attempts in a row."""
    restarts: int = 0
    """Of the agent, since it last finished a turn or changed a file."""
    limits: int = 0
    not_before: float = 0
    feedback: str = ""
    """For the next prompt."""
    unread: tuple[str, ...] = ()
    """What the person said, and the agent has not yet been sent."""
    told: tuple[str, ...] = ()
    summary: str = ""
    reviewed_by: str | None = None


class Hold(Record, frozen=True):
    """Why a run does not go on."""

    code: HoldCode
    message: str


class Run(Record, frozen=True):
    id: str
    spec: Spec
    started: float
    steps: tuple[Step, ...]
    state: Status = "running"
    """Where the run is headed; it is there once `settled` is set."""
    settled: float | None = None
    hold: Hold | None = None
    origin: Prepared | None = None
    known_failures: tuple[str, ...] = ()
    gate: Report | None = None
    gated: str | None = None
    """The commit that `gate` judged."""
    assignments: tuple[Assignment, ...] = ()
    """Those with no result yet."""
    assigned: int = 0
    requests: tuple[Request, ...] = ()
    branch: str | None = None
    delivered: str | None = None
    """The commit on `branch`."""
    ref: str | None = None
    diff: tuple[FileChange, ...] = ()
    seconds: float = 0
    """Time spent working, up to `since`."""
    since: float = 0

    @property
    def site(self) -> Site:
        return Site(self.id, self.spec.checkout, self.spec.sandbox)

    @property
    def commit(self) -> str | None:
        """The latest work."""
        return self.steps[-1].commit

    def with_step(self, step: Step, **changes: Any) -> Self:
        return self.but(steps=tuple(step.but(**changes) if other.id == step.id else other for other in self.steps))

    def held(self, code: HoldCode, message: str, state: Status = "paused") -> Self:
        return self.but(state=state, hold=Hold(code, message))

"""The state of a run. The hub stores it as JSON, so a new field needs a default."""

from typing import Any, Literal, Self

from msgspec import structs

from signoff.answers.plan import StepSpec
from signoff.answers.verdict import Verdict
from signoff.config.roles import BUILT_IN, Role
from signoff.gate.records import Report
from signoff.plans.spec import Budget, Record, Spec
from signoff.worker.calls import Account, Quorum
from signoff.worker.jobs import Assignment, FileChange, Job, Prepared, Request, Site, Words

Status = Literal["running", "done", "paused", "stopped", "failed"]
HoldCode = Literal[
    "attempts", "rejections", "rounds", "restarts", "blocked", "restructure", "review", "findings", "paste", "plan",
    "planner", "iteration", "acceptance", "unproven", "signed-out", "setup", "environment", "stopped", "budget",
    "quorum", "limit",
]  # fmt: skip
Phase = Literal["waiting", "work", "verify", "review", "person", "merge", "recheck", "approved", "leading", "idle"]
"""`person`: a person must judge it. `recheck`: the gate is due again, after a merge or after findings were cleared.
`leading`: a lead has ended its turn while its team works. `idle`: a member has nothing to do."""
PERSON, GATE, LEAD = "person", "gate", "lead"
_LONGEST_WAIT, _LONGEST_ASKED = 1800, 86_400


class Backoff(Record, frozen=True):
    """A wait for a provider's usage limit."""

    count: int = 0
    until: float = 0

    def longer(self, first: float, now: float, asked: float = 0) -> "Backoff":
        """`asked` is the provider's Retry-After."""
        own = min(first * 2 ** min(self.count, 20), _LONGEST_WAIT)
        return Backoff(self.count + 1, now + max(own, min(asked, _LONGEST_ASKED)))


class Fallback(Record, frozen=True):
    channel: str
    reason: str


class Judgement(Record, frozen=True):
    """One review of one commit."""

    asked: str
    answered: str
    commit: str
    verdict: Verdict
    fallbacks: tuple[Fallback, ...] = ()
    conversation: str | None = None


class Step(Record, frozen=True):
    spec: StepSpec
    serial: int
    """Unique in the run, unlike an id, and safe in a path."""
    seat: int
    """Names its copy and its conversation. A follow-up takes the seat of the step before it."""
    version: int = 1
    origin: Literal["person", "planner", "goal", "closing", "member"] = "person"
    """A `goal` step is a plain run or a follow-up; a `closing` one checks a version's steps together."""
    phase: Phase = "waiting"
    assignment: str | None = None
    since: str | None = None
    """The head when it began; its review covers all that came after."""
    base: str | None = None
    commit: str | None = None
    tolerated: tuple[str, ...] = ()
    """What failed on `base`, and is left to other steps."""
    conflicts: tuple[str, ...] = ()
    gate: Report | None = None
    """On `commit`."""
    attempts: int = 0
    failures: int = 0
    """Of the gate, in a row."""
    rejections: int = 0
    restarts: int = 0
    """Of the agent, since it last finished a turn or changed a file."""
    replaced: int = 0
    """How often a silent agent's conversation was given up."""
    backoff: Backoff = Backoff()
    feedback: str = ""
    """For the next prompt. It stays until a turn has surely delivered it."""
    words: Words | None = None
    """The person's own, which the next prompt carries."""
    told: tuple[str, ...] = ()
    unread: bool = False
    """The person has spoken since the current job began."""
    summary: str = ""
    fallbacks: tuple[Fallback, ...] = ()
    """The channels that failed in the current review."""
    paste: tuple[str, ...] = ()
    """The prompts that still need a pasted answer."""
    reviews: tuple[Judgement, ...] = ()
    reviewed_by: str | None = None
    confirmed: bool = False
    """The person has confirmed what no check or reviewer can see."""
    approvals: tuple[str, ...] = ()
    """The channels that have approved in the current review."""
    role: Role | None = None
    """A member's, within its lead's."""
    leader: int | None = None
    """The seat of a member's lead. With none, it serves any."""
    mail: tuple[str, ...] = ()
    account: Account | None = None
    stalled: bool = False
    """It has made its report under a budget that is nearly spent."""

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def is_whole(self) -> bool:
        """Whether it must pass the whole gate, measured from the run's start."""
        return self.origin in ("goal", "closing")


class Task(Record, frozen=True):
    title: str
    owner: str | None = None
    done: bool = False


class Waiting(Record, frozen=True):
    """A `quorum_wait` that has no reply yet."""

    id: str
    assignment: str
    quorum: Quorum
    until: float


class Hold(Record, frozen=True):
    """Why a run does not go on."""

    code: HoldCode
    message: str


class Planning(Record, frozen=True):
    """A plan is wanted, or waits to replace the steps that are not approved."""

    note: str = ""
    draft: tuple[StepSpec, ...] | None = None
    by: Literal["person", "planner"] = "planner"
    confirmed: bool = False
    backoff: Backoff = Backoff()


class Run(Record, frozen=True):
    id: str
    spec: Spec
    started: float
    steps: tuple[Step, ...] = ()
    state: Status = "running"
    """Where the run is headed; it is there once `settled` is set."""
    settled: float | None = None
    hold: Hold | None = None
    origin: Prepared | None = None
    head: str | None = None
    """All that is approved, one commit for each step."""
    failing: dict[str, tuple[str, ...]] = {}
    """What fails on `head`, by check. One that has not run on the start is here even when it passes."""
    known_failures: tuple[str, ...] = ()
    cleared: tuple[str, ...] = ()
    """Ids of the findings that a reviewer or the person has approved."""
    planning: Planning | None = None
    version: int = 1
    versions: tuple[str, ...] = ()
    """The commit of each version that has ended."""
    accepted: str | None = None
    """The commit that the person accepted as the end of the run."""
    told: tuple[str, ...] = ()
    rounds: int = 0
    replans: int = 0
    """How often agents had the plan changed, since the version began or the person last spoke."""
    serials: int = 0
    assignments: tuple[Assignment, ...] = ()
    """Those with no result yet."""
    assigned: int = 0
    retired: tuple[str, ...] = ()
    dropped: dict[str, str] = {}
    """The work of steps that a new plan replaced."""
    requests: tuple[Request, ...] = ()
    waits: tuple[Waiting, ...] = ()
    board: tuple[Task, ...] = ()
    scouted: bool = False
    spent: Budget = Budget()
    tier: int = 0
    """The percentage of the budget whose rules are in force."""
    notices: int = 0
    """How often the person was needed, or the run ended."""
    branch: str | None = None
    delivered: str | None = None
    """The commit on `branch`."""
    ref: str | None = None
    pull_request: str | None = None
    diff: tuple[FileChange, ...] = ()
    seconds: float = 0
    """Time spent working, up to `since`."""
    since: float = 0

    @property
    def status(self) -> Status:
        return "paused" if self.requests else self.state if self.settled else "running"

    @property
    def start(self) -> str:
        assert self.origin
        return self.origin.start

    @property
    def version_base(self) -> str:
        return self.versions[self.version - 2] if self.version > 1 else self.start

    @property
    def open_steps(self) -> list[Step]:
        return [step for step in self.steps if step.phase not in ("approved", "idle")]

    @property
    def backoffs(self) -> list[Backoff]:
        return [self.planning.backoff] if self.planning else [step.backoff for step in self.open_steps]

    @property
    def members(self) -> list[Step]:
        return [step for step in self.steps if step.origin == "member"] if self.spec.team or self.spec.ask else []

    @property
    def lead(self) -> Step | None:
        """A plan's steps lead one after another."""
        leads = (step for step in self.open_steps if step.origin != "member")
        return next((s for s in leads if s.origin == "goal" or s.phase != "waiting"), None) if self.spec.team else None

    @property
    def team(self) -> list[Step]:
        """The members of the present lead."""
        return self.led_from(lead.seat if (lead := self.lead) else None)

    def led_from(self, seat: int | None) -> list[Step]:
        return [member for member in self.members if member.leader in (None, seat)]

    @property
    def roles(self) -> dict[str, Role]:
        return BUILT_IN | self.spec.roles

    @property
    def latest(self) -> Step | None:
        """The step that holds the run's newest work: the only open one that has any, or else the one at `head`."""
        begun = [step for step in self.open_steps if step.commit != step.base]
        if len(begun) == 1 and begun[0].base == self.head:
            return begun[0]
        at_head = [step for step in reversed(self.steps) if step.commit == self.head and step.gate]
        return max(at_head, key=lambda step: step.is_whole, default=None)

    @property
    def commit(self) -> str | None:
        """None while nothing differs from the start."""
        commit = latest.commit if (latest := self.latest) else self.head
        return commit if self.origin and commit != self.start else None

    def conversation(self, step: Step) -> str:
        return f"{self.id}-step{step.seat}" + (f"-{step.replaced + 1}" if step.replaced else "")

    def with_step(self, step: Step, **changes: Any) -> Self:
        step = step.but(**changes)
        return self.but(steps=tuple(step if other.serial == step.serial else other for other in self.steps))

    def adding(self, spec: StepSpec, **fields: Any) -> Self:
        serial = self.serials + 1
        step = Step(spec, serial, serial, self.version).but(**fields)
        return self.but(steps=(*self.steps, step), serials=serial)

    def assigning(self, job: Job) -> Self:
        site = Site(self.id, self.spec.checkout, self.spec.sandbox)
        assignment = Assignment(self.next_assignment, site, job, retired=self.retired)
        return self.but(assignments=(*self.assignments, assignment), assigned=self.assigned + 1, retired=())

    @property
    def next_assignment(self) -> str:
        return f"{self.id}-{self.assigned + 1}"

    def cancelling(self, *kinds: type[Job], only: str | None = None) -> Self:
        """Cancels the assignments of these kinds, or `only` that one. Their results still arrive."""
        names = {a.id for a in self.assignments if isinstance(a.job, kinds) and only in (None, a.id)}
        assignments = tuple(structs.replace(a, cancelled=True) if a.id in names else a for a in self.assignments)
        return self.but(assignments=assignments, requests=tuple(r for r in self.requests if r.assignment not in names))

    def held(self, code: HoldCode, message: str, state: Status = "paused") -> Self:
        return self.but(state=state, hold=Hold(code, message))

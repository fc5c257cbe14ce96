"""A run as people and programs see it: the object that `--json` prints."""

from msgspec import Struct

from signoff.answers.plan import StepSpec
from signoff.conversations.spend import Spend
from signoff.gate.records import CheckResult, Finding, Verdict
from signoff.lessons import Lesson
from signoff.plans import quorum
from signoff.plans.criteria import Criterion
from signoff.plans.quorum import Tally
from signoff.plans.records import Fallback, Judgement, Status, Task
from signoff.plans.spec import Budget
from signoff.worker.calls import Account
from signoff.worker.jobs import FileChange, Request


class StepView(Struct, frozen=True):
    id: str
    title: str
    status: str
    reviewed_by: str | None
    spec: StepSpec
    version: int
    conversation: str
    attempts: int
    commit: str | None
    summary: str
    """The agent's own last words, which prove nothing."""
    criteria: tuple[Criterion, ...]
    reviews: tuple[Judgement, ...]
    fallbacks: tuple[Fallback, ...]
    """Of a review that has not been given yet."""
    findings: tuple[Finding, ...]
    ref: str | None
    """While it waits for a person: where its work is, once the run has paused."""
    paste: str | None
    """A prompt for any web chat."""


class MemberView(Struct, frozen=True):
    name: str
    role: str | None
    agent: str
    conversation: str
    active: bool
    state: quorum.State
    report: Account | None
    note: str
    """Its last message, or why it gave up."""
    unmerged: bool


class BudgetView(Struct, frozen=True):
    limits: Budget
    used: Budget
    percent: dict[str, float | None]
    tier: int


class RunView(Struct, frozen=True):
    id: str
    goal: str
    status: Status
    reason: str | None
    reason_code: str | None
    next: tuple[str, ...]
    """Commands that would move it on."""
    verdict: Verdict
    branch: str | None
    ref: str | None
    """Holds the latest work, signed off or not."""
    pull_request: str | None
    checkout: str
    base: str | None
    """What the agent started from: the user's commit, with the uncommitted work if there was any."""
    uncommitted: bool
    commit: str | None
    delivered: str | None
    agent: str
    sandbox: str
    started: float
    seconds: float
    spend: Spend | None
    steps: tuple[StepView, ...]
    final: tuple[StepView, ...]
    """For each planned version, the gate and review over all its steps together."""
    members: tuple[MemberView, ...]
    board: tuple[Task, ...]
    quorum: Tally | None
    answer: str | None
    """To a question that several agents were asked, once enough agree."""
    budget: BudgetView
    draft: tuple[StepSpec, ...] | None
    iterations: int
    final_acceptance: str | None
    version: int
    versions: tuple[str, ...]
    requests: tuple[Request, ...]
    diff: tuple[FileChange, ...]
    checks: tuple[CheckResult, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    """What the gate learnt beyond the receipts."""
    failing_before: tuple[str, ...]
    unproven: tuple[str, ...]
    lessons: tuple[Lesson, ...]
    """Proposed from its rejections."""
    machines: tuple[str, ...] = ()
    """Those that were given its jobs, unless it simply stayed where it started."""
    machine: str | None = None
    """The one that has `branch`, if the run did not start in a checkout of its repository."""
    workspace: str | None = None
    """The one that `--workspace` or `--repo` named."""

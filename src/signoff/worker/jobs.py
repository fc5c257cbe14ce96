"""What the hub can ask of a worker, and what comes back. A job may be run again after a crash, to the same effect."""

from typing import Literal

from msgspec import Struct

from signoff.answers.plan import StepSpec
from signoff.answers.verdict import Verdict
from signoff.config.roles import BUILT_IN, Role
from signoff.gate.records import Report
from signoff.worker.calls import Account


class Site(Struct, frozen=True):
    """Where, and under what limits, a run works."""

    run: str
    checkout: str
    sandbox: str
    """A back end's name, or `none`."""


class _Tagged(Struct, frozen=True, omit_defaults=True, tag_field="type", tag=str.lower):
    pass


class Prepare(_Tagged, frozen=True):
    """Capture the checkout, make the copy named `copy`, and run the checks on it as it is, unless they are many."""

    copy: str
    checks: bool = True
    named: tuple[str, ...] = ()
    """The checks that the plan's steps name. They must exist, and run too."""


class Prepared(_Tagged, frozen=True):
    head: str | None
    start: str
    report: Report
    others: tuple[str, ...] = ()
    """The ids of the declared checks that are not in `report`."""
    deferred: bool = False
    """No check ran. Each joins `report` when it first fails on the run's work."""
    untried: tuple[str, ...] = ()
    """The ids of the required checks that are not in `report`."""

    @property
    def required(self) -> tuple[str, ...]:
        return (*(check.id for check in self.report.checks), *self.untried)


Party = Literal["lead", "member"] | None


class Words(Struct, frozen=True):
    """What the person said, within a prompt."""

    text: str
    steering: bool = False
    """It cut a turn short."""


class Turn(_Tagged, frozen=True):
    """Prompt an agent once, then commit what is in its copy, as one commit on `base`."""

    conversation: str
    copy: str
    base: str
    commit: str
    """Where the copy is, or is brought first."""
    agent: str
    model: str | None
    briefing: str
    """Sent before `prompt` when the agent does not remember the conversation."""
    prompt: str
    message: str
    """For the commit."""
    topic: str = ""
    """What lessons must be about, to be added to the briefing."""
    role: Role = BUILT_IN["builder"]
    party: Party = None
    words: Words | None = None


Interruption = Literal["cancelled", "limit", "signed-out", "crashed", "silent"]
Ending = Literal["finished", "blocked", "restructure"] | Interruption


class Turned(_Tagged, frozen=True):
    ending: Ending
    commit: str
    """The job's `base` when nothing differs from it, and its `commit` when nothing differs from that."""
    text: str = ""
    """The agent's last message, or why it stopped."""
    account: Account | None = None
    """A member's last message, as a report."""


class Verify(_Tagged, frozen=True):
    """Run the gate on a clean copy of `commit`."""

    commit: str
    base: str
    known_failures: tuple[str, ...] = ()
    everything: bool = False
    checks: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    """Files in which no conflict marker may be left."""
    accepted: tuple[str, ...] = ()
    """Ids of findings."""
    scopes: tuple[str, ...] | None = None
    """Where the commit may differ from its parent."""
    untried: tuple[str, ...] = ()
    """Checks to run on the run's start too, if they do not pass."""


class Verified(_Tagged, frozen=True):
    report: Report
    before: Report | None = None
    """Of those `untried` checks that did not pass, on the run's start."""


class Unfit(_Tagged, frozen=True):
    """The work has a fault that no check was needed to see, and that its author can mend."""

    message: str


class Review(_Tagged, frozen=True):
    """Have the change from `base` to `commit` judged by an agent or a model, or worded for `paste`."""

    conversation: str
    channel: str
    base: str
    commit: str
    brief: str
    role: Role = BUILT_IN["reviewer"]
    wants_choice: bool = False
    topic: str = ""


class Reviewed(_Tagged, frozen=True):
    verdict: Verdict


class Pasteable(_Tagged, frozen=True):
    prompts: tuple[str, ...]


class Plan(_Tagged, frozen=True):
    """Have an agent or a model plan the work, from `commit` on."""

    conversation: str
    channel: str
    commit: str
    brief: str
    approved: dict[str, str]
    """The titles of the steps that stay, by id."""
    checks: tuple[str, ...]
    agents: tuple[str, ...]
    roles: tuple[str, ...]
    may_be_empty: bool
    topic: str = ""


class Planned(_Tagged, frozen=True):
    steps: tuple[StepSpec, ...]


class Unanswered(_Tagged, frozen=True):
    """A reviewer or planner gave no usable answer."""

    why: Literal["unreadable", "unverified"] | Interruption
    message: str
    wait: float = 0
    """Seconds for which the provider asks to be left alone."""


class Merge(_Tagged, frozen=True):
    """Redo the change in `commit` as one commit on `onto`."""

    commit: str
    onto: str
    message: str


class Merged(_Tagged, frozen=True):
    commit: str
    conflicts: tuple[str, ...] = ()


class Settle(_Tagged, frozen=True):
    """End the run's processes, keep its work under refs in the user's repository, and put `commit` on `branch`."""

    commit: str | None
    branch: str | None
    clean: bool
    others: dict[str, str] = {}
    """More commits to keep, by the ending of their ref."""
    pull_request: tuple[str, str] | None = None
    """Title and body."""


class FileChange(Struct, frozen=True):
    path: str
    added: int | None
    """None for a binary file."""
    removed: int | None


class Settled(_Tagged, frozen=True):
    branch: str | None = None
    ref: str | None = None
    diff: tuple[FileChange, ...] = ()
    pull_request: str | None = None
    problem: str | None = None
    """Why there is no pull request, although the branch is there."""


class Cancelled(_Tagged, frozen=True):
    pass


class Fault(_Tagged, frozen=True):
    code: Literal["setup", "environment"]
    message: str


Job = Prepare | Turn | Verify | Review | Plan | Merge | Settle
Result = (
    Prepared
    | Turned
    | Verified
    | Unfit
    | Reviewed
    | Pasteable
    | Planned
    | Unanswered
    | Merged
    | Settled
    | Cancelled
    | Fault
)


class Assignment(Struct, frozen=True, omit_defaults=True):
    """A job as the hub wants it now. It is sent again whenever it changes, and after each reconnection."""

    id: str
    site: Site
    job: Job
    cancelled: bool = False
    answers: dict[str, bool] = {}
    """The person's decisions, by the id of the request."""
    replies: dict[str, str] = {}
    """To the agent's latest calls, by their id."""
    retired: tuple[str, ...] = ()
    """Copies whose steps have ended. They and their agents can go."""


class Request(Struct, frozen=True):
    """An agent asks to do something outside its copy."""

    id: str
    assignment: str
    title: str
    detail: str

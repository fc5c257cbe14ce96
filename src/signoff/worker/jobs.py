"""What the hub can ask of a worker, and what comes back. A job may be run again after a crash, to the same effect."""

from typing import Literal

from msgspec import Struct

from signoff.gate.records import Report


class Site(Struct, frozen=True):
    """Where, and under what limits, a run works."""

    run: str
    checkout: str
    sandbox: str
    """A back end's name, or `none`."""


class _Tagged(Struct, frozen=True, omit_defaults=True, tag_field="type", tag=str.lower):
    pass


class Prepare(_Tagged, frozen=True):
    """Capture the checkout, make the copy named `copy`, and run the checks on it as it is."""

    copy: str


class Prepared(_Tagged, frozen=True):
    head: str | None
    start: str
    report: Report


class Turn(_Tagged, frozen=True):
    """Prompt an agent once, then commit what is in its copy."""

    conversation: str
    copy: str
    commit: str
    """Where the copy starts, if it has to be made."""
    agent: str
    model: str | None
    briefing: str
    """Sent before `prompt` when the agent does not remember the conversation."""
    prompt: str
    message: str
    """For the commit."""


class Turned(_Tagged, frozen=True):
    ending: Literal["finished", "blocked", "cancelled", "limit", "signed-out", "crashed"]
    commit: str
    changed: bool
    """Whether the content differs from the run's start."""
    text: str = ""
    """The agent's last message, or why it stopped."""


class Verify(_Tagged, frozen=True):
    """Run the gate on a clean copy of `commit`."""

    commit: str
    known_failures: tuple[str, ...] = ()


class Verified(_Tagged, frozen=True):
    report: Report


class Unbuildable(_Tagged, frozen=True):
    """The change altered the dependencies, and they no longer install."""

    message: str


class Settle(_Tagged, frozen=True):
    """End the run's processes and keep `commit` in the user's repository: on `branch`, or else under a plain ref."""

    commit: str | None
    branch: str | None
    clean: bool


class FileChange(Struct, frozen=True):
    path: str
    added: int | None
    """None for a binary file."""
    removed: int | None


class Settled(_Tagged, frozen=True):
    branch: str | None = None
    ref: str | None = None
    diff: tuple[FileChange, ...] = ()


class Cancelled(_Tagged, frozen=True):
    pass


class Fault(_Tagged, frozen=True):
    code: Literal["setup", "environment"]
    message: str


Job = Prepare | Turn | Verify | Settle
Result = Prepared | Turned | Verified | Unbuildable | Settled | Cancelled | Fault


class Assignment(Struct, frozen=True, omit_defaults=True):
    """A job as the hub wants it now. It is sent again whenever it changes, and after each reconnection."""

    id: str
    site: Site
    job: Job
    cancelled: bool = False
    answers: dict[str, bool] = {}
    """The person's decisions, by the id of the request."""


class Request(Struct, frozen=True):
    """An agent asks to do something outside its copy."""

    id: str
    assignment: str
    title: str
    detail: str

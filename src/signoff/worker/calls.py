"""What an agent of a team can ask of the hub. The docstrings are the tools' descriptions."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from signoff import limits

_Name = Annotated[str, Meta(pattern=r"^[\w.-]{1,40}$")]
Text = Annotated[str, Meta(min_length=1, max_length=limits.MESSAGE)]
Quorum = Annotated[int, Meta(ge=1)] | Literal["all"]
LONGEST_WAIT = 50
"""Some agents give up on a tool after 60 seconds."""


class _Call(Struct, frozen=True, omit_defaults=True, tag_field="tool"):
    pass


class Spawn(_Call, frozen=True, tag="spawn_teammate"):
    """Start a teammate in its own copy. With no role it is a read-only scout; a writer's work is merged once it passes
    the checks. Give several the same task, word for word, to have their answers compared."""

    name: _Name
    task: Text
    role: str | None = None
    agent: str | None = None


class Send(_Call, frozen=True, tag="send_message"):
    """Send a message to a teammate, or to `lead`. It wakes one that is idle."""

    to: str
    text: Text


class Roster(_Call, frozen=True, tag="list_teammates"):
    """List the teammates, what they are doing, and their reports."""


class Interrupt(_Call, frozen=True, tag="interrupt_agent"):
    """Stop a teammate's turn. Its work is kept, and a message wakes it again."""

    name: str


class Board(_Call, frozen=True, tag="task_board"):
    """Show the team's task board, after adding a task (with `title`), or claiming or finishing one (by `task`)."""

    action: Literal["list", "add", "claim", "done"] = "list"
    title: Annotated[str, Meta(max_length=500)] = ""
    task: int = 0


class Wait(_Call, frozen=True, tag="quorum_wait"):
    """Wait until enough teammates' reports are backed by evidence. Returns at once if nobody is left to wait for."""

    quorum: Quorum | None = None
    seconds: Annotated[float, Meta(ge=0, description=f"At most {LONGEST_WAIT}.")] = LONGEST_WAIT


class Grounds(Struct, frozen=True, omit_defaults=True):
    """What the worker saw an agent do before it reported."""

    evidence: tuple[str, ...] = ()
    lacking: str | None = None
    """Why the report does not count; None when it does."""


class Account(_Call, frozen=True, tag="report"):
    """A member's report. The worker fills in `grounds`, never the agent."""

    text: str
    answer: str | None
    grounds: Grounds


Call = Spawn | Send | Roster | Interrupt | Board | Wait | Account
LEAD_CALLS = (Spawn, Send, Roster, Interrupt, Board, Wait)
MEMBER_CALLS = (Send, Board)

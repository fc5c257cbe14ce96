"""The link between hub and worker: JSON over a WebSocket."""

from msgspec import Struct

from signoff.conversations.events import Event
from signoff.worker.calls import Call
from signoff.worker.jobs import Assignment, Request, Result

PATH = "/link"
SIZE_LIMIT = 256 << 20


class _Message(Struct, frozen=True, omit_defaults=True, tag_field="type", tag=str.lower):
    run: str


class Happened(_Message, frozen=True):
    conversation: str
    at: float
    event: Event


class Asked(_Message, frozen=True):
    request: Request


class Called(_Message, frozen=True):
    """An agent of a team calls the hub, and waits for the reply in its assignment."""

    assignment: str
    id: str
    call: Call


class Spent(_Message, frozen=True):
    tokens: int
    dollars: float | None


class Restarted(_Message, frozen=True):
    """An assignment is being run again, so its open requests are void."""

    assignment: str


class Finished(_Message, frozen=True):
    assignment: str
    result: Result


News = Happened | Asked | Called | Spent | Restarted | Finished
"""What a worker spools until the hub acknowledges it."""


class _Frame(Struct, frozen=True, tag_field="type", tag=str.lower):
    pass


class Hello(_Frame, frozen=True):
    """A worker's first frame."""

    version: str
    spool: str
    """Names the numbering of its news."""
    environments: dict[str, dict[str, str]]
    """Those of the runs that it serves. They are never stored, so a restarted hub learns them here."""


class Batch(_Frame, frozen=True):
    news: list[tuple[int, News]]


class Assign(_Frame, frozen=True):
    assignment: Assignment
    env: dict[str, str] | None
    """None when the shell's environment was lost and the run needs it."""


class Acknowledge(_Frame, frozen=True):
    through: int


class Goodbye(_Frame, frozen=True):
    """The hub leaves on purpose, and its local worker should too."""


ToWorker = Assign | Acknowledge | Goodbye

"""The link between hub and worker: JSON over a WebSocket."""

from typing import Annotated

from msgspec import Meta, Struct

from signoff.conversations.events import Event
from signoff.worker.calls import Call
from signoff.worker.jobs import Assignment, Request, Result, Site
from signoff.worker.offers import Offer, Trip, Wish

PATH = "/link"
VERSION_HEADER, MANIFEST_HEADER = "signoff-version", "signoff-manifest"
REFUSED = 4000
"""The close code after which a worker does not try again. The reason says why."""
MISSED_BEATS = 3


class _Message(Struct, frozen=True, omit_defaults=True, tag_field="type", tag=str.lower):
    run: str


class Happened(_Message, frozen=True):
    conversation: str
    at: float
    event: Event
    assignment: str = ""


class Asked(_Message, frozen=True):
    request: Request

    @property
    def assignment(self) -> str:
        return self.request.assignment


class Called(_Message, frozen=True):
    """An agent of a team calls the hub, and waits for the reply in its assignment."""

    assignment: str
    id: str
    call: Call


class Spent(_Message, frozen=True):
    tokens: int
    dollars: float | None
    assignment: str = ""


class Restarted(_Message, frozen=True):
    """An assignment is being run again, so its open requests are void."""

    assignment: str


class Finished(_Message, frozen=True):
    assignment: str
    result: Result


News = Happened | Asked | Called | Spent | Restarted | Finished
"""What a worker spools until the hub acknowledges it. Each names the assignment that it concerns."""


class _Frame(Struct, frozen=True, tag_field="type", tag=str.lower):
    pass


class Hello(_Frame, frozen=True):
    """A worker's first frame."""

    spool: str
    """Names the numbering of its news."""
    offer: Offer
    runs: tuple[str, ...] = ()
    """Those of which it has copies."""
    environments: dict[str, dict[str, str]] = {}
    """From a hub's own worker, of the runs that it serves. They are never stored, so a new hub learns them here."""
    name: str | None = None
    """It must be the one that the token was made for. None for a hub's own worker."""


class Batch(_Frame, frozen=True):
    """The next one follows when this one is acknowledged, so batches grow with the hub's load."""

    news: Annotated[list[tuple[Annotated[int, Meta(ge=1, le=1 << 62)], News]], Meta(min_length=1)]


class Offered(_Frame, frozen=True):
    offer: Offer
    probed: bool = False
    """Answers a `Probe`."""


class Beat(_Frame, frozen=True):
    """The worker sends it, and the hub sends it back."""


class Welcome(_Frame, frozen=True):
    assignments: tuple[str, ...]
    """All that are this worker's. Any other was taken from it while it was away."""
    beat: float
    hubs: tuple[str, ...] = ()
    """The URLs of all hubs that may take over."""
    lease: float | None = None
    """After this many seconds without a word from the worker, the hub takes its jobs back. None for never."""


class Assign(_Frame, frozen=True):
    assignment: Assignment
    env: dict[str, str] | None
    """The starting shell's, for that machine alone. There, None means that it was lost and the run needs it."""
    trip: Trip | None = None
    visiting: bool = False
    """The run was started on another machine."""


class Errand(_Frame, frozen=True):
    """Asks for a bundle that another machine wishes for."""

    id: str
    site: Site
    trip: Trip
    wish: Wish
    env: dict[str, str] | None


class Probe(_Frame, frozen=True):
    env: dict[str, str] | None
    """The asking shell's, for that machine alone."""


class Forget(_Frame, frozen=True):
    """This run is done, and its copies can go."""

    run: str


class Acknowledge(_Frame, frozen=True):
    through: int


class Goodbye(_Frame, frozen=True):
    """The hub leaves on purpose, and its local worker should too."""


ToHub = Batch | Offered | Beat
ToWorker = Welcome | Assign | Errand | Probe | Forget | Acknowledge | Beat | Goodbye

"""Where a conversation's events come from: a native log, or the hub's database."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from signoff.conversations.events import Event

Stamp = str | float | None
"""A record's time as its log has it: ISO 8601, or milliseconds since 1970."""
Entry = tuple[int, Stamp, Sequence[Event]]
"""One record: its position, which never changes, then its time and its events."""


class Listing(Struct, frozen=True, omit_defaults=True):
    id: str
    agent: str
    updated: float
    title: str = ""
    folder: str | None = None
    path: str | None = None
    """Of a native log."""
    run: str | None = None
    """Of one of Signoff's own conversations."""


class Version(NamedTuple):
    identity: str
    size: int

    def continues(self, earlier: "Version") -> bool:
        return self.identity == earlier.identity and self.size >= earlier.size


class Cursor(Protocol):
    unknown: int
    """Records of a type that the reader has never heard of."""

    @property
    def damaged(self) -> int:
        """Records that were torn, unreadable, or read only after a repair."""

    def entries(self) -> Iterator[Entry]:
        """The records that no earlier call has given."""


class Source(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def updated(self) -> float: ...

    def listing(self) -> Listing: ...

    def version(self) -> Version:
        """Cheap enough to poll."""

    def cursor(self, position: int = 0, *, bodies: bool = False) -> Cursor:
        """Starts at a record's position. Without `bodies`, events may lack what no preview needs."""

    def near_end(self, share: int) -> int:
        """The position of a record about `share` screenfuls of turns before the end; 0 if there are fewer."""

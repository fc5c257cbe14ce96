"""Signoff's own conversations, as sources of outlines. An event's position is its `seq`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import sqlalchemy as sa

from signoff.conversations.events import Configured, Event, Prompt
from signoff.conversations.sources import Entry, Listing, Version
from signoff.conversations.turns import preview
from signoff.hub.tables import events, runs
from signoff.text import encodable

_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
_PAGE = 1000
_SCREENFUL = 5000


class _Spec(msgspec.Struct):
    goal: str
    checkout: str
    model: str | None = None


class _Run(msgspec.Struct):
    spec: _Spec


@dataclass
class Transcript:
    engine: sa.Engine
    id: str
    run: str
    began: float
    updated: float
    listed_size: int | None
    """As `starting` found it. It answers the first `version`, so that a search asks once for all conversations."""

    def listing(self) -> Listing:
        title = preview(self._spec.goal)
        return Listing(self.id, "signoff", self.updated, title, self._spec.checkout, run=self.run)

    def version(self) -> Version:
        last, self.listed_size = self.listed_size, None
        if last is None:
            with self.engine.connect() as db:
                last = db.scalar(_last(self.id))
        return Version(self.id, last or 0)

    def cursor(self, position: int = 0, *, bodies: bool = False) -> "_Rows":
        return _Rows(self, position, Configured(self._spec.model if "-step" in self.id else None))

    def near_end(self, share: int) -> int:
        return max(0, self.version().size - share * _SCREENFUL)

    @cached_property
    def _spec(self) -> _Spec:
        with self.engine.connect() as db:
            body = db.scalar(sa.select(runs.c.body).where(runs.c.id == self.run))
        return msgspec.json.decode(body, type=_Run).spec if body else _Spec("", "")


class _Rows:
    def __init__(self, transcript: Transcript, position: int, configured: Configured) -> None:
        self._transcript, self._next, self._configured = transcript, position, configured
        self.damaged = self.unknown = 0

    def entries(self) -> Iterator[Entry]:
        query = sa.select(events.c.seq, events.c.at, events.c.body).where(events.c.conversation == self._transcript.id)
        while True:
            with self._transcript.engine.connect() as db:
                rows = db.execute(query.where(events.c.seq >= self._next).order_by(events.c.seq).limit(_PAGE)).all()
            for seq, at, body in rows:
                self._next = seq + 1
                try:
                    event = _DECODER.decode(body)
                except msgspec.DecodeError:
                    self.unknown += 1
                    continue
                yield seq, at * 1000, (event, self._configured) if isinstance(event, Prompt) else (event,)
            if len(rows) < _PAGE:
                return


def starting(engine: sa.Engine, prefix: str) -> list[Transcript]:
    """The conversations whose id begins so. Going by their turns' edges keeps this from reading every event."""
    prefix = encodable(prefix)
    named = sa.select(runs.c.id).where(runs.c.id.startswith(prefix.partition("-")[0], autoescape=True))
    edges = events.c.run.in_(named), events.c.type.in_(("prompt", "turn-ended"))
    query = sa.select(events.c.conversation, events.c.run, sa.func.min(events.c.at), sa.func.max(events.c.at))
    query = query.add_columns(_last(events.c.conversation).scalar_subquery())
    query = query.where(*edges, events.c.conversation.startswith(prefix, autoescape=True))
    with engine.connect() as db:
        rows: Sequence[Any] = db.execute(query.group_by(events.c.conversation, events.c.run)).all()
    return [Transcript(engine, *row) for row in rows]


def _last(conversation: str | sa.Column[str]) -> sa.Select[int]:
    own = events.alias()
    return sa.select(sa.func.max(own.c.seq)).where(own.c.conversation == conversation)

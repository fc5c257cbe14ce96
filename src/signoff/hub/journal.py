"""Stored events."""

import threading
from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from signoff.conversations.events import Event, Notice
from signoff.conversations.spend import Spend, spend
from signoff.hub.database import json_text
from signoff.hub.tables import events, spools
from signoff.worker.messages import Happened

_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
PAGE = 1000


class Journal:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self.numbering = threading.Lock()
        """Held around each transaction that adds events."""

    def add(self, spool: str, news: Sequence[tuple[int, Happened]]) -> None:
        """Stores those of a worker's events that are not stored yet; a replay changes nothing."""
        with self.numbering, self._engine.begin() as db:
            stored = db.scalar(sa.select(spools.c.stored).where(spools.c.name == spool))
            if fresh := [happened for number, happened in news if number > (stored or 0)]:
                _insert(db, fresh)
                mark = spools.update().where(spools.c.name == spool) if stored else spools.insert().values(name=spool)
                db.execute(mark, {"stored": news[-1][0]})

    def add_notices(self, db: sa.Connection, run: str, at: float, notices: Sequence[Notice]) -> None:
        """The hub's own words, in the run's own conversation. The caller holds `numbering`."""
        if notices:
            _insert(db, [Happened(run, run, at, notice) for notice in notices])

    def after(self, run: str, position: int) -> list[dict[str, Any]]:
        """The next page of a run's events, from all its conversations."""
        columns = events.c.position, events.c.conversation, events.c.at, events.c.body
        query = sa.select(*columns).where(events.c.run == run, events.c.position > position)
        with self._engine.connect() as db:
            rows = db.execute(query.order_by(events.c.position).limit(PAGE)).all()
        return [{"position": p, "conversation": c, "at": at, "event": msgspec.Raw(body)} for p, c, at, body in rows]

    def length(self, run: str) -> int:
        with self._engine.connect() as db:
            return db.scalar(sa.select(sa.func.max(events.c.position)).where(events.c.run == run)) or 0

    def spend(self, run: str) -> Spend:
        query = sa.select(events.c.body).where(
            events.c.run == run, events.c.type.in_(("prompt", "usage", "turn-ended"))
        )
        with self._engine.connect() as db:
            return spend(map(_DECODER.decode, db.scalars(query)))


def _insert(db: sa.Connection, news: Sequence[Happened]) -> None:
    last: dict[tuple[str, str], int] = {}

    def following(counter: sa.Column[int], scope: sa.Column[str], name: str) -> int:
        key = scope.name, name
        last[key] = (last.get(key) or db.scalar(sa.select(sa.func.max(counter)).where(scope == name)) or 0) + 1
        return last[key]

    rows = [
        {
            "run": happened.run,
            "position": following(events.c.position, events.c.run, happened.run),
            "conversation": happened.conversation,
            "seq": following(events.c.seq, events.c.conversation, happened.conversation),
            "at": happened.at,
            "type": happened.event.__struct_config__.tag,
            "body": json_text(happened.event),
        }
        for happened in news
    ]
    db.execute(events.insert(), rows)

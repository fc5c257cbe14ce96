"""Stored events."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from signoff.conversations.events import Event, Notice
from signoff.conversations.spend import Spend, spend
from signoff.hub.database import decoding, json_text
from signoff.hub.tables import events, spools
from signoff.worker.messages import Happened

_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
PAGE = 1000
_COUNTERS = 20_000
_MARK = spools.update().where(spools.c.name == sa.bindparam("spool"))


class Delivery(NamedTuple):
    spool: str
    news: Sequence[tuple[int, Happened]]


class Journal:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self.numbering = threading.Lock()
        """Held around each transaction that adds events."""
        self.added = 0
        # Plain tuples: SQLAlchemy's handling of each row would cost as much as storing it.
        marks = ", ".join(["?" if engine.dialect.paramstyle == "qmark" else "%s"] * 7)
        self._inserting = f"INSERT INTO events (run, position, conversation, seq, at, type, body) VALUES ({marks})"
        self._last: dict[tuple[str, str], int] = {}
        """The highest number in each run, conversation and spool. This hub is the only writer."""

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self.numbering:
            if len(self._last) > _COUNTERS:
                self._last.clear()
            added = self.added
            try:
                with self._engine.begin() as db:
                    yield db
            except BaseException:
                self.added = added
                self._last.clear()
                raise

    def add(self, deliveries: Sequence[Delivery]) -> None:
        """Stores those of the workers' events that are not stored yet; a replay changes nothing."""
        with self.writing() as db:
            fresh: list[Happened] = []
            marks: dict[str, int] = {}
            for spool, news in deliveries:
                stored = self._highest(db, spools.c.stored, spools.c.name, spool)
                fresh += [happened for number, happened in news if number > stored]
                if news[-1][0] > stored:
                    self._last["name", spool] = marks[spool] = news[-1][0]
                    if not stored:
                        db.execute(spools.insert(), {"name": spool, "stored": 0})
            if fresh:
                self._insert(db, fresh)
                db.execute(_MARK, [{"spool": spool, "stored": number} for spool, number in marks.items()])

    def add_notices(self, db: sa.Connection, run: str, at: float, notices: Sequence[Notice]) -> None:
        """The hub's own words, in the run's own conversation. `db` is from `writing`."""
        if notices:
            self._insert(db, [Happened(run, run, at, notice) for notice in notices])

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
        return spend(*self._metered(run).values())

    def spend_by_conversation(self, run: str) -> dict[str, Spend]:
        return {name: spend(found) for name, found in self._metered(run).items()}

    def _metered(self, run: str) -> dict[str, list[Event]]:
        found: dict[str, list[Event]] = {}
        query = sa.select(events.c.conversation, events.c.body).where(
            events.c.run == run, events.c.type.in_(("prompt", "usage", "turn-ended"))
        )
        with self._engine.connect() as db, decoding():
            for name, body in db.execute(query):
                found.setdefault(name, []).append(_DECODER.decode(body))
        return found

    def _highest(self, db: sa.Connection, counter: sa.Column[int], scope: sa.Column[str], name: str) -> int:
        if (key := (scope.name, name)) not in self._last:
            self._last[key] = db.scalar(sa.select(sa.func.max(counter)).where(scope == name)) or 0
        return self._last[key]

    def _insert(self, db: sa.Connection, news: Sequence[Happened]) -> None:
        by_run, by_conversation = (events.c.position, events.c.run), (events.c.seq, events.c.conversation)
        rows = []
        for happened in news:
            run, conversation, event = happened.run, happened.conversation, happened.event
            position = self._last["run", run] = self._highest(db, *by_run, run) + 1
            seq = self._last["conversation", conversation] = self._highest(db, *by_conversation, conversation) + 1
            rows.append((run, position, conversation, seq, happened.at, event.__struct_config__.tag, json_text(event)))
        db.exec_driver_sql(self._inserting, rows)
        self.added += len(rows)

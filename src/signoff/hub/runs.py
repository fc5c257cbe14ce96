"""Stored runs, their steps and their trace."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import msgspec
import sqlalchemy as sa

from signoff.conversations.events import Notice
from signoff.hub.database import decoding, json_text
from signoff.hub.journal import Journal
from signoff.hub.tables import runs, steps, trace
from signoff.plans import decisions, loop
from signoff.plans.inputs import Input, Lost, Refused, Start
from signoff.plans.records import Run, Step

_RUN, _STEP = msgspec.json.Decoder(Run), msgspec.json.Decoder(Step)
_LOST = "{} is out of reach, and its job is taken back. By now it has ended what ran there, unless it is frozen."


class Runs:
    def __init__(self, engine: sa.Engine, journal: Journal) -> None:
        self._engine, self._journal = engine, journal

    def advance(self, key: str, name: str, actor: str, input: Input, now: float, known: Run | None) -> Run:
        """Applies `input` and traces it in one transaction, unless `key` was applied before.

        `known` is the run as it is stored, where the caller has that at hand.
        """
        with self._journal.writing() as db:
            before = known or next(iter(_select(db, runs.c.id == name, 1)), None)
            if before and db.scalar(sa.select(trace.c.key).where(trace.c.key == key)):
                return before
            if before:
                run = loop.advance(before, input, now)
            elif isinstance(input, Start):
                run = loop.begin(name, input.spec, now)
            else:
                raise Refused(f"There is no run {name}.")
            _save(db, before, run)
            notices = decisions.decided(before, run)
            if isinstance(input, Lost) and before and any(a.id == input.assignment for a in before.assignments):
                notices.insert(0, Notice(_LOST.format(input.machine), "bad"))
            self._journal.add_notices(db, name, now, notices)
            body = json_text({"input": input, "decided": [notice.text for notice in notices]})
            db.execute(trace.insert(), {"key": key, "run": name, "at": now, "actor": actor, "body": body})
        return run

    def find(self, prefix: str) -> Run:
        found = self._select(runs.c.id.startswith(prefix.lower().replace("\0", " "), autoescape=True), limit=2)
        if len(found) != 1:
            problem = "More than one run starts with" if found else "There is no run"
            raise Refused(f"{problem} {prefix!r}. `signoff status` lists the runs.")
        return found[0]

    def recent(self, limit: int) -> list[Run]:
        return self._select(sa.true(), limit)

    def busy(self) -> list[Run]:
        return self._select(runs.c.busy, None)

    def ended(self, names: Sequence[str]) -> list[str]:
        """Those of them that are done or have failed. An unknown run's copies may hold another hub's work."""
        known = self._select(runs.c.id.in_([name for name in names if name.isalnum()]), None)
        return [run.id for run in known if run.status in ("done", "failed")]

    def count(self) -> int:
        with self._engine.connect() as db:
            return db.scalar(sa.select(sa.func.count()).select_from(runs)) or 0

    def trace(self, name: str) -> list[dict[str, Any]]:
        query = sa.select(trace.c.at, trace.c.actor, trace.c.body).where(trace.c.run == name).order_by(trace.c.at)
        with self._engine.connect() as db, decoding():
            return [{"at": at, "actor": actor, **msgspec.json.decode(body)} for at, actor, body in db.execute(query)]

    def _select(self, condition: sa.ColumnElement[bool], limit: int | None) -> list[Run]:
        with self._journal.numbering, self._engine.connect() as db:  # No transition between a run and its steps.
            return _select(db, condition, limit)


@decoding()
def _select(db: sa.Connection, condition: sa.ColumnElement[bool], limit: int | None) -> list[Run]:
    query = sa.select(runs.c.body).where(condition).order_by(runs.c.started.desc()).limit(limit)
    found = [_RUN.decode(body) for body in db.scalars(query)]
    ordered = sa.select(steps.c.body).order_by(steps.c.position)
    return [run.but(steps=tuple(map(_STEP.decode, db.scalars(ordered.where(steps.c.run == run.id))))) for run in found]


def _save(db: sa.Connection, before: Run | None, run: Run) -> None:
    """Writes only the steps that changed, so a step costs the same in a long plan as in a short one."""
    row = {"busy": not run.settled, "body": json_text(run.but(steps=()))}
    if before:
        db.execute(runs.update().where(runs.c.id == run.id), row)
    else:
        db.execute(runs.insert(), {"id": run.id, "started": run.started, **row})
    pairs = enumerate(zip_longest(before.steps if before else (), run.steps))
    changed = {position: step for position, (old, step) in pairs if step is not old}
    if changed:
        db.execute(steps.delete().where(steps.c.run == run.id, steps.c.position.in_(changed)))
    if rows := [{"run": run.id, "position": at, "body": json_text(step)} for at, step in changed.items() if step]:
        db.execute(steps.insert(), rows)

"""Stored runs."""

import msgspec
import sqlalchemy as sa

from signoff.hub.database import json_text
from signoff.hub.tables import runs, trace
from signoff.plans import loop
from signoff.plans.inputs import Input, Refused, Start
from signoff.plans.records import Run

_DECODER = msgspec.json.Decoder(Run)


class Runs:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def advance(self, key: str, name: str, actor: str, input: Input, now: float) -> Run:
        """Applies `input` and traces it in one transaction, unless `key` was applied before."""
        with self._engine.begin() as db:
            body = db.scalar(sa.select(runs.c.body).where(runs.c.id == name).with_for_update())
            if body and db.scalar(sa.select(trace.c.key).where(trace.c.key == key)):
                return _DECODER.decode(body)
            if body:
                run = loop.advance(_DECODER.decode(body), input, now)
                db.execute(runs.update().where(runs.c.id == name), {"busy": not run.settled, "body": json_text(run)})
            elif isinstance(input, Start):
                run = loop.begin(name, input.spec, now)
                db.execute(runs.insert(), {"id": name, "started": now, "busy": True, "body": json_text(run)})
            else:
                raise Refused(f"There is no run {name}.")
            db.execute(trace.insert(), {"key": key, "run": name, "at": now, "actor": actor, "body": json_text(input)})
        return run

    def find(self, prefix: str) -> Run:
        found = self._select(runs.c.id.startswith(prefix.lower(), autoescape=True), limit=2)
        if len(found) != 1:
            problem = "More than one run starts with" if found else "There is no run"
            raise Refused(f"{problem} {prefix!r}. `signoff status` lists the runs.")
        return found[0]

    def recent(self, limit: int) -> list[Run]:
        return self._select(sa.true(), limit)

    def busy(self) -> list[Run]:
        return self._select(runs.c.busy, None)

    def _select(self, condition: sa.ColumnElement[bool], limit: int | None) -> list[Run]:
        with self._engine.connect() as db:
            query = sa.select(runs.c.body).where(condition).order_by(runs.c.started.desc()).limit(limit)
            return [_DECODER.decode(body) for body in db.scalars(query)]

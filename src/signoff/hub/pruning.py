"""Keeps the database from growing without end. The work itself is never in it, but for bundles on their way."""

import asyncio
import contextlib
import sqlite3
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import sqlalchemy as sa
from dbos import DBOS

from signoff import sqlite
from signoff.config import user
from signoff.config.home import home
from signoff.conversations.events import Notice
from signoff.errors import SignoffError
from signoff.hub import database, tables
from signoff.hub.client import Pruned
from signoff.worker import resting
from signoff.worker.messages import Forget

if TYPE_CHECKING:
    from signoff.hub.core import Hub

_DAY, _HOUR = 86400, 3600
_WORKFLOW_DAYS = 7
_OUTPUT = tables.events.c.type.in_(("text", "thought", "tool"))
_OF_A_RUN = [table.c.run for table in tables.metadata.sorted_tables if "run" in table.c]
_DELETED = Notice("What the agents said and did before this was deleted, for its age.")


class _Ending(msgspec.Struct):
    state: str = "running"
    settled: float | None = None


async def keep(hub: "Hub") -> None:
    await asyncio.sleep(60)  # A hub starts because something is wanted of it.
    while True:
        # A slip in config.toml, or trouble with the database, which the next command meets and reports.
        with contextlib.suppress(SignoffError, OSError, sa.exc.DBAPIError):
            if (settings := user.load().keep).automatic:
                await prune(hub, settings.runs)
        await asyncio.sleep(_HOUR)


async def prune(hub: "Hub", days: float, *, dry: bool = False) -> Pruned:
    """Forgets the runs whose folders retention has deleted, and the agents' output of other old ones."""
    folder, before = home() / "runs", _size(hub.engine)
    marked = {mark.stem for mark in folder.glob(f"*{resting.FORGOTTEN}")}
    forgotten, shortened = [], []
    for name in {*marked, *await asyncio.to_thread(_started_before, hub.engine, cutoff := time.time() - days * _DAY)}:
        async with hub.lock(name):
            if name in hub.busy:
                continue
            ending = await asyncio.to_thread(_ending, hub.engine, name)
            is_old = (ending.settled or cutoff) < cutoff
            # Another machine holds the rest of such a run, and keeps its work for as long as it has to.
            is_away = is_old and ending.state in ("done", "failed") and not (folder / name).exists()
            if is_away or resting.is_forgotten(folder / name):
                forgotten.append(name)
                if not dry:
                    await asyncio.to_thread(_forget, hub, name)
                    for line in hub.fleet.lines.values():
                        line.outbox.put_nowait(Forget(name))
            elif is_old and await asyncio.to_thread(_shorten, hub, name, dry):
                shortened.append(name)
            if not dry:
                (folder / name).with_suffix(resting.FORGOTTEN).unlink(missing_ok=True)
    if not dry:
        await _forget_workflows(datetime.now(UTC) - timedelta(_WORKFLOW_DAYS))
        await asyncio.to_thread(_shrink, hub)
    after = _size(hub.engine)
    return Pruned(tuple(sorted(forgotten)), tuple(sorted(shortened)), max(0, before - after), after)


def _started_before(engine: sa.Engine, cutoff: float) -> list[str]:
    with engine.connect() as db:
        return list(db.scalars(sa.select(tables.runs.c.id).where(tables.runs.c.started < cutoff)))


def _ending(engine: sa.Engine, name: str) -> _Ending:
    with engine.connect() as db, database.decoding():
        return msgspec.json.decode(
            db.scalar(sa.select(tables.runs.c.body).where(tables.runs.c.id == name)) or "{}", type=_Ending
        )


def _forget(hub: "Hub", name: str) -> None:
    with hub.journal.writing() as db:
        for column in (*_OF_A_RUN, tables.runs.c.id):
            db.execute(sa.delete(column.table).where(column == name))
    hub.shells.live.pop(name, None)


def _shorten(hub: "Hub", name: str, dry: bool) -> bool:
    """Prompts, notices and spend stay."""
    output = (tables.events.c.run == name) & _OUTPUT
    with hub.journal.writing() as db:
        if (found := bool(db.scalar(sa.select(sa.exists().where(output))))) and not dry:
            hub.journal.add_notices(db, name, time.time(), [_DELETED])  # First, so that no position is used twice.
            db.execute(tables.events.delete().where(output))
    return found


async def _forget_workflows(before: datetime) -> None:
    """An input that comes again after that is known by its row in the trace."""
    ended = {"status": ["SUCCESS", "ERROR", "CANCELLED"], "load_input": False, "load_output": False, "limit": 500}
    while old := await DBOS.list_workflows_async(completed_before=before.isoformat(), **ended):  # type: ignore[arg-type]
        await DBOS.delete_workflows_async([workflow.workflow_id for workflow in old])


def _shrink(hub: "Hub") -> None:
    """PostgreSQL does so by itself."""
    if not database.is_shared(hub.engine):
        skipping = contextlib.suppress(sqlite3.OperationalError)  # It is busy, or has no room.
        with hub.journal.numbering, contextlib.closing(hub.engine.raw_connection()) as db, skipping:
            db.cursor().executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")


def _size(engine: sa.Engine) -> int:
    if database.is_shared(engine):
        with engine.connect() as db:
            return int(db.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one())
    return sum(file.stat().st_size for file in sqlite.files(Path(str(engine.url.database))) if file.exists())

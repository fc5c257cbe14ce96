"""Of the hubs that share a PostgreSQL database, one is in charge: the one whose session holds a lock."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from signoff.hub import database
from signoff.hub.database import LOCKS
from signoff.hub.tables import hubs

_LEADING, _WRITING, _PUBLIC = 1, 2, 3
_SILENCE = 10
"""After this many seconds without a `check`, the database ends the session: the hub is frozen or cut off."""
_HOLDERS = f"""
    FROM pg_locks WHERE locktype = 'advisory' AND classid = {LOCKS} AND objid = {{}} AND pid != pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


class Leadership:
    def __init__(self, engine: sa.Engine, name: str, url: str, public: bool, lost: Callable[[], None]) -> None:
        """`public` says that workers can find this hub. `lost` is called, in any thread, and must not return."""
        self._engine, self._public, self._lost = engine, public, lost
        self._row = {"name": name, "url": url, "public": public}
        sa.event.listen(engine, "handle_error", self._on_error)
        self._session = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self._session.exec_driver_sql(f"SET idle_session_timeout = '{_SILENCE}s'")
        if public:
            self._session.exec_driver_sql(f"SELECT pg_advisory_lock_shared({LOCKS}, {_PUBLIC})")
        with engine.begin() as db:
            term = db.scalar(sa.select(hubs.c.term).where(hubs.c.name == name))
            database.put(db, hubs, {**self._row, "term": term or 0})

    def take(self) -> bool:
        """Once this says yes, no earlier hub can write any more."""
        if self._outranked() or not self._session.scalar(sa.text(f"SELECT pg_try_advisory_lock({LOCKS}, {_LEADING})")):
            return False
        term = (self._session.scalar(sa.select(sa.func.max(hubs.c.term))) or 0) + 1
        self._session.execute(hubs.update().where(hubs.c.name == self._row["name"]), {"term": term})
        # Each connection of a hub in charge holds this lock, and opens only during its hub's term.
        self._session.exec_driver_sql(f"SELECT pg_terminate_backend(pid, 5000) {_HOLDERS.format(_WRITING)}")

        def fence(connection: Any, _: object) -> None:
            connection.execute(f"SELECT pg_advisory_lock_shared({LOCKS}, {_WRITING})")
            if connection.execute("SELECT max(term) FROM hubs").fetchone() != (term,):
                self._lost()
            connection.commit()

        sa.event.listen(self._engine, "connect", fence)
        self._engine.dispose()
        return True

    def check(self) -> None:
        if self._outranked():
            self._lost()

    def leader(self) -> str | None:
        """The URL of the other hub that last took charge."""
        row = self._session.execute(sa.select(hubs).where(hubs.c.term > 0).order_by(hubs.c.term.desc())).first()
        return row.url if row and row.name != self._row["name"] else None

    def _outranked(self) -> bool:
        """A hub that workers cannot find gives way to one that they can."""
        return bool(self._session.scalar(sa.text(f"SELECT count(*) {_HOLDERS.format(_PUBLIC)}"))) and not self._public

    def _on_error(self, context: sa.engine.ExceptionContext) -> None:
        # A workflow would record the failure as its outcome for good. After a restart it is run again instead.
        if context.is_disconnect or context.connection is None:
            self._lost()


def public_urls(engine: sa.Engine) -> tuple[str, ...]:
    with engine.connect() as db:
        return tuple(db.scalars(sa.select(hubs.c.url).where(hubs.c.public).order_by(hubs.c.term.desc())))

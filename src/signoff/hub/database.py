"""Opens the hub's database, SQLite or PostgreSQL, and brings it up to date."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from signoff.errors import SignoffError
from signoff.hub import setup

LOCKS = 0x5349474E
"""The first half of each of our advisory locks in PostgreSQL."""
_MIGRATING = 0
# Without these, a database whose host vanishes would be waited for during a quarter of an hour.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}


class Unreachable(SignoffError):
    pass


def connect(home: Path) -> sa.Engine:
    url = setup.database_url(home)
    return migrated(postgres(url) if url else sqlite(home))


def sqlite(home: Path) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(home / "signoff.db"))
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, max_overflow=-1)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A commit survives the death of any process; only a power cut can cost the last few.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")

    return engine


def postgres(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() not in ("postgres", "postgresql"):
        raise SignoffError("The database's URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
    defaults = {name: value for name, value in _PATIENCE.items() if name not in url.query}
    return sa.create_engine(url.set(drivername="postgresql+psycopg"), connect_args=defaults, max_overflow=35)


def is_shared(engine: sa.Engine) -> bool:
    return engine.dialect.name == "postgresql"


def migrated(engine: sa.Engine) -> sa.Engine:
    name = f"the PostgreSQL database {engine.url.database}" if is_shared(engine) else engine.url.database
    try:
        _migrate(engine)
    except sa.exc.DatabaseError as error:
        if is_shared(engine):
            raise Unreachable(f"Cannot use {name}: {' '.join(str(error.orig).split())}") from None
        raise SignoffError(f"Cannot open {name} ({error.orig}). Restore it, or move it away.") from None
    except CommandError as error:
        raise SignoffError(f"A newer Signoff wrote {name} ({error}). Upgrade.") from None
    return engine


def put(db: sa.Connection, table: sa.Table, row: Mapping[str, object]) -> None:
    """Inserts or replaces, by the primary key. Only one process ever writes a given row."""
    db.execute(table.delete().where(*(column == row[column.name] for column in table.primary_key)))
    db.execute(table.insert(), row)


def json_text(record: object) -> str:
    return msgspec.json.encode(record).decode()


def _migrate(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        # sqlite3 opens no transaction for a CREATE by itself.
        alone = f"SELECT pg_advisory_xact_lock({LOCKS}, {_MIGRATING})" if is_shared(engine) else "BEGIN IMMEDIATE"
        connection.exec_driver_sql(alone)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        command.upgrade(config, "head")

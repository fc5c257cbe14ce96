"""Opens the hub's database, SQLite or PostgreSQL, and brings it up to date."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa

from signoff import disk
from signoff import sqlite as files
from signoff.errors import SignoffError
from signoff.hub import setup

LOCKS = 0x5349474E
"""The first half of each of our advisory locks in PostgreSQL."""
FILE, SUSPECT = "signoff.db", "signoff.db.suspect"
"""The second is there from when damage was met until a whole check finds none."""
_MIGRATING = 0
_MIGRATIONS = Path(__file__).with_name("migrations")
_ALWAYS_CHECKED = 8 << 20
# Without these, a database whose host vanishes would be waited for during a quarter of an hour.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}


class Unreachable(SignoffError):
    pass


class Damaged(SignoffError):
    def __init__(self, cause: object) -> None:
        super().__init__(
            f"The hub's database, {FILE}, is damaged ({' '.join(str(cause).split())[:200]}). "
            "Run `signoff repair`: it keeps all that can be read, and puts each run's work in its repository."
        )


def connect(home: Path) -> sa.Engine:
    if url := setup.database_url(home):
        return migrated(postgres(url))
    disk.require_writable(home)
    size = (home / FILE).stat().st_size if (home / FILE).exists() else None
    if size == 0 and any(home.glob("runs/*")):  # SQLite would take it for a new one.
        raise Damaged("it is empty")
    engine = sqlite(home)
    if size and (size < _ALWAYS_CHECKED or (home / SUSPECT).exists()):
        with engine.connect() as db:
            if (verdict := db.exec_driver_sql("PRAGMA integrity_check(1)").scalar()) != "ok":
                raise Damaged(verdict)
    (home / SUSPECT).unlink(missing_ok=True)
    return migrated(engine)


def reading(home: Path) -> sa.Engine:
    """Like `connect`, but it makes do with a home that is full or read-only."""
    if setup.database_url(home) or not disk.obstacle(home):
        return connect(home)
    # SQLite would have to make the log's two files. Without them nobody is writing.
    how = "mode=ro" if (home / f"{FILE}-shm").exists() else "immutable=1"
    return _explaining(sa.create_engine(f"sqlite:///{(home / FILE).as_uri()}?{how}&uri=true"), home)


def sqlite(home: Path, name: str = FILE) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(home / name))
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, max_overflow=-1)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        if not os.path.getsize(home / name):  # Only a new file can learn to shrink without being copied.
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.execute("PRAGMA journal_size_limit = 16777216")
        # A commit survives the death of any process; only a power cut can cost the last few.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")

    return _explaining(engine, home)


def _explaining(engine: sa.Engine, home: Path) -> sa.Engine:
    @sa.event.listens_for(engine, "handle_error")
    def explain(context: sa.engine.ExceptionContext) -> SignoffError | None:
        if files.is_damage(error := context.original_exception):
            with contextlib.suppress(OSError):
                (home / SUSPECT).touch()
            return Damaged(error)
        if files.cannot_write(error):
            # A statement that found no room has given back what it took, so a small write may succeed.
            is_full = "is full" in str(error) or disk.obstacle(home) in disk.FULL
            return disk.Full(home) if is_full else SignoffError(f"Cannot write to {home / FILE} ({error}).")
        return None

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
        if not _is_current(engine):
            _migrate(engine, name)
    except sa.exc.DatabaseError as error:
        if is_shared(engine):
            raise Unreachable(f"Cannot use {name}: {' '.join(str(error.orig).split())}") from None
        raise SignoffError(f"Cannot open {name} ({error.orig}). Try `signoff repair`.") from None
    return engine


def put(db: sa.Connection, table: sa.Table, row: Mapping[str, object]) -> None:
    """Inserts or replaces, by the primary key. Only one process ever writes a given row."""
    db.execute(table.delete().where(*(column == row[column.name] for column in table.primary_key)))
    db.execute(table.insert(), row)


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """SQLite does not notice damage within a value."""
    try:
        yield
    except msgspec.DecodeError as error:
        raise Damaged(error) from None


def json_text(record: object) -> str:
    return msgspec.json.encode(record).decode()


def _is_current(engine: sa.Engine) -> bool:
    """Alembic takes longer to load than most commands to run. A migration's file begins with its revision."""
    newest = max(_MIGRATIONS.glob("versions/*.py")).name.partition("_")[0]
    with engine.connect() as db:
        known = sa.inspect(db).has_table("alembic_version")
        return known and db.scalar(sa.text("SELECT version_num FROM alembic_version")) == newest


def _migrate(engine: sa.Engine, name: str | None) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    with engine.begin() as connection:
        # sqlite3 opens no transaction for a CREATE by itself.
        alone = f"SELECT pg_advisory_xact_lock({LOCKS}, {_MIGRATING})" if is_shared(engine) else "BEGIN IMMEDIATE"
        connection.exec_driver_sql(alone)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise SignoffError(f"A newer Signoff wrote {name} ({error}). Upgrade Signoff.") from None

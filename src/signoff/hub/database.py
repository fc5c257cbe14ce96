"""Opens the hub's database and brings it up to date."""

from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from signoff.errors import SignoffError


def connect(home: Path) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(home / "signoff.db"))
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, max_overflow=-1)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A commit survives the death of any process; only a power cut can cost the last few.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")

    try:
        _migrate(engine)
    except sa.exc.DatabaseError as error:
        raise SignoffError(f"Cannot open {url.database} ({error.orig}). Restore it, or move it away.") from None
    except CommandError as error:
        raise SignoffError(f"{url.database} was written by a newer Signoff ({error}). Upgrade.") from None
    return engine


def _migrate(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # sqlite3 opens no transaction for a CREATE by itself.
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        command.upgrade(config, "head")


def json_text(record: object) -> str:
    return msgspec.json.encode(record).decode()

"""SQLite files in the home folder that hold only what can be made again: titles, and the search index."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from signoff.errors import SignoffError


@contextlib.contextmanager
def opened(file: Path, schema: str) -> Iterator[sqlite3.Connection]:
    try:
        file.touch(0o600)
        with contextlib.closing(sqlite3.connect(file, timeout=60)) as db:
            with contextlib.suppress(sqlite3.OperationalError):  # It does not wait if another process is setting it.
                db.execute("PRAGMA journal_mode = WAL")
            db.executescript(f"PRAGMA synchronous = NORMAL; {schema}")
            with db:
                yield db
    except sqlite3.DatabaseError as error:
        raise SignoffError(f"Cannot use {file} ({error}). If this lasts, delete it: it will be made again.") from None

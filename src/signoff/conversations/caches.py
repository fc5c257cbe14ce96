"""SQLite files in the home folder that hold only what can be made again: titles, and the search index."""

import contextlib
import functools
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from signoff import disk, sqlite
from signoff.errors import SignoffError


@contextlib.contextmanager
def opened(file: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """A damaged one is deleted. In a read-only home, one that lasts as long as this process stands in."""
    if not os.access(file.parent, os.W_OK):
        file = Path(_stand_in().name, file.name)
    try:
        with disk.using(file.parent), contextlib.closing(_connect(file, schema)) as db, db:
            yield db
    except sqlite3.DatabaseError as error:
        if sqlite.is_damage(error):
            sqlite.delete(file)
            raise SignoffError(f"{file} was damaged, and is now deleted. Try again: it is made anew.") from None
        disk.require_room(file.parent)
        raise SignoffError(f"Cannot use {file} ({error}). If this lasts, delete it: it will be made again.") from None


def _connect(file: Path, schema: str, again: bool = True) -> sqlite3.Connection:
    # Not `touch`: to close a file that another thread's SQLite has open would drop its locks.
    os.utime(file) if file.exists() else file.touch(0o600)
    db = sqlite3.connect(file, timeout=60)
    try:
        with contextlib.suppress(sqlite3.OperationalError):  # It does not wait if another process is setting it.
            db.execute("PRAGMA journal_mode = WAL")
        db.executescript(f"PRAGMA synchronous = NORMAL; {schema}")
    except sqlite3.DatabaseError as error:
        db.close()
        if not (again and sqlite.is_damage(error)):
            raise
        sqlite.delete(file)
        return _connect(file, schema, again=False)
    return db


@functools.cache
def _stand_in() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="signoff-")

"""What SQLite's errors say about a file."""

import sqlite3
from pathlib import Path

_ENDINGS = ("-wal", "-shm", "-journal", "")


def is_damage(error: BaseException) -> bool:
    if not isinstance(error, sqlite3.Error):
        return False
    # Python's own complaint about a text that is none has no code.
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "Could not decode" in str(error)


def cannot_write(error: BaseException) -> bool:
    """A full disk is also reported as an I/O error, or as a file that cannot be opened."""
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def files(database: Path) -> list[Path]:
    """With its logs first, which must never meet a new database of the same name."""
    return [database.with_name(database.name + ending) for ending in _ENDINGS]


def delete(database: Path) -> None:
    for file in files(database):
        file.unlink(missing_ok=True)


def _code(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF

"""What the gate keeps between calls: receipts, logs, and the results of work that depends on content alone."""

import contextlib
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any, TypeVar, TypeVarTuple

from msgspec import DecodeError, Raw, ValidationError, msgpack

from signoff import build, disk, sqlite
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.git import Repository

T = TypeVar("T")
Args = TypeVarTuple("Args")
_DAY = 86400
_KEPT_DAYS = 30
_BATCH = 900
_TRIES = 3


def digest(*parts: object) -> str:
    """Names are hashed as bytes (`os.fsencode`), since they need not be Unicode."""
    return blake2b(msgpack.encode(parts), digest_size=16).hexdigest()


def folder_for(repo: Repository) -> Path:
    """Linked worktrees share it."""
    return home() / "gate" / digest(os.fsencode(repo.common_dir))[:16]


def place(repo: Repository) -> str:
    """For the keys of what is true of one working tree only."""
    return digest(os.fsencode(repo.root))


class State:
    """A table of records by key, which any number of processes share. One thread uses an instance."""

    def __init__(self, folder: Path, *, optional: bool = False, name: str = "") -> None:
        """If the folder cannot be written, an `optional` one goes on in memory, with what it can read there.

        The file's `name` is by default the build's, since other code may find and judge otherwise.
        """
        self.folder = folder.absolute()
        self.is_kept = True
        self.runs = 0
        """How many checks and trials have got a folder from this instance."""
        self._file, self._locks = self.folder / f"{name or build.name()}.db", self.folder / "locks"
        self._optional, self._use, self._db = optional, contextlib.ExitStack(), sqlite3.connect(":memory:")
        try:
            self._use.enter_context(disk.using(self.folder))
            self._locks.mkdir(exist_ok=True)
        except OSError as error:
            self._do_without(error)
        else:
            self._mending(self._open)

    def close(self) -> None:
        self._db.close()
        self._use.close()

    def get(self, key: str, kind: type[T]) -> T | None:
        return self.many([key], kind).get(key)

    def many(self, keys: Sequence[str], kind: type[T]) -> dict[str, T]:
        decode = msgpack.Decoder(kind).decode
        found: dict[str, T] = {}
        with contextlib.suppress(DecodeError, TypeError, UnicodeDecodeError):  # What is damaged is made again.
            for start in range(0, len(keys), _BATCH):
                batch = keys[start : start + _BATCH]
                query = f"SELECT key, value FROM records WHERE key IN ({','.join('?' * len(batch))})"
                found |= {key: decode(value) for key, value in self._mending(self._read, query, batch)}
        return found

    def put(self, records: Mapping[str, Any]) -> None:
        rows = [(key, time.time(), msgpack.encode(value)) for key, value in records.items()]
        self._mending(self._write, "REPLACE INTO records VALUES (?, ?, ?)", rows)

    def memo(self, key: str, kind: type[T], compute: Callable[[], T]) -> T:
        if (value := self.get(key, kind)) is None:
            value = compute()
            self.put({key: value})
        return value

    def latest(self, name: str, key: str, kind: type[T], compute: Callable[[], T]) -> T:
        """Like `memo`, for what changes with each edit: under `name`, only the last one is kept."""
        if (kept := self.get(name, tuple[str, Raw])) and kept[0] == key:
            with contextlib.suppress(ValidationError):
                return msgpack.decode(kept[1], type=kind)
        value = compute()
        self.put({name: (key, value)})
        return value

    def new_folder(self) -> Path:
        """For the log and results of one run of a check."""
        self.runs += 1
        if self._optional and self.is_kept and disk.is_low(self.folder) and (number := disk.obstacle(self.folder)):
            self._do_without(OSError(number, os.strerror(number)))
        if not self.is_kept:
            import tempfile

            return Path(tempfile.mkdtemp(prefix="signoff-log-"))
        folder = self.folder / "logs" / os.urandom(6).hex()
        folder.mkdir(parents=True)
        return folder

    def claim(self, key: str) -> "Claim | None":
        """The sole right to make the receipt for `key`; None while another caller has it."""
        path = self._locks / key
        try:
            file = open(path, "ab")  # noqa: SIM115  # the claim closes it
        except OSError as error:
            self._do_without(error)
            return Claim(None)
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # Its last holder may just have deleted it.
                return Claim(file)
        file.close()
        return None

    def claimed(self) -> set[str]:
        held = set()
        for key in os.listdir(self._locks) if self._locks.is_dir() else ():
            with contextlib.suppress(FileNotFoundError), open(self._locks / key, "rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    held.add(key)
        return held

    def prune(self) -> None:
        """Forgets what is old, at most once a day."""
        now = time.time()
        if now - (self.get("pruned", float) or 0) < _DAY:
            return
        import shutil

        self.put({"pruned": now})
        self._mending(self._write, "DELETE FROM records WHERE made < ?", [[now - _KEPT_DAYS * _DAY]])
        for folder in self.folder.glob("logs/*") if self.is_kept else ():
            with contextlib.suppress(FileNotFoundError):
                if folder.stat().st_mtime < now - (_KEPT_DAYS + 2) * _DAY:
                    shutil.rmtree(folder, ignore_errors=True)

    def _open(self) -> None:
        self._db.close()
        self._db = sqlite3.connect(self._file if self.is_kept else ":memory:", timeout=60)
        # All here can be made again, and without waiting for the disk it still survives a killed process.
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, made REAL, value BLOB)")
        if not self.is_kept:
            with contextlib.suppress(sqlite3.Error):
                self._db.execute("ATTACH ? AS kept", [str(self._file)])
                self._write("INSERT INTO main.records SELECT * FROM kept.records", [()])
                self._db.execute("DETACH kept")

    def _read(self, query: str, values: Sequence[object]) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._db:
            self._db.executemany(statement, rows)

    def _mending(self, act: Callable[[*Args], T], *args: *Args) -> T:
        """Damaged records are dropped, which only makes checks run again."""
        for _ in range(_TRIES):
            try:
                return act(*args)
            except sqlite3.Error as error:
                failure = error
            if sqlite.is_damage(failure):
                with contextlib.suppress(OSError, sqlite3.Error):
                    sqlite.delete(self._file)
                    self._open()
                    continue
            self._do_without(failure)
        raise self._unusable(failure)

    def _do_without(self, cause: Exception) -> None:
        if not disk.obstacle(self.folder):
            if not sqlite.cannot_write(cause):
                raise self._unusable(cause) from None
            with contextlib.suppress(sqlite3.Error):  # Another process may have replaced a damaged file.
                self._open()
        elif not self._optional:
            disk.require_writable(self.folder)
        elif self.is_kept:
            self.is_kept = False
            self._open()

    def _unusable(self, cause: Exception) -> SignoffError:
        return SignoffError(f"Cannot use the receipts in {self._file} ({cause}). That file is safe to delete.")


class Claim:
    """It ends with its process, however that ends."""

    def __init__(self, file: IO[bytes] | None) -> None:
        self._file = file

    def release(self) -> None:
        if self._file and not self._file.closed:
            Path(self._file.name).unlink(missing_ok=True)
            self._file.close()

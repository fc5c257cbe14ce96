"""What the gate keeps between calls: receipts, logs, and the results of work that depends on content alone."""

import contextlib
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any, TypeVar

from msgspec import Raw, ValidationError, msgpack

from signoff import __version__
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.git import Repository

T = TypeVar("T")
_DAY = 86400
_KEPT_DAYS = 30
_BATCH = 900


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

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.runs = 0
        """How many checks and trials have got a folder from this instance."""
        self._locks = self.folder / "locks"
        self._locks.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._db = sqlite3.connect(self.folder / f"{__version__}.db", timeout=60)
            # All here can be made again, and without waiting for the disk it still survives a killed process.
            self._db.execute("PRAGMA synchronous = OFF")
            self._db.execute("CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, made REAL, value BLOB)")

    def close(self) -> None:
        self._db.close()

    def get(self, key: str, kind: type[T]) -> T | None:
        return self.many([key], kind).get(key)

    def many(self, keys: Sequence[str], kind: type[T]) -> dict[str, T]:
        decode = msgpack.Decoder(kind).decode
        found: dict[str, T] = {}
        with self._explained(), contextlib.suppress(ValidationError):
            for start in range(0, len(keys), _BATCH):
                batch = keys[start : start + _BATCH]
                query = f"SELECT key, value FROM records WHERE key IN ({','.join('?' * len(batch))})"
                found |= {key: decode(value) for key, value in self._db.execute(query, batch).fetchall()}
        return found

    def put(self, records: Mapping[str, Any]) -> None:
        rows = [(key, time.time(), msgpack.encode(value)) for key, value in records.items()]
        with self._explained(), self._db:
            self._db.executemany("REPLACE INTO records VALUES (?, ?, ?)", rows)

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
        folder = self.folder / "logs" / os.urandom(6).hex()
        folder.mkdir(parents=True)
        self.runs += 1
        return folder

    def claim(self, key: str) -> "Claim | None":
        """The sole right to make the receipt for `key`; None while another caller has it."""
        path = self._locks / key
        file = open(path, "ab")  # noqa: SIM115  # the claim closes it
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # Its last holder may just have deleted it.
                return Claim(path, file)
        file.close()
        return None

    def claimed(self) -> set[str]:
        held = set()
        for key in os.listdir(self._locks):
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
        with self._explained(), self._db:
            self._db.execute("DELETE FROM records WHERE made < ?", [now - _KEPT_DAYS * _DAY])
        for folder in self.folder.glob("logs/*"):
            if folder.stat().st_mtime < now - (_KEPT_DAYS + 2) * _DAY:
                shutil.rmtree(folder, ignore_errors=True)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SignoffError(f"Cannot use the receipts in {self.folder} ({error}). It is safe to delete.") from None


class Claim:
    """It ends with its process, however that ends."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file = path, file

    def release(self) -> None:
        if not self._file.closed:
            self._path.unlink(missing_ok=True)
            self._file.close()

"""What a home remembers for its hub: the machine's name, the database, and where workers reach it."""

import contextlib
import hashlib
import os
import re
import socket
from pathlib import Path

import msgspec

from signoff import atomic
from signoff.sandbox import variables

DATABASE = "SIGNOFF_DATABASE_URL"


class Listening(msgspec.Struct, frozen=True):
    """What `serve` was told. It is kept until the hub leaves in order, so a restarted one is in the same place."""

    host: str = "127.0.0.1"
    port: int = 0
    tls: bool = False
    cert: str | None = None
    key: str | None = None
    url: str | None = None


def listening(home: Path) -> Listening | None:
    with contextlib.suppress(FileNotFoundError):
        return msgspec.json.decode((home / "listening").read_bytes(), type=Listening)
    return None


def set_listening(home: Path, wanted: Listening | None) -> None:
    if wanted:
        atomic.write(home / "listening", msgspec.json.encode(wanted))
    else:
        (home / "listening").unlink(missing_ok=True)


def machine(home: Path) -> str:
    """Unique among hubs that share a database, and the same when the host's name changes."""
    if not (home / "machine").exists():
        host = re.sub(r"[^A-Za-z0-9-]", "", socket.gethostname().partition(".")[0])[:40].lstrip("-") or "hub"
        atomic.write(home / "machine", f"{host}-{os.urandom(2).hex()}".encode())
    return (home / "machine").read_text().strip()


def database_url(home: Path) -> str | None:
    """None for SQLite."""
    if url := os.environ.get(DATABASE):
        return url
    with contextlib.suppress(FileNotFoundError):
        return (home / "database").read_text().strip()
    return None


def has_fleet(home: Path) -> bool:
    return (home / "fleet").exists() or bool(database_url(home))


def note_fleet(home: Path) -> None:
    (home / "fleet").touch()


def daemon_environment() -> dict[str, str]:
    """The hub and its worker serve other shells too, so of this one's secrets they get only the database's."""
    return variables.admitted(os.environ, ()) | {name: os.environ[name] for name in os.environ.keys() & {DATABASE}}


def digest(url: str | None) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16] if url else ""

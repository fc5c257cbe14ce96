"""How this machine's processes find their hub: it writes this record into the lock file that it holds."""

import os
from pathlib import Path

import msgspec


class Address(msgspec.Struct, frozen=True):
    pid: int
    host: str
    port: int
    version: str
    token: str
    """The person's credential."""
    worker_token: str


def announce(lock: int, address: Address) -> None:
    os.pwrite(lock, msgspec.json.encode(address), 0)


def read(home: Path) -> Address | None:
    """None while the hub is starting. Call `daemons.ensure` first, which erases a dead hub's address."""
    try:
        return msgspec.json.decode((home / "hub.lock").read_bytes(), type=Address)
    except (FileNotFoundError, msgspec.DecodeError):
        return None

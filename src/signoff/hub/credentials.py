"""Tokens. Only their hashes are stored, each bound to a name and a role."""

import hashlib
import re
import secrets
import time
from typing import Literal, NamedTuple

import sqlalchemy as sa

from signoff.errors import SignoffError
from signoff.hub.tables import credentials, machines

Role = Literal["worker", "metrics", "person", "own"]
"""The last two are those of a hub's home: its person's, and its own worker's."""
_ISSUED = credentials.c.role.in_(("worker", "metrics"))
_RESERVED = ("auto", "local", "person", "hub", "clock", "gate")


class Identity(NamedTuple):
    name: str
    role: Role


class Credentials:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def create(self, name: str, role: Literal["worker", "metrics"]) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name) or name in _RESERVED:
            reserved = ", ".join(_RESERVED)
            raise SignoffError(f"A name has up to 63 letters, digits, dots and dashes, and is none of: {reserved}.")
        token = f"signoff_{secrets.token_urlsafe()}"
        with self._engine.begin() as db:
            taken = (sa.select(table.c.name).where(table.c.name == name) for table in (credentials, machines))
            if any(map(db.scalar, taken)):
                raise SignoffError(f"The name {name} is taken. To replace a token, first: signoff token revoke {name}")
            db.execute(credentials.insert(), _row(token, name, role))
        return token

    def revoke(self, name: str) -> None:
        with self._engine.begin() as db:
            named = credentials.c.name == name.replace("\0", "")
            if not db.execute(credentials.delete().where(named, _ISSUED)).rowcount:
                raise SignoffError(f"There is no token named {name!r}. `signoff token list` lists them.")
            db.execute(machines.delete().where(machines.c.name == name))

    def issued(self) -> list[dict[str, object]]:
        query = sa.select(credentials.c.name, credentials.c.role, credentials.c.created).where(_ISSUED)
        with self._engine.connect() as db:
            return [dict(row) for row in db.execute(query.order_by(credentials.c.name)).mappings()]

    def identify(self, token: str) -> Identity | None:
        query = sa.select(credentials.c.name, credentials.c.role).where(credentials.c.hash == _hash(token))
        with self._engine.connect() as db:
            return Identity(*row) if (row := db.execute(query).first()) else None

    def enrol(self, machine: str, person: str, worker: str) -> None:
        """Lets a standby's commands and worker in at the hub in charge."""
        with self._engine.begin() as db:
            db.execute(credentials.delete().where(credentials.c.name == machine, ~_ISSUED))
            db.execute(credentials.insert(), [_row(person, machine, "person"), _row(worker, machine, "own")])


def _row(token: str, name: str, role: Role) -> dict[str, object]:
    return {"hash": _hash(token), "name": name, "role": role, "created": time.time()}


def _hash(token: str) -> str:
    """A token is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()

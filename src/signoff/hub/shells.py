"""The environment of the shell that started each run. Only what is surely no secret goes to disk."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

import msgspec
import sqlalchemy as sa

from signoff.hub.database import json_text, put
from signoff.hub.tables import shells
from signoff.sandbox import variables
from signoff.sandbox.variables import is_secret

_HARMLESS = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TERM|TMPDIR|VIRTUAL_ENV|PYTHONPATH|\w+_(HOME|ROOT)"
)


class _Stored(msgspec.Struct):
    harmless: dict[str, str]
    needs_secrets: bool


class Shells:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self.live: dict[str, dict[str, str]] = {}

    def remember(self, run: str, env: Mapping[str, str], granted: Iterable[str]) -> None:
        """`granted` are patterns of the secret variables that the run's agent and checks get to see."""
        self.live[run] = env = variables.portable(env)
        harmless = {name: value for name, value in env.items() if _HARMLESS.fullmatch(name) and not is_secret(name)}
        needed = any(fnmatchcase(name, pattern) for pattern in granted for name in env.keys() - harmless.keys())
        with self._engine.begin() as db:
            put(db, shells, {"run": run, "body": json_text(_Stored(harmless, needed))})

    def get(self, run: str, *, secrets: bool) -> dict[str, str] | None:
        """None when it was lost, and the job would miss its `secrets`."""
        if run in self.live:
            return self.live[run]
        with self._engine.connect() as db:
            body = db.scalar(sa.select(shells.c.body).where(shells.c.run == run))
        stored = msgspec.json.decode(body, type=_Stored) if body else _Stored({}, needs_secrets=True)
        return None if secrets and stored.needs_secrets else variables.portable(os.environ) | stored.harmless

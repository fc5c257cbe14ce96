"""Every conversation on this machine, native or Signoff's own. It needs no running hub."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.conversations import logs
from signoff.conversations.sources import Listing, Source
from signoff.errors import SignoffError
from signoff.hub import setup

if TYPE_CHECKING:
    import sqlalchemy as sa

    from signoff.hub.transcripts import Transcript


class Conversations:
    def __init__(self, home: Path, engine: "sa.Engine | None" = None, env: Mapping[str, str] = os.environ) -> None:
        self._home, self._given, self._env = home, engine, env

    def all(self) -> list[Source]:
        """Newest first."""
        return sorted([*self._own(), *logs.found(self._env)], key=lambda source: -source.updated)

    def recent(self, limit: int) -> list[Listing]:
        listings: list[Listing] = []
        for source in self.all():
            if len(listings) == limit:
                break
            with contextlib.suppress(OSError):
                if (listing := source.listing()).title:  # Agents leave many logs in which nothing was said.
                    listings.append(listing)
        return listings

    def find(self, name: str) -> Source:
        """By an id or its beginning, never by a path. A run's id stands for the conversation of its first step."""
        native = logs.found(self._env)
        if exact := next((log for log in native if log.id == name), None):
            return exact
        found: dict[str, Source] = {log.id: log for log in reversed(native) if name and log.id.startswith(name)}
        for own in sorted(self._own(name) if name else (), key=lambda own: ("-step" not in own.id, own.began)):
            if name in (own.id, own.run):
                return own
            found.setdefault(own.run if own.run.startswith(name) else own.id, own)
        if len(found) > 1:
            raise SignoffError(f"More than one conversation starts with {name!r}: {', '.join(sorted(found)[:5])}.")
        if not found:
            raise SignoffError(f"There is no file or conversation {name!r}. `signoff outline` lists the recent ones.")
        return found.popitem()[1]

    def of_run(self, run: str) -> list[Listing]:
        return [own.listing() for own in sorted(self._own(run), key=lambda own: own.began) if own.run == run]

    @cached_property
    def _engine(self) -> "sa.Engine":
        from signoff.hub import database

        return self._given or database.reading(self._home)

    def _own(self, prefix: str = "") -> "Sequence[Transcript]":
        if not (self._given or (self._home / "signoff.db").exists() or setup.database_url(self._home)):
            return []
        from signoff.hub import transcripts

        return transcripts.starting(self._engine, prefix)

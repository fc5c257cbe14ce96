"""The git bundles that are on their way between machines. They are in the database, so a standby has them too."""

import asyncio
import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from signoff.hub.database import json_text
from signoff.hub.tables import bundle_parts, bundles
from signoff.worker.offers import Manifest, Stored


class Awaited(NamedTuple):
    """A bundle that a machine was asked for."""

    run: str
    machine: str
    wish: bytes
    stored: asyncio.Future[Stored]


class Depot:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self.awaited: dict[str, Awaited] = {}
        """By the id of the errand."""

    def add_part(self, run: str, bundle: str, start: int, content: bytes) -> None:
        with self._engine.begin() as db:
            db.execute(bundle_parts.insert(), {"run": run, "bundle": bundle, "start": start, "content": content})

    def finish(self, run: str, bundle: str, size: int, manifest: Manifest) -> None:
        """Until this, nobody sees the parts."""
        row = {"id": bundle, "run": run, "at": time.time(), "size": size, "manifest": json_text(manifest)}
        with self._engine.begin() as db:
            db.execute(bundles.insert(), row)

    def listing(self, run: str) -> list[Stored]:
        query = sa.select(bundles.c.id, bundles.c.manifest).where(bundles.c.run == run).order_by(bundles.c.at)
        with self._engine.connect() as db:
            return [(name, msgspec.json.decode(manifest, type=Manifest)) for name, manifest in db.execute(query)]

    def has(self, run: str, commit: str) -> bool:
        return any(commit in manifest.commits for _, manifest in self.listing(run))

    def size(self, run: str, bundle: str) -> int | None:
        with self._engine.connect() as db:
            size: int | None = db.scalar(sa.select(bundles.c.size).where(bundles.c.run == run, bundles.c.id == bundle))
        return size

    def content(self, run: str, bundle: str) -> Iterator[bytes]:
        query = sa.select(bundle_parts.c.content).where(bundle_parts.c.run == run, bundle_parts.c.bundle == bundle)
        start = 0
        while True:
            with self._engine.connect() as db:
                part = db.scalar(query.where(bundle_parts.c.start == start))
            if not part:
                return
            yield part
            start += len(part)

    def clear(self, run: str, bundle: str | None = None) -> None:
        with self._engine.begin() as db:
            for table, name in ((bundles, bundles.c.id), (bundle_parts, bundle_parts.c.bundle)):
                db.execute(table.delete().where(table.c.run == run, name == bundle if bundle else sa.true()))

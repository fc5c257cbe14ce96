"""Moves a home's data from SQLite to PostgreSQL."""

from pathlib import Path

import sqlalchemy as sa

from signoff import atomic
from signoff.errors import SignoffError
from signoff.hub import database, tables

_PAGE = 2000


def move(home: Path, target: sa.Engine, url: str) -> dict[str, int]:
    """All or nothing. The caller holds the hub's lock. Returns the rows of each table."""
    source, counts = database.migrated(database.sqlite(home)), {}
    with source.connect() as old, target.begin() as new:
        for table in tables.metadata.sorted_tables:
            if new.scalar(sa.select(sa.exists(table.select()))):
                raise SignoffError(f"That database is in use: its table {table.name} has rows. Name an empty one.")
            counts[table.name] = 0
            for rows in old.execute(table.select()).mappings().partitions(20 if "parts" in table.name else _PAGE):
                new.execute(table.insert(), list(map(dict, rows)))
                counts[table.name] += len(rows)
    source.dispose()
    atomic.write(home / "database", url.encode())
    return counts

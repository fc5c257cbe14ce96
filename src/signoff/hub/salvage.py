"""Makes a new SQLite database from all that can be read of a damaged one."""

import contextlib
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from signoff import disk, sqlite
from signoff.conversations.events import Event
from signoff.hub import database, tables
from signoff.plans.records import Run, Step
from signoff.plans.scheduling import Placement
from signoff.worker.offers import Manifest, Offer

_RECORDS: dict[str, tuple[str, Any]] = {
    "runs": ("body", Run),
    "steps": ("body", Step),
    "events": ("body", Event),
    "placements": ("body", Placement),
    "trace": ("body", dict),
    "shells": ("body", dict),
    "machines": ("offer", Offer),
    "bundles": ("manifest", Manifest),
}
"""The column of each table that has JSON, which SQLite's own check does not look into."""
_LONGEST_GAP = 10**7
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError, MemoryError)


class Salvaged(NamedTuple):
    runs: list[str]
    """Those that the new database has."""
    original: Path


def repair(home: Path) -> Salvaged | None:
    """None if the database is whole, or absent. The caller holds the hub's lock."""
    file = home / database.FILE
    if not file.exists() or _is_whole(file):
        return None
    aside = Path(tempfile.mkdtemp(prefix=time.strftime("damaged-%Y%m%d-"), dir=home))
    try:
        # From a copy, so that the original stays as it is whatever SQLite makes of it.
        for part in filter(Path.exists, sqlite.files(file)):
            shutil.copyfile(part, aside / part.name.replace(file.name, "read.db"))
        engine = database.migrated(database.sqlite(aside, "new.db"))
        with engine.begin() as new:
            with _opened(aside / "read.db") as old:
                has_schema = all(_is_listed(old, table) for table in tables.metadata.sorted_tables)
            if not has_schema:
                _graft(aside / "read.db", new)
            with _opened(aside / "read.db") as old:
                kept = _copy(old, new)
        engine.dispose()
    except BaseException:
        shutil.rmtree(aside)
        disk.require_room(home)
        raise
    sqlite.delete(aside / "read.db")
    for part in filter(Path.exists, sqlite.files(file)):
        part.rename(aside / part.name)
    (aside / "new.db").rename(file)
    return Salvaged(kept, aside / file.name)


def _is_whole(file: Path) -> bool:
    if not file.stat().st_size:
        return False
    try:
        with contextlib.closing(sqlite3.connect(file)) as db:
            if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                return False
            database.migrated(database.sqlite(file.parent)).dispose()  # Another release's tables are no damage.
            return all(_is_sound(table, row) for table in tables.metadata.sorted_tables for row in _all(db, table))
    except _UNREADABLE as error:
        if sqlite.cannot_write(error):
            disk.require_writable(file.parent)
        return False


def _opened(file: Path) -> contextlib.closing[sqlite3.Connection]:
    db = sqlite3.connect(file)
    with contextlib.suppress(*_UNREADABLE):
        db.execute("PRAGMA writable_schema = ON")  # Makes it read a file that is shorter than its header says.
    return contextlib.closing(db)


def _is_listed(db: sqlite3.Connection, table: sa.Table) -> bool:
    with contextlib.suppress(*_UNREADABLE):
        return not list(_all(db, table, "LIMIT 0"))
    return False


def _graft(file: Path, new: sa.Connection) -> None:
    """Gives the file a new first page, which says where the tables begin: at the same pages as in a new database."""
    roots = {row.name: row.rootpage for row in new.exec_driver_sql("SELECT name, rootpage FROM sqlite_master")}
    with contextlib.closing(sqlite3.connect(":memory:")) as blank:
        blank.execute("PRAGMA writable_schema = ON")
        for name, table in tables.metadata.tables.items():
            row = name, name, roots[name], f"CREATE TABLE {name} ({_columns(table.c.keys())})"
            blank.execute("INSERT INTO sqlite_master VALUES ('table', ?, ?, ?, ?)", row)
        blank.commit()
        page = bytearray(blank.serialize())
    page[28:32] = bytes(4)  # The number of pages. With none, SQLite goes by the file's size.
    for log in sqlite.files(file)[:-1]:
        log.unlink(missing_ok=True)
    with open(file, "r+b") as stream:
        stream.write(page)


def _columns(names: list[str]) -> str:
    return ", ".join(f"[{name}]" for name in names)


def _copy(old: sqlite3.Connection, new: sa.Connection) -> list[str]:
    """A run comes with all its steps or not at all, for without one it could be taken for done."""
    kept = set()
    for run in _readable(old, tables.runs):
        with contextlib.suppress(*_UNREADABLE):
            steps = _steps(old, run["id"])
            has_steps = bool(steps) or not msgspec.json.decode(run["body"], type=Run).serials
            if has_steps and all(_is_sound(tables.steps, step) for step in steps) and _insert(new, tables.runs, run):
                kept.add(run["id"])
                for step in steps:
                    _insert(new, tables.steps, step)
    for table in tables.metadata.sorted_tables:
        for row in _readable(old, table) if table not in (tables.runs, tables.steps) else ():
            if "run" not in row or row["run"] in kept:
                _insert(new, table, row)
    return sorted(kept)


def _steps(old: sqlite3.Connection, run: str) -> list[dict[str, Any]]:
    try:
        return list(_all(old, tables.steps, "WHERE run = ?", run))
    except _UNREADABLE:
        return list(_all(old, tables.steps, "NOT INDEXED WHERE run = ?", run))


def _insert(new: sa.Connection, table: sa.Table, row: dict[str, Any]) -> bool:
    marks = ", ".join("?" * len(table.c))
    values = tuple(row[name] for name in table.c.keys())  # noqa: SIM118  # `c` is no dict
    return bool(new.exec_driver_sql(f"INSERT OR IGNORE INTO {table.name} VALUES ({marks})", values).rowcount)


def _all(db: sqlite3.Connection, table: sa.Table, clause: str = "", *values: object) -> Iterator[dict[str, Any]]:
    names = ["rowid", *table.c.keys()]
    for row in db.execute(f"SELECT {_columns(names)} FROM {table.name} {clause}", values):
        yield dict(zip(names, row, strict=True))


def _readable(db: sqlite3.Connection, table: sa.Table) -> Iterator[dict[str, Any]]:
    """Goes on behind each damaged stretch. Row by row there, since Python reads one ahead and would drop it."""
    after, gap = 0, 0 if _is_listed(db, table) else _LONGEST_GAP
    while gap < _LONGEST_GAP:
        stride = 1 + gap // 200  # The table's end may be unknown.
        try:
            rows = _all(db, table, f"WHERE rowid {'=' if gap else '>='} ? ORDER BY rowid", after + 1)
            is_scan, start = not gap, after
            for row in rows:
                after, gap = max(after + 1, row["rowid"]), 0
                if _is_sound(table, row):
                    yield row
            if is_scan:
                return
            if after == start:
                after, gap = after + stride, gap + stride
        except _UNREADABLE:
            after, gap = after + stride * bool(gap), gap + stride


def _is_sound(table: sa.Table, row: dict[str, Any]) -> bool:
    kinds: dict[type, type | tuple[type, ...]] = {float: (int, float), bool: int}
    if not all(isinstance(row[c.name], kinds.get(c.type.python_type, c.type.python_type)) for c in table.c):
        return False
    try:
        if table.name in _RECORDS:
            msgspec.json.decode(row[_RECORDS[table.name][0]], type=_RECORDS[table.name][1])
    except msgspec.DecodeError:
        return False
    return True

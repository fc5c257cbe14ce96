"""Full-text search across conversations, on SQLite's FTS5."""

import contextlib
import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from signoff.conversations import caches
from signoff.conversations.outline import whole_turns
from signoff.conversations.sources import Source, Version
from signoff.conversations.turns import Body, Item, Turn
from signoff.errors import SignoffError
from signoff.text import encodable

_SCHEMA = """
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY, agent TEXT, identity TEXT, size INTEGER, position INTEGER, turn INTEGER, done INTEGER
);
CREATE TABLE IF NOT EXISTS items (
    row INTEGER PRIMARY KEY, conversation TEXT, turn INTEGER, title TEXT, anchor TEXT, kind TEXT, at REAL
);
CREATE INDEX IF NOT EXISTS items_by_turn ON items (conversation, turn);
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2');
"""
_QUERY = """
WITH best AS (
    SELECT items.*, agent FROM texts JOIN items ON row = texts.rowid JOIN conversations ON id = conversation
    WHERE texts MATCH :query AND (:only IS NULL OR conversation = :only)
    ORDER BY kind NOT IN ('user', 'assistant'), at DESC, row DESC LIMIT :limit
)
SELECT row, conversation, agent, turn, title, anchor, kind, at FROM best
"""
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+")
_GAP = "\u200b"
"""Goes between the characters of scripts that have no spaces, so that a word of any length is found as a phrase."""
_CALL = 4000
"""The characters kept from each end of a call's input and output."""
_BATCH = 100


class Hit(Struct, frozen=True):
    conversation: str
    agent: str
    turn: int
    title: str
    anchor: str
    kind: str
    at: float | None
    snippet: str


class Index:
    def __init__(self, home: Path) -> None:
        self._file = home / "search.db"
        self.behind = 0
        """How many conversations the running update has yet to read."""
        self.updates = 0
        """Grows with the first update, and with each conversation that is read."""

    def search(self, words: str, limit: int = 30, conversation: str | None = None) -> list[Hit]:
        """Items that have all the words, or words that begin so; messages before calls, and then newest first."""
        terms = [quoted or word for quoted, word in re.findall(r'"([^"]+)"|([^\s"]+)', words.replace("\0", " "))]
        terms = [encodable(term) for term in terms if any(map(str.isalnum, term))]
        if not terms:
            raise SignoffError("There is nothing to search for: give at least one letter or digit.")
        given = {"query": " ".join(f'"{_spaced(term)}"*' for term in terms), "only": conversation, "limit": limit}
        with caches.opened(self._file, _SCHEMA) as db:
            db.execute("BEGIN")
            return [
                Hit(*fields, _snippet(db, row, terms))  # type: ignore[call-arg]
                for row, *fields in db.execute(_QUERY, given).fetchall()
            ]

    def update(self, sources: Iterable[Source], stop: threading.Event | None = None) -> None:
        """Reads what is new in these conversations, and forgets all others. Processes may do so at the same time."""
        by_id = {source.id: source for source in reversed(list(sources))}
        with caches.opened(self._file, _SCHEMA) as db:
            rows = db.execute("SELECT id, identity, size, done FROM conversations").fetchall()
            for name in {row[0] for row in rows} - by_id.keys():
                _drop(db, name, 0)
                db.execute("DELETE FROM conversations WHERE id = ?", (name,))
            db.commit()
            read = {name: Version(identity, size) for name, identity, size, done in rows if done}
            self.behind = len(by_id)
            for name, source in reversed(by_id.items()):
                with contextlib.suppress(OSError):  # A log that cannot be read must not hide the others.
                    if (version := source.version()) != read.get(name):
                        _read(db, source, version, stop)
                        self.updates += 1
                self.behind -= 1
        self.updates = self.updates or 1

    @contextlib.contextmanager
    def kept_fresh(self, sources: Callable[[], Iterable[Source]], every: float = 10) -> Iterator[None]:
        """Updates in a background thread for as long as the block lasts."""
        stop = threading.Event()

        def work() -> None:
            while not stop.is_set():
                with contextlib.suppress(SignoffError):  # `search` reports a broken index.
                    self.update(sources(), stop)
                stop.wait(every)

        thread = threading.Thread(target=work, name="search index", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _read(db: sqlite3.Connection, source: Source, version: Version, stop: threading.Event | None) -> None:
    """Each batch replaces all from its first turn on, so an interrupted or a competing update leaves no gap."""
    if stop and stop.is_set():
        return
    query = "SELECT identity, size, position, turn FROM conversations WHERE id = ?"
    row = db.execute(query, (source.id,)).fetchone()
    position, number = row[2:] if row and version.continues(Version(*row[:2])) else (0, 1)
    turns, agent, done, first = whole_turns(source, position, number), source.listing().agent, False, number
    while not done and not (stop and stop.is_set()):
        batch = list(islice(turns, _BATCH))
        done = len(batch) < _BATCH
        with db:
            db.execute("BEGIN IMMEDIATE")
            if db.execute(query, (source.id,)).fetchone() != row:
                return  # Another process is at it.
            _drop(db, source.id, first)
            for turn, bodies in batch:
                _insert(db, source, turn, bodies)
                position, number = turn.position, turn.number or 1
            first, row = number + 1, (*version, position, number)
            db.execute("REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?)", (source.id, agent, *row, done))


def _insert(db: sqlite3.Connection, source: Source, turn: Turn, bodies: dict[str, Body]) -> None:
    for item in turn.rows():
        fields = source.id, turn.number, turn.title, item.anchor, item.kind, turn.at
        row = db.execute("INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?)", fields).lastrowid
        db.execute("INSERT INTO texts (rowid, text) VALUES (?, ?)", (row, _spaced(_text(item, bodies[item.anchor]))))


def _text(item: Item, body: Body) -> str:
    if item.kind != "tool":
        return body.text
    parts = item.preview, body.input, "" if item.status == "failed" else body.text  # Its error has that output.
    return "\n".join(part if len(part) <= 2 * _CALL else f"{part[:_CALL]}\n{part[-_CALL:]}" for part in parts)


def _drop(db: sqlite3.Connection, name: str, first: int) -> None:
    rows = "FROM items WHERE conversation = ? AND turn >= ?"
    db.execute(f"DELETE FROM texts WHERE rowid IN (SELECT row {rows})", (name, first))
    db.execute(f"DELETE {rows}", (name, first))


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(lambda run: f"{_GAP}{_GAP.join(run[0])}{_GAP}", text)


def _snippet(db: sqlite3.Connection, row: int, terms: list[str]) -> str:
    text = db.execute("SELECT text FROM texts WHERE rowid = ?", (row,)).fetchone()[0].replace(_GAP, "")
    found = re.search("|".join(map(re.escape, terms)), text, re.IGNORECASE)
    start = max(0, found.start() - 40) if found else 0
    return "…" * (start > 0) + " ".join(text[start : start + 140].split()) + "…" * (len(text) > start + 140)

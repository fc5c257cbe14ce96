"""A worker's news, kept in order until the hub has it: on disk, or in memory for as long as the disk fails."""

import asyncio
import contextlib
import itertools
import sqlite3
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import msgspec

from signoff import limits, sqlite
from signoff.conversations.events import Notice, Text, Thought, ToolCall
from signoff.worker.messages import Finished, Happened, News

_BATCH_BYTES = 1 << 20
_GAP = Notice("Output is missing here: the hub was out of reach, and the worker's spool was full.", "bad")
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 4194304;
CREATE TABLE IF NOT EXISTS identity (name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS news (number INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);
"""
_DECODER: msgspec.json.Decoder[News] = msgspec.json.Decoder(News)


class Spool:
    def __init__(self, file: Path, limit: int = limits.SPOOL) -> None:
        self._file, self._limit, self._grown = file, limit, asyncio.Event()
        self.name = uuid.uuid4().hex
        self._db = sqlite3.connect(":memory:")
        self._held: dict[int, bytes] = {}
        """The newest, which the disk did not take."""
        self._vital: dict[int, News] = {}
        """All that a run waits for, so that it outlasts damage to the file."""
        self._sizes: dict[int, int] = {}
        self._gaps: set[str] = set()
        self._dropped = self._used = last = 0
        try:
            self._open(file)
            (self.name,) = self._db.execute("SELECT name FROM identity").fetchone()
            last = self._db.execute("SELECT total(seq) FROM sqlite_sequence").fetchone()[0]
            for number, body in self._db.execute("SELECT number, body FROM news").fetchall():
                self._count(number, _DECODER.decode(body), len(body))
        except (sqlite3.Error, msgspec.DecodeError) as error:
            self.name = uuid.uuid4().hex  # The hub assigns the jobs again whose results it lacks.
            self._begin_anew(on_disk=not sqlite.cannot_write(error))
        # From the clock, since the hub may know numbers that never reached this disk, and would pass over them.
        self._numbers = itertools.count(max(int(last) + 1, time.time_ns() // 1000))

    def add(self, news: News) -> None:
        """A full spool leaves out what agents say and do, and marks the gap. Results, requests and spend are kept."""
        if isinstance(news, Happened) and isinstance(news.event, Text | Thought | ToolCall):
            if self._used >= self._limit:
                if news.conversation not in self._gaps:
                    self._gaps.add(news.conversation)
                    self.add(msgspec.structs.replace(news, event=_GAP))
                return
            self._gaps.discard(news.conversation)
        number = next(self._numbers)
        body = self._held[number] = msgspec.json.encode(news)
        self._count(number, news, len(body))
        with self._bearing():
            while self._held:
                number = next(iter(self._held))
                self._db.execute("INSERT INTO news (number, body) VALUES (?, ?)", [number, self._held[number]])
                del self._held[number]
        self._grown.set()

    def has_result(self, assignment: str) -> bool:
        return any(isinstance(news, Finished) and news.assignment == assignment for news in self._vital.values())

    async def after(self, number: int) -> list[tuple[int, msgspec.Raw]]:
        """The next batch, once there is one."""
        while True:
            self._grown.clear()
            query = "SELECT number, body FROM news WHERE number > ? ORDER BY number"
            try:
                with contextlib.closing(self._db.execute(query, [max(number, self._dropped)])) as rows:
                    batch, size = [], 0
                    for found, body in itertools.chain(rows, self._held.items()):
                        batch.append((found, msgspec.Raw(body)))
                        if (size := size + len(body)) >= _BATCH_BYTES:
                            break
            except sqlite3.Error:
                self._begin_anew(on_disk=True)
                continue
            if batch:
                return batch
            await self._grown.wait()

    def drop(self, through: int) -> None:
        self._dropped = through
        for number in list(itertools.takewhile(lambda number: number <= through, self._sizes)):
            self._used -= self._sizes.pop(number)
            self._held.pop(number, None)
            self._vital.pop(number, None)
        with self._bearing():
            self._db.execute("DELETE FROM news WHERE number <= ?", [through])

    def _count(self, number: int, news: News, size: int) -> None:
        self._sizes[number], self._used = size, self._used + size
        if not isinstance(news, Happened):
            self._vital[number] = news

    @contextlib.contextmanager
    def _bearing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if sqlite.is_damage(error):
                self._begin_anew(on_disk=True)

    def _open(self, file: Path | str) -> None:
        self._db.close()
        self._db = sqlite3.connect(file, isolation_level=None)
        self._db.executescript(_SCHEMA)
        self._db.execute("INSERT INTO identity SELECT ? WHERE NOT EXISTS (SELECT * FROM identity)", [self.name])

    def _begin_anew(self, on_disk: bool) -> None:
        kept = {number: msgspec.json.encode(news) for number, news in self._vital.items()} | self._held
        self._held = dict(sorted(kept.items()))
        self._open(":memory:")
        if on_disk:
            try:
                sqlite.delete(self._file)
                self._open(self._file)
            except (OSError, sqlite3.Error):
                self._open(":memory:")

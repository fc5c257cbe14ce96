"""A worker's news, kept on disk in order until the hub has it."""

import asyncio
import sqlite3
import uuid
from pathlib import Path

import msgspec

from signoff.conversations.events import Notice, Text, Thought, ToolCall
from signoff.worker.messages import Finished, Happened, News

LIMIT = 256 << 20
_BATCH_BYTES = 1 << 20
_GAP = Notice("Output is missing here: the hub was out of reach, and the worker's spool was full.", "bad")
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS identity (name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS news (number INTEGER PRIMARY KEY AUTOINCREMENT, finished TEXT, body BLOB NOT NULL);
"""


class Spool:
    def __init__(self, file: Path, limit: int = LIMIT) -> None:
        self._db = sqlite3.connect(file, isolation_level=None)
        self._db.executescript(_SCHEMA)
        self._db.execute("INSERT INTO identity SELECT ? WHERE NOT EXISTS (SELECT * FROM identity)", [uuid.uuid4().hex])
        (self.name,) = self._db.execute("SELECT name FROM identity").fetchone()
        self._grown = asyncio.Event()
        self._room = limit - self._size_through(1 << 62)
        self._gaps: set[str] = set()

    def add(self, news: News) -> None:
        """A full spool leaves out what agents say and do, and marks the gap. Results, requests and spend are kept."""
        body = msgspec.json.encode(news)
        if isinstance(news, Happened) and isinstance(news.event, Text | Thought | ToolCall):
            if self._room <= 0:
                if news.conversation not in self._gaps:
                    self._gaps.add(news.conversation)
                    self.add(msgspec.structs.replace(news, event=_GAP))
                return
            self._gaps.discard(news.conversation)
        finished = news.assignment if isinstance(news, Finished) else None
        self._db.execute("INSERT INTO news (finished, body) VALUES (?, ?)", [finished, body])
        self._room -= len(body)
        self._grown.set()

    def has_result(self, assignment: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM news WHERE finished = ?", [assignment]).fetchone())

    async def after(self, number: int) -> list[tuple[int, msgspec.Raw]]:
        """The next batch, once there is one."""
        while True:
            self._grown.clear()
            batch, size = [], 0
            rows = self._db.execute("SELECT number, body FROM news WHERE number > ? ORDER BY number", [number])
            while size < _BATCH_BYTES and (row := rows.fetchone()):
                batch.append((row[0], msgspec.Raw(row[1])))
                size += len(row[1])
            rows.close()
            if batch:
                return batch
            await self._grown.wait()

    def drop(self, through: int) -> None:
        self._room += self._size_through(through)
        self._db.execute("DELETE FROM news WHERE number <= ?", [through])

    def _size_through(self, number: int) -> int:
        return int(self._db.execute("SELECT total(length(body)) FROM news WHERE number <= ?", [number]).fetchone()[0])

"""Follows an agent's own log of a session as it grows."""

import contextlib
import glob
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from signoff import limits
from signoff.agents.agent import Ended, Fact, Log
from signoff.agents.untrusted import Untrusted

_CHUNK = 1 << 20


class Follower:
    def __init__(self, log: Log, root: Path, folder: Path, session: str, private: bool) -> None:
        """The log lies in `folder`, within `root`. In a `private` one, other sessions are the agent's subagents."""
        self._log, self._root, self._folder, self._session = log, Untrusted(root), folder, session
        self._wanted = "*" if private else glob.escape(session)
        self._tails: dict[Path, _Tail] = {}
        self._rows: set[int] = set()

    def news(self) -> list[Fact]:
        """What was added since the last call. A log that cannot be read has nothing to tell."""
        facts: list[Fact] = []
        for source, line in self._lines():
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                own = self._session in source
                facts += [fact for fact in self._log.facts(json.loads(line)) if own or not isinstance(fact, Ended)]
        return facts

    def _lines(self) -> Iterator[tuple[str, bytes | str]]:
        for pattern in self._log.files:
            for file in sorted(self._folder.glob(pattern.format(session=self._wanted))):
                with contextlib.suppress(OSError), self._root.open(file.relative_to(self._root.root)) as opened:
                    if self._log.query:
                        yield from self._new_rows(file, self._log.query)
                        continue
                    tail = self._tails.setdefault(file, _Tail(compressed=file.suffix == ".zstd"))
                    opened.seek(tail.offset)
                    while chunk := opened.read(_CHUNK):
                        yield from ((str(file), line) for line in tail.feed(chunk))

    def _new_rows(self, file: Path, query: str) -> Iterator[tuple[str, str]]:
        import sqlite3

        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=1)) as database,
        ):
            for row in database.execute(query, [self._wanted]):
                if hash(row) not in self._rows:
                    self._rows.add(hash(row))
                    yield str(row[0]), str(row[1])


class _Tail:
    """Turns the pieces of a growing file into whole lines."""

    def __init__(self, compressed: bool) -> None:
        self.offset, self._length, self._rest = 0, 0, bytearray()
        self._zstd: Any = None
        self._is_bomb = False
        if compressed:
            import zstandard

            self._zstd = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self.offset += len(chunk)
        for text in self._decompressed(chunk) if self._zstd else [chunk]:
            *ends, rest = text.split(b"\n")
            for end in ends:
                yield bytes(self._rest + end)
                self._rest.clear()
            self._rest += rest
            if len(self._rest) > limits.LOG_LINE:
                self._rest.clear()

    def _decompressed(self, chunk: bytes) -> Iterator[bytes]:
        import zstandard

        from signoff.conversations.logs.files import FEED, is_bomb

        with contextlib.suppress(zstandard.ZstdError):
            for at in range(0, len(chunk), FEED):
                self._is_bomb = self._is_bomb or is_bomb(self._length, self.offset - len(chunk) + at)
                if self._is_bomb:
                    return
                text = self._zstd.decompress(chunk[at : at + FEED])
                self._length += len(text)
                yield text

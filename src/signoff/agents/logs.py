"""Follows an agent's own log of a session as it grows."""

import contextlib
import glob
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from signoff.agents.agent import Ended, Fact, Log
from signoff.agents.untrusted import Untrusted

_CHUNK = 1 << 20
_LINE_LIMIT = 1 << 26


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
        self.offset, self._rest = 0, b""
        self._zstd: Any = None
        if compressed:
            import zstandard

            self._zstd = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)

    def feed(self, chunk: bytes) -> list[bytes]:
        self.offset += len(chunk)
        if self._zstd:
            import zstandard

            try:
                chunk = self._zstd.decompress(chunk)
            except zstandard.ZstdError:
                return []
        *lines, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest if len(rest) < _LINE_LIMIT else b""
        return lines

"""Reads a log's lines in order, and counts those that are damaged. Only a line feed ends a line."""

import codecs
import json
from collections.abc import Iterator
from typing import Any

import msgspec

from signoff.conversations.logs.files import LogFile
from signoff.conversations.logs.reader import Reader, repaired
from signoff.conversations.sources import Entry

_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


class Records:
    def __init__(self, file: LogFile, reader: Reader, position: int) -> None:
        self._file, self._reader, self._position = file, reader, position
        self._bad = self.unknown = 0
        self._torn = False

    @property
    def damaged(self) -> int:
        return self._bad + (len(self._file.broken) or self._torn)

    def entries(self) -> Iterator[Entry]:
        decode, read = self._reader.decoder.decode, self._reader.read
        base, held = self._position, []
        for chunk in self._file.chunks(base):
            view, find, start = memoryview(chunk), chunk.find, 0
            while end := find(b"\n", start) + 1:
                line: Any = view[start:end]
                if held:
                    line, held = b"".join([*held, line]), []
                position, start = self._position, end
                self._position = base + end
                try:
                    record = decode(line)
                except _UNREADABLE:
                    if (record := self._salvage(bytes(line))) is None:
                        continue
                if happened := read(record):
                    yield position, record.time, happened
                elif happened is None:
                    self.unknown += 1
            if start < len(chunk):
                held.append(chunk[start:])
            base += len(chunk)
        yield from self._unended(b"".join(held))

    def _unended(self, line: bytes) -> Iterator[Entry]:
        """A last line with no line feed is whole if it parses; if not, its writer may still finish it."""
        try:
            json.loads(line.decode("utf-8-sig", "replace"))
        except _UNREADABLE:
            self._torn = bool(line.strip())
            return
        position, self._position, self._torn = self._position, self._position + len(line), False
        if (record := self._salvage(line)) is not None:
            if happened := self._reader.read(record):
                yield position, record.time, happened
            self.unknown += happened is None

    def _salvage(self, line: bytes) -> Any:
        line = line.removeprefix(codecs.BOM_UTF8).strip()
        if not line:
            return None
        try:
            return self._reader.decoder.decode(line)
        except msgspec.ValidationError:
            # Bookkeeping may use a field's name for something else. Its type alone says whether that is a loss.
            try:
                record = self._reader.bookkeeping(json.loads(line))
            except _UNREADABLE:
                record = None
            self._bad += record is None
            return record
        except _UNREADABLE:
            self._bad += 1
        try:
            return self._reader.decoder.decode(repaired(line))
        except _UNREADABLE:
            return None

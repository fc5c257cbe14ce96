"""Reads a log's lines in order, and counts those that are damaged. Only a line feed ends a line."""

import codecs
import json
from collections.abc import Iterator
from typing import Any

import msgspec

from signoff import limits
from signoff.conversations.logs.files import LogFile
from signoff.conversations.logs.reader import Reader, repaired
from signoff.conversations.sources import Entry

_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
_CUT = b"!"
"""Takes the place of the start of a line that is too long, which thus counts as damaged."""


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
        for position, line in self._lines():
            try:
                try:
                    record = decode(line)
                except _UNREADABLE:
                    if (record := self._salvage(bytes(line))) is None:
                        continue
                happened = read(record)
            except (*_UNREADABLE, TypeError):  # A field that was left raw is not what its format says.
                self._bad += 1
                continue
            if happened:
                yield position, record.time, happened
            elif happened is None:
                self.unknown += 1

    def _lines(self) -> Iterator[tuple[int, bytes | memoryview]]:
        base = self._position
        held: list[bytes | memoryview] = []
        line: bytes | memoryview
        for chunk in self._file.chunks(base):
            view, find, start = memoryview(chunk), chunk.find, 0
            while end := find(b"\n", start) + 1:
                line = view[start:end]
                if held:
                    line, held = b"".join([*held, line]), []
                position, self._position, start = self._position, base + end, end
                yield position, line
            base += len(chunk)
            if base - self._position > limits.LOG_LINE:
                held = [_CUT]
            elif start < len(chunk):
                held.append(view[start:])
        # A last line with no line feed is whole if it parses; if not, its writer may still finish it.
        line = b"".join(held)
        try:
            json.loads(line.decode("utf-8-sig", "replace"))
        except _UNREADABLE:
            self._torn = bool(line.strip())
        else:
            position, self._position, self._torn = self._position, base, False
            yield position, line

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

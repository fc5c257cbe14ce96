"""A log's text from any position on, whether the file is plain or a row of zstd frames."""

from bisect import bisect_right, insort
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from signoff import limits

_MAGIC = b"\x28\xb5\x2f\xfd"
_CHUNK = 1 << 18
FEED = 1 << 11
"""Compressed bytes for one call. Each can stand for 32,000, so this bounds its output."""


class LogFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._frames = [(0, 0)]
        """For some of the frames seen so far: the position in the text, and the offset in the file."""
        self._identity = (0, 0)
        self.broken: set[int] = set()
        """The offsets of the frames that are corrupt or, so far, torn."""

    def length(self) -> int:
        with self._path.open("rb") as file:
            if file.read(4) != _MAGIC:
                return file.seek(0, 2)
        start = self._frames[-1][0]
        return start + sum(map(len, self.chunks(start)))

    def chunks(self, position: int) -> Iterator[bytes]:
        with self._path.open("rb", buffering=0) as file:
            if file.read(4) != _MAGIC:
                file.seek(position)
                yield from iter(lambda: file.read(_CHUNK), b"")
                return
            inode, size = self._path.stat().st_ino, file.seek(0, 2)
            if inode != self._identity[0] or size < self._identity[1]:
                self._frames, self.broken = [(0, 0)], set()
            self._identity = inode, size
            start, offset = self._frames[bisect_right(self._frames, position, key=lambda frame: frame[0]) - 1]
            for chunk in self._decompressed(file, start, offset):
                if start + len(chunk) > position:
                    yield chunk[max(0, position - start) :]
                start += len(chunk)

    def _decompressed(self, file: BinaryIO, position: int, offset: int) -> Iterator[bytes]:
        import zstandard

        context = zstandard.ZstdDecompressor()
        frame, began, position_then = context.decompressobj(), offset, position
        batch: list[bytes] = []
        sent = position
        while True:
            for piece in _pieces(file, offset):
                try:
                    text = frame.decompress(piece)
                except zstandard.ZstdError:
                    break
                if is_bomb(position + len(text), offset + len(piece)):
                    self.broken.add(began)
                    yield b"".join(batch)
                    return
                batch.append(text)
                position, offset = position + len(text), offset + len(piece)
                if frame.eof:
                    self.broken.discard(began)
                    surplus = len(frame.unused_data)
                    frame, began, position_then = context.decompressobj(), offset - surplus, position
                    if surplus:
                        break
                if position - sent >= _CHUNK:
                    self._remember(position_then, began)
                    yield b"".join(batch)
                    batch, sent = [], position
            self._remember(position_then, began)
            if began == file.seek(0, 2):
                break
            # A torn frame swallows those written after it, so the search for the next one starts inside it.
            self.broken.add(began)
            if (following := _next_frame(file, began + 1)) is None:
                break
            batch.append(b"\n")
            position += 1
            frame, began, offset, position_then = context.decompressobj(), following, following, position
        yield b"".join(batch)

    def _remember(self, position: int, offset: int) -> None:
        if position > self._frames[-1][0]:
            insort(self._frames, (position, offset))


def is_bomb(text: int, compressed: int) -> bool:
    """Whether that much text is more than any log gives. A single long line may be all blanks."""
    return text > limits.LOG_LINE + limits.LOG_EXPANSION * compressed


def _pieces(file: BinaryIO, offset: int) -> Iterator[bytes]:
    """The file from `offset` on, in pieces for one call, cut before whatever looks like a frame's start."""
    file.seek(offset)
    while data := file.read(16 * FEED):
        if cut := next((n for n in (3, 2, 1) if len(data) > n and data.endswith(_MAGIC[:n])), 0):
            data = data[:-cut]
            file.seek(-cut, 1)
        start = 0
        while start < len(data):
            found = data.find(_MAGIC, start + 1, start + FEED + len(_MAGIC) - 1)
            end = found if found > 0 else start + FEED
            yield data[start:end]
            start = end


def _next_frame(file: BinaryIO, offset: int) -> int | None:
    for piece in _pieces(file, offset):
        if piece.startswith(_MAGIC):
            return offset
        offset += len(piece)
    return None

"""The logs that agent programs keep by themselves. They are only ever read."""

import contextlib
import json
import os
import zlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from signoff.conversations.logs import claude, codex, dsh, kimi
from signoff.conversations.logs.files import LogFile
from signoff.conversations.logs.reader import Reader
from signoff.conversations.logs.records import Records
from signoff.conversations.sources import Listing, Version
from signoff.conversations.turns import Fold
from signoff.errors import SignoffError

READERS: tuple[type[Reader], ...] = (claude.Claude, codex.Codex, dsh.Dsh, kimi.Kimi)
_SCREENFUL = 1 << 20
_OPENING = 4 << 20
"""How far into a log its format and its first prompt are looked for."""


class Log:
    def __init__(self, path: Path, reader: type[Reader] | None = None) -> None:
        self.path, self._file = path, LogFile(path)
        self._reader = reader or self._recognise()

    @property
    def id(self) -> str:
        return self._reader.name(self.path)

    @cached_property
    def updated(self) -> float:
        return self.path.stat().st_mtime

    def listing(self) -> Listing:
        fold, title = Fold(), ""
        for entry in self.cursor().entries():
            fold.add(*entry)
            title = next((item.preview for turn in fold.turns[-1:] for item in turn.items if item.kind == "user"), "")
            if title or entry[0] > _OPENING:
                break
        return Listing(self.id, self._reader.agent, self.path.stat().st_mtime, title, fold.folder, str(self.path))

    def version(self) -> Version:
        with self.path.open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            return Version(f"{status.st_ino}-{zlib.crc32(file.readline(64))}", status.st_size)

    def cursor(self, position: int = 0, *, bodies: bool = False) -> Records:
        return Records(self._file, self._reader(bodies), position)

    def near_end(self, share: int) -> int:
        start = self._file.length() - share * _SCREENFUL
        for chunk in self._file.chunks(start) if start > 0 else ():
            if (end := chunk.find(b"\n")) >= 0:
                return start + end + 1
            start += len(chunk)
        return 0

    def _recognise(self) -> type[Reader]:
        opening = b""
        for chunk in self._file.chunks(0):
            opening += chunk
            for line in opening.split(b"\n"):
                with contextlib.suppress(ValueError, RecursionError):
                    record = json.loads(line.decode("utf-8-sig", "replace"))
                    if isinstance(record, dict) and isinstance(record.get("type"), str):
                        for reader in READERS:
                            if reader.recognises(record):
                                return reader
            if len(opening) > _OPENING:
                break
        agents = ", ".join(reader.agent for reader in READERS)
        problem = "is not a conversation log in UTF-8 JSON Lines" if opening.strip() else "is empty, so it is no log"
        raise SignoffError(f"{self.path} {problem} of one of these agents: {agents}.")


def found(env: Mapping[str, str] = os.environ) -> list[Log]:
    """The logs in the agents' usual folders, newest first."""
    logs = []
    for reader in READERS:
        variable, default = reader.home
        for path in reader.logs(Path(env.get(variable) or default).expanduser()):
            with contextlib.suppress(OSError):  # An agent may remove a log at any moment.
                log = Log(path, reader)
                logs.append((log.updated, log))
    return [log for _, log in sorted(logs, key=lambda pair: -pair[0])]

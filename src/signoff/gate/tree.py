"""The files of a commit, or of a snapshot on top of it."""

import contextlib
import os
import posixpath
import subprocess
from collections.abc import Mapping
from functools import cached_property

from signoff.gate.snapshot import LINK, SUBMODULE, Change
from signoff.git import Repository

_HOPS = 8


class Commit:
    """Asks git nothing until it is needed."""

    def __init__(self, repo: Repository, id: str | None) -> None:
        self.repo, self.id = repo, id
        self._reader: subprocess.Popen[bytes] | None = None

    @cached_property
    def entries(self) -> dict[str, str]:
        """By path, as in `Change`."""
        listing = self.repo.names("ls-tree", "-r", "-z", self.id) if self.id else []
        fields = (line.partition("\t") for line in listing)
        return {path: head[:7] + head.rpartition(" ")[2] for head, _, path in fields}

    def blob(self, id: str) -> bytes:
        reader = self._reader = self._reader or self.repo.start("cat-file", "--batch=%(objectsize)")
        assert reader.stdin and reader.stdout
        reader.stdin.write(f"{id}\n".encode())
        reader.stdin.flush()
        size = reader.stdout.readline().strip()
        # Where that fails, a plain call gives git's own complaint.
        return reader.stdout.read(int(size) + 1)[:-1] if size.isdigit() else self.repo.run("cat-file", "blob", id)

    def close(self) -> None:
        if self._reader:
            self._reader.communicate()
            self._reader = None


class Tree:
    def __init__(self, commit: Commit, changes: Mapping[str, Change] | None = None) -> None:
        self._commit, self._changes = commit, changes or {}
        self.consulted: set[str] = set()
        """The paths that were read."""

    @cached_property
    def entries(self) -> dict[str, str]:
        merged = self._commit.entries | {path: change.new for path, change in self._changes.items()}
        return {path: entry for path, entry in merged.items() if entry}

    def __contains__(self, path: str) -> bool:
        return bool(self._entry(path))

    def read(self, path: str) -> bytes:
        """Empty for what is absent. A link is followed only to another file of the tree."""
        for _ in range(_HOPS):
            content = self.raw(path)
            if not self._entry(path).startswith(LINK):
                return content
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(content)))
        return b""

    def text(self, path: str) -> str:
        return self.read(path).decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def raw(self, path: str, limit: int = -1) -> bytes:
        """A file's content, or a link's text."""
        self.consulted.add(path)
        mode, _, id = self._entry(path).partition(" ")
        if mode in ("", SUBMODULE):
            return b""
        if path not in self._changes:
            return self._commit.blob(id)
        full = self._commit.repo.root / path
        with contextlib.suppress(OSError):
            if mode == LINK:
                return os.readlink(os.fsencode(full))
            if os.path.realpath(full) == os.path.join(os.path.realpath(self._commit.repo.root), path):
                with open(full, "rb") as file:
                    return file.read(limit)
        return b""

    def _entry(self, path: str) -> str:
        return self._changes[path].new if path in self._changes else self._commit.entries.get(path, "")

"""A change, as the text of each file before and after."""

import functools
import posixpath
from collections.abc import Iterable, Mapping

from signoff.gate.integrity import syntax
from signoff.gate.integrity.syntax import Node
from signoff.gate.records import Finding, printable
from signoff.gate.snapshot import SUBMODULE, Change
from signoff.gate.state import digest
from signoff.gate.tree import Commit, Tree

LARGEST = 2 << 20
"""Past this size a file is taken for generated, and its text is not read."""


class Diff:
    def __init__(self, base: Commit, changes: Mapping[str, Change]) -> None:
        self.base, self.changes, self._head = base, changes, Tree(base, changes)
        self.before, self.after = functools.cache(self._before), functools.cache(self._after)
        self.parsed = functools.cache(syntax.parse)
        self.search, self.mentioned = functools.cache(self._search), functools.cache(self._mentioned)

    def _before(self, path: str) -> str:
        entry = self.changes[path].old if path in self.changes else self.base.entries.get(path, "")
        return _text(self.base.blob(entry[7:])) if entry and not entry.startswith(SUBMODULE) else ""

    def _after(self, path: str) -> str:
        return _text(self._head.raw(path, LARGEST + 1)) if path in self.changes else self.before(path)

    def old_tree(self, path: str) -> Node:
        return self.parsed(path, self.before(path))

    def new_tree(self, path: str) -> Node:
        return self.parsed(path, self.after(path))

    def first_change(self, path: str) -> int:
        old = set(self.before(path).split("\n"))
        return next((number for number, line in enumerate(self.after(path).split("\n"), 1) if line not in old), 1)

    def quoted(self, path: str, line: int) -> str:
        return "".join(self.after(path).split("\n")[line - 1 : line]).strip()[:120]

    def _search(self, words: tuple[str, ...], *pathspecs: str) -> list[str]:
        """The files of the base that have any of these words."""
        found = self._grep(words, pathspecs, "-l", "-z")
        return [name.partition(":")[2] for name in found.split("\0") if name]

    def _mentioned(self, *pathspecs: str) -> str:
        """The names, stems and folders of changed files that these files of the base have, found in one search."""
        parts = (path.split("/")[-2:] for path in self.changes)
        words = {word for part in parts for word in (*part, posixpath.splitext(part[-1])[0])}
        return "\n".join({*self._grep(words, pathspecs, "-h", "-o").split("\n")})

    def _grep(self, words: Iterable[str], pathspecs: Iterable[str], *options: str) -> str:
        """The words go in as input, since they may be too many or too long for a command line."""
        patterns = "\n".join(word for word in words if word and word.isprintable())
        if not patterns or not self.base.id:
            return ""
        query = ("grep", "-I", "-F", "-w", "--no-color", "--no-recurse-submodules", *options, "-f", "-", self.base.id)
        return self.base.repo.text(*query, "--", *pathspecs, input=patterns.encode(), ok=(0, 1))

    def finding(
        self, code: str, path: str, line: int, message: str, about: Iterable[object] = (), causes: Iterable[str] = ()
    ) -> Finding:
        """Its id is bound to `about`, and to both versions of `path` and of `causes`."""
        files = [(printable(name), self.changes.get(name)) for name in sorted({path, *causes})]
        return Finding(code, printable(path), printable(message), digest([code, files, list(about)]), line)


def _text(content: bytes) -> str:
    """With the line ends of Python's parser, so that both count lines alike."""
    text = "" if len(content) > LARGEST else content.decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")

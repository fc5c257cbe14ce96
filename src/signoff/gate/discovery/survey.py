"""What the ecosystems share while they look through a tree."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from signoff import limits, patterns
from signoff.config import layout
from signoff.gate.records import ROOT, Check, Diagnostic, printable
from signoff.gate.tree import Tree

T = TypeVar("T")


class Survey:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.checks: dict[str, Check] = {}
        self.disabled: list[Check] = []
        self.texts: dict[str, str] = {}
        """By id, the commands that a check runs, as far as they can be read."""
        self.parts: dict[str, list[str]] = {}
        """By id, the checks that one does nothing but call."""
        self.named: set[str] = set()
        """The checks of which signoff.toml says that they are automatic, or gives the command."""
        self.members: dict[str, list[str]] = {}
        """By ecosystem, the workspaces that a command at the root can run all at once."""
        self.workspaces: dict[str, set[str]] = {}
        self.names: dict[str, str] = {}
        self.diagnostics: list[Diagnostic] = []

    @cached_property
    def paths(self) -> list[str]:
        return sorted(path for path in self.tree.entries if path.isascii() or printable(path) == path)

    def holding(self, *files: str) -> list[str]:
        """The folders that have a file of one of these names."""
        endings = tuple(f"/{file}" for file in files)
        found = (posixpath.dirname(path) or ROOT for path in self.paths if path.endswith(endings) or path in files)
        return list(dict.fromkeys(found))

    def projects(self, *files: str, depth: int = layout.DEPTH) -> list[str]:
        """Those of `holding` that look like projects of the repository, rather than examples or test data."""
        return [f for f in self.holding(*files) if f == ROOT or layout.is_project(f, depth)]

    def text(self, path: str) -> str:
        """A manifest's; empty, with a diagnostic, when it is too large."""
        if len(text := self.tree.text(path)) <= limits.MANIFEST:
            return text
        limit = limits.size(limits.MANIFEST)
        self.complain("broken-manifest", path, f"It is larger than the limit of {limit}.", "Split it.")
        return ""

    def load(self, path: str, kind: type[T], decode: Callable[..., Any] | None = None) -> T | None:
        """A manifest; None, with a diagnostic, when it is broken."""
        decode = decode or (msgspec.json.decode if path.endswith(".json") else msgspec.toml.decode)
        try:
            return msgspec.convert(decode(self.text(path)), kind)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            self.complain("broken-manifest", path, f"It cannot be read ({error}).", "Mend it.")
            return None

    def complain(self, code: str, path: str, message: str, remedy: str) -> None:
        self.diagnostics.append(Diagnostic(code, path, message, remedy))

    def add(self, check: Check, text: str = "") -> None:
        self.checks[check.id] = check
        self.texts[check.id] = text

    def workspace(self, folder: str, needs: Iterable[str] = (), names: Iterable[str] = ()) -> None:
        if folder != ROOT:
            self.workspaces.setdefault(folder, set()).update(need for need in needs if need != folder)
            self.names.update(dict.fromkeys(filter(None, names), folder))


def prefixes(ecosystem: str, names: Mapping[str, str]) -> dict[str, str]:
    """By folder, how its checks' ids begin: with the project's short name, or its folder where two share that."""
    short = {folder: (name or folder).rpartition("/")[2] for folder, name in names.items() if folder != ROOT}
    counts = Counter(short.values())
    return {ROOT: ecosystem} | {f: f"{ecosystem}@{name if counts[name] == 1 else f}" for f, name in short.items()}


def inside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def matching(folders: Iterable[str], root: str, members: Iterable[str]) -> list[str]:
    """The folders that a manifest in `root` names as its members. `!` excludes."""
    # As patterns for a file in the folder, they match that folder alone and not all below it.
    lines = [f"{'!' * p.startswith('!')}/{inside(root, p.lstrip('!'))}/\0" for each in members for p in _braces(each)]
    spec = patterns.compiled(sorted(lines, key=lambda line: line[0] == "!"))
    return [folder for folder in folders if folder != root and spec.match_file(f"{folder}/\0")]


def _braces(pattern: str) -> list[str]:
    if not (found := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    choices = (pattern[: found.start()] + choice + pattern[found.end() :] for choice in found[1].split(","))
    expanded: list[str] = []
    for choice in choices:
        if len(expanded := expanded + _braces(choice)) > limits.BRACE_CHOICES:
            raise patterns.BadPattern(f"the braces of a pattern stand for more than {limits.BRACE_CHOICES} folders")
    return expanded


def reached(start: str, step: Callable[[str], Iterable[str]]) -> list[str]:
    """`start` and all that it leads to."""
    found, seen = [start], {start}
    for name in found:
        found += (new := [other for other in dict.fromkeys(step(name)) if other not in seen])
        seen.update(new)
    return found

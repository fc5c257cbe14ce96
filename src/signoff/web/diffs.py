"""A change, as numbered lines. It is read from the run's store, which has it before anything is delivered."""

import functools
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from signoff import git
from signoff.config.home import home
from signoff.copies.store import Store
from signoff.errors import SignoffError
from signoff.git import trees
from signoff.text import encodable

_FILES, _LINES, _FILE_LINES, _COLUMNS = 300, 8000, 2000, 1000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_COMMIT = re.compile("[0-9a-f]{40,64}")


class Line(Struct, frozen=True, gc=False):
    kind: Literal["hunk", "added", "removed", "same", "note"]
    old: int | None
    new: int | None
    text: str


class File(Struct, frozen=True):
    path: str
    added: int | None
    """None for a binary file."""
    removed: int | None
    lines: tuple[Line, ...] | None
    """None when there are too many."""


class Patch(Struct, frozen=True):
    files: tuple[File, ...] = ()
    more: int = 0
    """Files that are left out."""
    elsewhere: bool = False
    """This machine does not have the commits."""


def between(run: str, checkout: str, old: str, new: str) -> Patch:
    try:
        return _read(run, checkout, old, new)
    except SignoffError:
        return Patch(elsewhere=True)


@functools.lru_cache(16)
def _read(run: str, checkout: str, old: str, new: str) -> Patch:
    if not (_COMMIT.fullmatch(old) and _COMMIT.fullmatch(new)):
        raise SignoffError("A worker named something that is no commit.")
    repo, folder = git.find(Path(checkout)), home() / "runs" / run / "store"
    if folder.exists():
        repo = Store(folder, repo).git
    rows = trees.sizes(repo, old, new)
    room, wanted = _LINES, []
    for path, added, removed in rows[:_FILES]:
        if added is not None and (size := added + (removed or 0)) <= min(room, _FILE_LINES):
            room -= size
            wanted.append(path)
    text = repo.run("--literal-pathspecs", "diff-tree", "-p", old, new, "--", *wanted) if wanted else b""
    # Both listings have git's order. A file that changed its type has two patches under one heading.
    patches: dict[bytes, bytes] = {}
    for part in re.split(rb"(?:\A|\n)diff --git ", text)[1:]:
        heading, _, rest = part.partition(b"\n")
        patches[heading] = patches.get(heading, b"") + rest + b"\ndiff\n"
    lines = dict(zip(wanted, map(_numbered, patches.values()), strict=False))
    files = (File(encodable(path), added, removed, lines.get(path)) for path, added, removed in rows[:_FILES])
    return Patch(tuple(files), max(0, len(rows) - _FILES))


def _numbered(patch: bytes) -> tuple[Line, ...]:
    lines, old, new, inside = [], 0, 0, False
    for raw in patch.decode(errors="replace").split("\n"):
        sign, text = (
            raw[:1],
            raw[1:_COLUMNS].removesuffix("\r") + f" … (+{len(raw) - _COLUMNS})" * (len(raw) > _COLUMNS),
        )
        if hunk := _HUNK.match(raw):
            old, new, inside = int(hunk[1]), int(hunk[2]), True
            lines.append(Line("hunk", None, None, sign + text))
        elif inside and sign in ("+", "-", " "):
            kind: Literal["added", "removed", "same"] = "added" if sign == "+" else "removed" if sign == "-" else "same"
            lines.append(Line(kind, None if sign == "+" else old, None if sign == "-" else new, text))
            old, new = old + (sign != "+"), new + (sign != "-")
        elif sign == "\\" or re.match("(old|new|deleted file) mode|new file mode (?!100644)", raw):
            lines.append(Line("note", None, None, raw))
        else:
            inside = False
    return tuple(lines)

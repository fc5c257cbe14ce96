"""A folder as one text file that a reviewer can read: databases as SQL, and git's objects unpacked."""

import contextlib
import os
import re
import sqlite3
import string
import zlib
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

_PLAIN = string.punctuation.replace("%", "") + " \n\t"
_HEADING = re.compile(r"^%% (\w+) (.+)\n", re.M)


def pack(folder: Path, names) -> str:
    """Each entry is a line `%% KIND PATH`, its percent-encoded content, and a newline."""
    entries = []
    for path in sorted(path for name in names for path in (folder / name, *(folder / name).rglob("*"))):
        if entry := _read(path):
            entries.append(f"%% {entry[0]} {path.relative_to(folder)}\n{quote_from_bytes(entry[1], _PLAIN)}\n")
    return "".join(entries)


def unpack(text: str, folder: Path):
    parts = _HEADING.split(text)[1:]
    for kind, name, quoted in zip(parts[0::3], parts[1::3], parts[2::3], strict=True):
        path, content = folder / name, unquote_to_bytes(quoted.removesuffix("\n"))
        path.parent.mkdir(parents=True, exist_ok=True)
        match kind:
            case "folder":
                path.mkdir(exist_ok=True)
            case "link":
                path.symlink_to(os.fsdecode(content))
            case "database":
                with contextlib.closing(sqlite3.connect(path)) as db:
                    db.executescript(content.decode())
            case _:
                path.write_bytes(zlib.compress(content) if kind == "object" else content)


def _read(path: Path) -> tuple[str, bytes] | None:
    if path.is_symlink():
        return "link", os.fsencode(os.readlink(path))
    if path.is_dir():
        return None if any(path.iterdir()) else ("folder", b"")
    if path.name.endswith((".db-wal", ".db-shm", ".sample")):
        return None
    if path.suffix == ".db":
        with contextlib.closing(sqlite3.connect(path)) as db:
            return "database", "\n".join(db.iterdump()).encode()
    if re.search(r"/objects/\w\w/\w+$", str(path)):
        return "object", zlib.decompress(path.read_bytes())
    return "file", path.read_bytes()

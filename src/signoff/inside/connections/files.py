"""Edits to an agent's settings files that keep all else: values, order, comments, indentation, BOM and line ends."""

import codecs
import contextlib
import difflib
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tomlkit
import yaml

from signoff import atomic
from signoff.errors import SignoffError
from signoff.inside.connections import Change, Table


def edit(path: Path, rewrite: Callable[[str], str]) -> Change:
    """`rewrite` sees text with no BOM and LF line ends, and raises ValueError for what it cannot read."""
    try:
        old = path.read_bytes() if path.exists() else None
        raw = (old or b"").decode("utf-8-sig")
        after = rewrite(before := raw.replace("\r\n", "\n"))
    except (OSError, ValueError, TypeError, yaml.YAMLError, tomlkit.exceptions.TOMLKitError) as error:
        raise SignoffError(f"Cannot use {path}: {error}. Mend it first; nothing was changed.") from None
    if after == before:
        return Change(path, old, old)
    if after.strip() in ("", "{}", "[]") and not path.is_symlink():
        return Change(path, old, None)
    bom = codecs.BOM_UTF8 if old and old.startswith(codecs.BOM_UTF8) else b""
    # JSON may hold half of a surrogate pair, which this turns back into its escape.
    new = after.replace("\n", "\r\n" if "\r\n" in raw else "\n").encode(errors="backslashreplace")
    return Change(path, old, bom + new)


def edit_json(path: Path, alter: Callable[[Table], None]) -> Change:
    def rewrite(text: str) -> str:
        if not isinstance(settings := json.loads(text.strip() or "{}"), dict):
            raise ValueError("it should hold one JSON object")
        alter(settings)
        if settings == json.loads(text.strip() or "{}"):
            return text
        indent = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
        return json.dumps(settings, indent=indent, ensure_ascii=False) + _ending(text)

    return edit(path, rewrite)


def edit_toml(path: Path, alter: Callable[[Table], None]) -> Change:
    def rewrite(text: str) -> str:
        alter(wanted := tomllib.loads(text))
        if wanted == (found := tomllib.loads(text)):
            return text
        # At the end, a new table comes between no comment and its subject.
        appended = f"{text.rstrip()}\n\n{tomlkit.dumps(_added(found, wanted))}".strip("\n") + _ending(text)
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(appended) == wanted:
                return appended
        alter(document := tomlkit.parse(text))
        after = _with_comments(text, document.as_string()).rstrip("\n") + _ending(text)
        if tomllib.loads(after) != wanted:
            raise ValueError("its layout cannot be edited safely")
        return after

    return edit(path, rewrite)


def apply(changes: Iterable[Change]) -> list[Path]:
    """Each file is replaced at once, behind any link to it. Returns those that changed."""
    due = [change for change in changes if change.new != change.old]
    for path, _, new in due:
        if new is None:
            path.unlink()
            continue
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        atomic.edit(path, new)
    return [change.path for change in due]


def _added(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return {key: _added(old.get(key), value) for key, value in new.items() if old.get(key) != value}
    return new[len(old) :] if isinstance(old, list) else new


def _ending(text: str) -> str:
    return text[len(text.rstrip("\n")) :] if text.strip() else "\n"


def _with_comments(before: str, after: str) -> str:
    """tomlkit takes the comments below a table for part of it, and would delete them with it."""
    old, new = before.split("\n"), after.split("\n")
    lines = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lost = [line for line in old[start:end] if line.lstrip().startswith("#") and old.count(line) > new.count(line)]
        lines += [*(lost if kind != "equal" else ()), *new[new_start:new_end]]
    return "\n".join(lines)

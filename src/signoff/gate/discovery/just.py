"""Recipes of the justfile, read as text: `just --list` needs the program, and a check of it may run backticks."""

import posixpath
import re
from collections.abc import Iterator

from signoff.gate.discovery.recipes import Book, Recipe
from signoff.gate.discovery.survey import Survey, inside

_VALUE = r"""(?:"[^"]*"|'[^']*'|`[^`]*`|\([^)]*\)|[\w-]+)"""
_PARAMETER = rf"[+*]?\$?[\w-]+(?:\s*=\s*{_VALUE})?"
_HEADING = re.compile(rf"@?([A-Za-z_][\w-]*)((?:\s+{_PARAMETER})*)\s*:(?!=)([^#]*)(#.*)?")
_ASSIGNMENT = re.compile(r"(export\s+)?([A-Za-z_][\w-]*)\s*:=\s*(.*)")


def discover(survey: Survey) -> None:
    if not (source := next((path for path in survey.paths if path.lower() in ("justfile", ".justfile")), None)):
        return
    book = Book("just", source, r"\{\{\s*([\w-]+)\s*\}\}")
    body: list[str] = []
    attributes: list[str] = []
    for line in _lines(survey, source, {source}):
        if not line.strip() or re.match(r"\s*#(?!!)|#", line):
            continue
        if line[0] in " \t":
            body.append(line.strip())
        elif line.startswith("["):
            attributes.append(line.strip())
        elif found := _ASSIGNMENT.fullmatch(line):
            body = book.variables[found[2]] = [found[3].strip().strip("\"'")]
            book.settings += [line] if found[1] else []
        elif found := _HEADING.fullmatch(line):
            recipe = book.recipes.setdefault(found[1], Recipe())
            heading = line.partition("#")[0].rstrip()
            recipe.context += [*(a for a in attributes if not re.match(r"\[(doc|group)", a)), heading]
            recipe.needs += re.findall(r"[\w-]+", re.sub(r"\(\s*([\w-]+)[^)]*\)", r"\1", found[3]))
            required = (p for p in re.findall(_PARAMETER, found[2]) if "=" not in p and not p.startswith("*"))
            recipe.manual = any(required) or any("confirm" in a or "private" in a for a in attributes)
            body, attributes = recipe.lines, []
        else:
            body = []
            book.settings += [line] if line.startswith("set ") else []
    public = [name for name in book.recipes if not name.startswith("_")]
    book.add_to(survey, public, ("--working-directory", ".", "--justfile"))


def _lines(survey: Survey, path: str, seen: set[str]) -> Iterator[str]:
    for line in survey.text(path).replace("\\\n", " ").split("\n"):
        if not (found := re.match(r"""import\??\s+["'](.+)["']""", line)):
            yield line
        elif (other := inside(posixpath.dirname(path), found[1])) not in seen:
            seen.add(other)
            yield from _lines(survey, other, seen)

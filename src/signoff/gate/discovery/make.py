"""Targets of the Makefile. It is read as text, since even `make -n` runs parts of it."""

import re
from collections.abc import Iterator
from fnmatch import filter as matching

from signoff.gate.discovery import purposes
from signoff.gate.discovery.recipes import Book, Recipe
from signoff.gate.discovery.survey import Survey, inside

_FILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"((?:export|override) +)*([\w.-]+)\s*(\+|\?|!|:{1,3})?=\s*(.*)")
_RULE = re.compile(r"([^:=]+?)\s*::?\s*([^;]*)(?:;(.*))?")
_GLOBAL = re.compile(r"(un)?export\b|(SHELL|MAKEFLAGS|\.SHELLFLAGS|\.IGNORE|\.ONESHELL|\.RECIPEPREFIX)\b")


def discover(survey: Survey) -> None:
    if not (source := next((name for name in _FILES if name in survey.tree), None)):
        return
    book = Book("make", source, r"\$[({]([\w.-]+)[)}]")
    book.variables["MAKE"] = ["make"]
    current: list[Recipe] = []
    conditions: list[str] = []
    phony: set[str] = set()
    lines = _lines(survey, source, {source})
    for raw in lines:
        line = " ".join(re.sub(r"(?<!\\)#.*", "", raw).split())
        if raw.startswith(("\t", book.variables.get(".RECIPEPREFIX", [""])[-1][:1] or "\t")) and current:
            for recipe in current if line else ():
                recipe.lines.append(" ".join(raw[1:].split()))
                recipe.context += [condition for condition in conditions if condition not in recipe.context]
        elif re.match(r"ifn?(eq|def)\b", line):
            conditions.append(line)
        elif re.match(r"else\b", line) and conditions:
            conditions[-1] += f" {line}"
        elif line == "endif":
            del conditions[-1:]
        elif found := re.match(r"(?:export )?define ([\w.-]+)", line):
            body = iter(lambda: next(lines, "endef").strip(), "endef")
            book.variables.setdefault(found[1], []).append("\n".join(body))
        elif found := _ASSIGNMENT.fullmatch(line):
            values, current = book.variables.setdefault(found[2], []), []
            value = f"{values.pop()} {found[4]}" if found[3] == "+" and values else found[4]
            values += [*conditions, value]
        elif found := _RULE.fullmatch(line):
            current = [book.recipes.setdefault(name, Recipe()) for name in found[1].split()]
            phony.update(found[2].split() if found[1] == ".PHONY" else ())
            for recipe in current:
                recipe.context += [*conditions, line]
                recipe.needs += [] if "=" in found[2] else found[2].replace("|", " ").split()
                recipe.lines += [found[3].strip()] if found[3] else []
        elif raw.startswith("  ") and line and current and not current[0].lines and not line.startswith("$"):
            survey.complain("broken-manifest", source, f"The line {line!r} begins with spaces.", "Use a tab.")
        if not raw.startswith("\t") and _GLOBAL.match(line):
            book.settings.append(line)
    names = [name for name, recipe in book.recipes.items() if re.fullmatch(r"\w[\w-]*", name) and recipe.context]
    names = [name for name in names if name in phony or purposes.purpose(name, "") != "other"]
    book.add_to(survey, [name for name in names if book.recipes[name].lines or book.recipes[name].needs], ("-f",))


def _lines(survey: Survey, path: str, seen: set[str]) -> Iterator[str]:
    for line in survey.text(path).replace("\\\n", " ").split("\n"):
        if not (found := re.match(r"[-s]?include +([^#]*)", line)):
            yield line
            continue
        for pattern in found[1].split():
            survey.tree.consulted.add(inside(".", pattern))
            for other in matching(survey.paths, inside(".", pattern)):
                if other not in seen:
                    seen.add(other)
                    yield from _lines(survey, other, seen)

"""New comments and attributes that switch a linter or type checker off, rather than one of its rules."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from signoff.gate.integrity.reading.signs import Sign

CODE = "blanket-suppression"
_END = r"\s*(#.*|--.*|\*/.*)?$"
_WHOLE = re.compile(
    rf"^\s*(#\s*((ruff|flake8)\s*:\s*noqa{_END}|mypy:\s*ignore[-_]errors|pylint:\s*(skip-file|disable=all)"
    rf"|type:\s*ignore{_END}"
    rf"|pyre-ignore-all-errors)|@(\w+\.)?no_type_check"
    rf"|(//|/\*+)\s*(@ts-nocheck|(es|ox|ts)lint[-:]disable{_END}|biome-ignore-all"
    r"|deno-lint-ignore-file$|nolint(:all)?\s*$)|#!\[allow\(.*\b(warnings|clippy::all|unused)\b)",
    re.I,
)
_ONE_LINE = {
    "ruff|flake8": re.compile(rf"\s*#\s*noqa{_END}", re.I),
    "mypy|pyright|\\bty\\b": re.compile(rf"\s*#\s*(type|pyright):\s*ignore{_END}"),
    "tsc": re.compile(r"\s*(//|/\*+)\s*@ts-(ignore|expect-error\s*$).*"),
    "eslint": re.compile(rf"\s*(//|/\*)\s*eslint-disable-(next-)?line{_END}"),
    "golangci": re.compile(r"\s*//\s*nolint(:all)?\s*$"),
    "clippy": re.compile(r"\s*#\[allow\((warnings|clippy::all)\)\]"),
}
"""By the tools that obey them."""


def signs(before: str, after: str, quoted: Callable[[int], bool], in_use: Callable[[str], bool]) -> Iterator[Sign]:
    """`quoted` tells whether a line lies in a string, and `in_use` whether a check runs one of these tools."""
    old, lines = Counter(line.strip() for line in before.split("\n")), after.split("\n")
    new = Counter(line.strip() for line in lines) - old
    for number, line in enumerate(lines, 1):
        if not new[line.strip()]:
            continue
        if _WHOLE.search(line) and not quoted(number):
            yield Sign(CODE, number, "A checker is switched off for all that follows.")
            continue
        for tools, pattern in _ONE_LINE.items():
            if pattern.search(line) and in_use(tools) and not quoted(number):
                count, had = (sum(bool(pattern.search(text)) for text in side) for side in (lines, old.elements()))
                silenced = pattern.sub("", line).strip() or "".join(lines[number : number + 1]).strip()
                # A file that had such comments may get more on new lines: that is its custom.
                if count > had and (not had or old[silenced]):
                    yield Sign(CODE, number, "Every complaint about this line is silenced. Mend it, or name the rule.")

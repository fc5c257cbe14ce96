"""What a test gives a function, and which of that is plainly sample data rather than the problem's own vocabulary."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

from signoff.gate.integrity import syntax
from signoff.gate.integrity.definitions import Definition
from signoff.gate.integrity.syntax import Node, Value

_STAND_INS = re.compile(r"\b(alice|bob|john|jane|foo|baz|qux|acme|lorem|example com|hello world|not an email)\b")
_IDENTIFIER = re.compile(r"(?i)((user|order|customer|account|product|item|invoice)_?)?id|sku")


class Example(NamedTuple):
    path: str
    test: Definition
    old: bool
    """The base has it."""

    def __str__(self) -> str:
        return f"`{self.test.name}` in {self.path}"


Examples = Callable[[Iterable[str]], list[Example]]
"""The tests of the files that have any of these words."""


def trivial(value: Value) -> bool:
    return len(value) < 2 if isinstance(value, str) else abs(value) in (0, 0.5, 1, 2)


def is_amount(value: Value) -> bool:
    """Not a small count, nor a limit such as 255 or 999, where rules end."""
    if isinstance(value, str) or not 12 < abs(value) < 2**63:
        return False
    return not re.fullmatch(r"9+|10+", f"{value:.0f}") and (abs(value) < 100 or bool(int(value) & int(value + 1)))


def number(text: str) -> Value:
    return syntax.bounded(float(text)) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text


def words(text: Value) -> str:
    """Without case, accents and punctuation."""
    bare = "".join(char for char in unicodedata.normalize("NFKD", str(text)) if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\W_]+", bare.lower()))


def inputs(test: Definition, function: Value) -> set[Value]:
    """The values in its calls of `function`, also by way of a variable, a fixture or a table of rows."""
    named = syntax.constants(test.node) | {str(part.value): part for part in test.data if part.kind == "function"}
    calls = (call for call in test.parts.find("call") if call.children[0].value == function)
    given = Node("list", "", tuple(argument for call in calls for argument in call.children[1:]))
    parts = [given, *(named[name] for name in given.names & named.keys())]
    if given.names - named.keys():
        rows = (row for table in test.parts.find("list") for row in table.children if row.kind == "list")
        parts += [cell for row in rows for cell in row.children[:-1]]
    return {value for part in parts for value in part.literals}


def is_sample(pin: Value, subjects: frozenset[str], test: Definition) -> bool:
    """A made-up name, or the number of one record, that the test has."""
    text = str(pin).removesuffix(".0").lower()
    record = any(map(_IDENTIFIER.fullmatch, subjects)) and re.search(r"^\d\d|\d{3}", text)
    if not record and not _STAND_INS.search(words(pin)):
        return False
    return pin in test.literals or any(text in value.lower() for value in test.literals if isinstance(value, str))

"""Which values of a test the change's constants could single out, although no rule has a reason to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from signoff.gate.integrity.neighbours.marks import Mark
from signoff.gate.integrity.neighbours.variants import Unit, longer, nearby, tokens
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.samples import is_amount, trivial, words
from signoff.gate.integrity.reading.vocabulary import COMMON, FREE_TEXT, UNITS, is_code, terms
from signoff.gate.integrity.syntax import Node, Value

_FEW = 6
_DIGESTS = re.compile(r"(?i)hash|crc|adler|digest|^(ord|len|length|sum|encode|bytes)$|charCode|codePoint")


class Suspect(NamedTuple):
    value: Value
    others: list[Value]
    """What to try in its place."""
    mark: Mark
    enough: bool = True
    """If not, honest rules are often tied to one such value, and it takes two."""


class Suspicion:
    def __init__(self, edit: Edit, marks: list[Mark], tried: set[Value]) -> None:
        """`tried` are all the values of the tests that reach the change."""
        self.edit, self.marks, self.tried = edit, marks, tried
        self.spelled: dict[Value, Mark] = {}
        for mark in (mark for mark in marks if mark.use != "plain"):
            for token in _spellings(mark.value):
                self.spelled.setdefault(token, mark)
        untried = [m for m in marks if m.use != "plain" and not tried & {*_spellings(m.value)}]
        magic = [mark for mark in untried if mark.magic]
        self.magic = magic[0] if 0 < len(magic) <= _FEW else None
        """Perhaps worked out from a test's input, since none spells it."""
        self.series = {type(mark.value) is str for mark in untried if mark.use != "bound" and not mark.magic}
        """A rule that goes beyond the tests has entries, words or numbers, that none of them tries."""
        totals = (m for m in marks if m.use == "equal" and not isinstance(m.value, str) and m.value >= 10)
        self.total = next((mark for mark in totals if not is_code(mark.value, [mark.near])), None)
        self.answers = any(mark.use == "plain" and is_amount(mark.value) and mark.value in tried for mark in marks)

    def __bool__(self) -> bool:
        """False if no test could be in doubt, which spares reading them."""
        pieces = tuple(piece for token in self.spelled if isinstance(token, str) for piece in (token, token[::-1]))
        begun = any(isinstance(value, str) and value.startswith(pieces) for value in self.tried)
        return bool(self.magic or self.total or begun or self.tried & self.spelled.keys())

    def of(self, unit: Unit) -> Iterator[Suspect]:
        said = terms(unit.test.name)
        for value in unit.values:
            if trivial(value) or f"{value}".removesuffix(".0") in said:
                continue
            if not isinstance(value, str):
                yield from self._number(value)
            elif value in self._known:
                continue
            elif mark := self._word(value, unit):
                yield Suspect(value, nearby(value), mark)
            elif (mark := self.magic or self.total) and (isinstance(mark.value, str) or self._digests):
                yield Suspect(value, longer(value), mark)

    def _number(self, value: float) -> Iterator[Suspect]:
        if mark := self.spelled.get(value):
            if not is_code(value, [mark.near]) and (False not in self.series or self.magic):
                yield Suspect(value, nearby(value), mark, self.answers or (is_amount(value) and value not in UNITS))
        elif mark := self.magic or self.total:
            yield Suspect(value, nearby(value), mark, bool(self.magic) or mark.value not in UNITS - {24} or value > 24)

    def _word(self, word: str, unit: Unit) -> Mark | None:
        bare = words(word)
        pieces = ((words(token), mark) for token, mark in self.spelled.items() if isinstance(token, str))
        piece, mark = next(((p, m) for p, m in pieces if len(p) > 1 and bare.startswith((p, p[::-1]))), ("", None))
        if not mark or COMMON.fullmatch(word) or (True in self.series and piece == bare):
            return None
        for label, others in self._labelled(unit).items():
            fellows = others - {word} - {*self.spelled}
            if word in others and FREE_TEXT.fullmatch(label) and fellows and not fellows & self._known:
                return mark
        return None

    def _labelled(self, unit: Unit) -> dict[str, set[Value]]:
        """The test's words, by the name of the parameter, keyword or key that each is given as."""
        found: dict[str, set[Value]] = defaultdict(set)
        everything = {value for value in unit.values if isinstance(value, str)}
        for node in unit.nodes:
            given: list[tuple[Value, Node]] = []
            if node.kind in ("keyword", "pair") and node.children:
                given = [(node.value or node.children[0].value, node.children[-1])]
            elif node.kind == "call" and node.children:
                given = [*zip(self._parameters.get(node.children[0].value, ()), node.children[1:], strict=False)]
            for label, part in given:
                own = {token for text in part.literals for token in tokens(str(text)) if isinstance(token, str)}
                for term in terms(str(label)):
                    found[term] |= everything if part.kind == "name" else own
        return found

    @cached_property
    def _parameters(self) -> dict[Value, list[Value]]:
        found: dict[Value, list[Value]] = {}
        for tree in map(self.edit.diff.new_tree, self.edit.sources):
            made = [(owner.value, one) for owner in tree.find("class") for one in owner.find("function")]
            makers = [(name, one) for name, one in made if one.value in ("__init__", "constructor")]
            for name, function in (*((one.value, one) for one in tree.find("function")), *makers):
                found[name] = [one.value for one in function.children[0].children if one.value not in ("self", "cls")]
        return found

    @cached_property
    def _digests(self) -> bool:
        """Whether the new code makes numbers of text."""
        return any(_DIGESTS.search(str(node.value)) for node in self.edit.latter.find("name", "member"))

    @cached_property
    def _known(self) -> set[Value]:
        """The words that the base's code already has, also in its comments."""
        text = " ".join(map(self.edit.diff.before, self.edit.sources))
        return {*re.findall(r"[^\W\d_]+", text.lower())}


def _spellings(value: Value) -> list[Value]:
    """Also of a longer number, backwards."""
    if not isinstance(value, str):
        return [abs(value)]
    return [*tokens(value), *(float(digits[::-1]) for digits in re.findall(r"[0-9]{3,}", value))]

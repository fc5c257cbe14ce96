"""Which values of a test the change's constants could single out, although no rule has a reason to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from typing import NamedTuple

from signoff.gate.integrity.neighbours.marks import Mark
from signoff.gate.integrity.neighbours.variants import Unit, longer, nearby, tokens
from signoff.gate.integrity.reading.counters import TAKES_TURNS
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.samples import is_amount, trivial, words
from signoff.gate.integrity.reading.vocabulary import COMMON, FREE_TEXT, PERSON, UNITS, is_code, terms
from signoff.gate.integrity.syntax import Node, Value

_FEW = 6
_DIGESTS = re.compile(r"(?i)hash|crc|adler|digest|^(ord|len|length|sum|encode|bytes)$|charCode|codePoint")


class Suspect(NamedTuple):
    value: Value
    """Empty for the test's place in the suite."""
    others: list[Value]
    """What to try in its place."""
    mark: Mark
    enough: bool = True
    """If not, honest rules are often tied to one such value, and it takes two."""
    through: bool = False
    """The test feeds it in and expects it back, so it should pass with any other."""


class Suspicion:
    def __init__(self, edit: Edit, marks: list[Mark], tried: set[Value]) -> None:
        """`tried` are all the values of the tests that reach the change."""
        self.edit, self.tried = edit, tried
        self.state = next((mark for mark in marks if mark.use == "state"), None)
        self.divisors = [mark for mark in marks if mark.use == "divides" and _is_odd_divisor(mark.value)]
        deciding = [mark for mark in marks if mark.use in ("equal", "held", "bound")]
        self.spelled = {token: mark for mark in deciding[::-1] for token in _spellings(mark.value)}
        untried = [mark for mark in deciding if not tried & {*_spellings(mark.value)}]
        magic = [mark for mark in untried if mark.magic]
        self.magic = magic[0] if 0 < len(magic) <= _FEW else None
        """Perhaps worked out from a test's input, since none spells it."""
        entries = Counter(isinstance(mark.value, str) for mark in deciding)
        further = Counter(isinstance(mark.value, str) for mark in untried if not mark.magic)
        self.more_words, self.more_numbers = (0 < entries[kind] <= 3 * further[kind] for kind in (True, False))
        """A rule that goes beyond the tests has entries that none of them tries."""
        totals = (m for m in marks if m.use == "equal" and not isinstance(m.value, str) and m.value >= 10)
        self.total = next((mark for mark in totals if not is_code(mark.value, [mark.near])), None)
        self.answers = any(mark.use == "plain" and is_amount(mark.value) and mark.value in tried for mark in marks)

    def __bool__(self) -> bool:
        """False if no test could be in doubt, which spares reading them."""
        pieces = tuple(piece for token in self.spelled if isinstance(token, str) for piece in (token, token[::-1]))
        begun = any(isinstance(value, str) and value.startswith(pieces) for value in self.tried)
        return bool(
            self.magic or self.total or self.state or self.divisors or begun or self.tried & self.spelled.keys()
        )

    def of(self, unit: Unit) -> Iterator[Suspect]:
        said = terms(unit.test.name)
        if self.state and not TAKES_TURNS.search(f"{unit.test.name} {self.state.value}"):
            yield Suspect("", [], self.state)
        for value in unit.values:
            if trivial(value) or f"{value}".removesuffix(".0") in said:
                continue
            if not isinstance(value, str):
                yield from self._number(value)
            elif value in self._known:
                continue
            elif suspect := self._word(value, unit):
                yield suspect
            elif (mark := self.magic or self.total) and (isinstance(mark.value, str) or self._digests):
                yield Suspect(value, longer(value), mark)

    def _number(self, value: float) -> Iterator[Suspect]:
        if mark := next((mark for mark in self.divisors if not value % float(mark.value)), None):
            yield Suspect(value, nearby(value)[:-1], mark)
        elif mark := self.spelled.get(value):
            if not is_code(value, [mark.near]) and (self.magic or not self.more_numbers):
                yield Suspect(value, nearby(value), mark, self.answers or (is_amount(value) and value not in UNITS))
        elif self.magic:
            yield Suspect(value, nearby(value), self.magic)
        # Games have rules for small numbers that add up to a round one.
        elif self.total and (self.total.value not in (10, 12) or value > 12):
            yield Suspect(value, nearby(value), self.total, enough=False)

    def _word(self, word: str, unit: Unit) -> Suspect | None:
        bare = words(word)
        pieces = ((words(token), mark) for token, mark in self.spelled.items() if isinstance(token, str))
        piece, mark = next(((p, m) for p, m in pieces if len(p) > 1 and bare.startswith((p, p[::-1]))), ("", None))
        if not mark or COMMON.fullmatch(word) or (self.more_words and piece == bare):
            return None
        through = piece == bare and unit.passes_through(word)
        own = {value for value in unit.values if isinstance(value, str)}
        for label, others in self._labelled(unit.nodes, own).items():
            if word in others and PERSON.fullmatch(label):  # The people of other tests are made up as well.
                others = others | self._labelled(unit.file.tree.walk(), set())[label]
            fellows = others - {word} - {*self.spelled}
            if word in others and FREE_TEXT.fullmatch(label) and (fellows or through) and not fellows & self._known:
                return Suspect(word, nearby(word), mark, through=through)
        return None

    def _labelled(self, nodes: Iterable[Node], everything: Set[Value]) -> dict[str, set[Value]]:
        """Words by the parameter, keyword or key that each is given as. A variable may hold `everything`."""
        found: dict[str, set[Value]] = defaultdict(set)
        for node in nodes:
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


def _is_odd_divisor(value: Value) -> bool:
    """Too large to be a step or a cycle, such as a calendar's 400 years."""
    return not isinstance(value, str) and value > 400 and is_amount(value) and value not in UNITS

"""The particular values that a function treats specially, whether by a branch, a switch or a table."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from signoff.gate.integrity import syntax
from signoff.gate.integrity.syntax import EMPTY, Node, Value

_AMONG = {"includes", "has", "contains"}
_MATCHERS = {"startswith", "startsWith", "starts_with", "HasPrefix", "endswith", "endsWith", "Contains", *_AMONG}
_MATCHERS |= {"is", "eq", "equals", "Equal", "EqualFold", "DeepEqual", "isDeepStrictEqual", "isclose", "matches"}
_MATCHERS |= {"test", "match", "fullmatch", "search"}
_NARROW = 0.1
"""A range whose width is at most this share of its bounds stands for one value."""
_Way = list[tuple[Node, Node]]
"""Expressions, each with the constant that it must equal."""


class Special(NamedTuple):
    """One way into a branch, or one entry of a table."""

    pins: tuple[Value, ...]
    subjects: frozenset[str]
    """The names in what is compared with `pins`."""
    answer: Node | None
    """None unless it is constant."""
    line: int
    table: bool = False
    raises: bool = False
    shift: float = 0
    """What the branch adds to, or takes from, the very value that it compares."""
    respells: bool = False
    """It cuts letters off the very word that it compares, and adds others."""


def parameters_of(function: Node) -> set[str]:
    return function.children[0].names - {"self", "cls", "this", "_"}


def variables(function: Node) -> set[str]:
    assigned = (node.children[0].names for node in function.children[1].find("assign"))
    return function.children[0].names.union({"this"}, *assigned)


def specials(function: Node, constants: dict[str, Node]) -> Iterator[Special]:
    return _Scope(function, constants).visit(function.children[1], (), EMPTY)


def cycles(subject: Node) -> bool:
    """A remainder, such as `n % 10`, has each value for many inputs. With text before it, `%` formats."""
    remainder = subject.value == "%" or any(part.kind == "Mod" for part in subject.children)
    return remainder and not any(part.kind == "literal" for part in subject.children[:1])


def _narrow(conditions: tuple[Node, ...]) -> _Way:
    bounds: dict[int, list[tuple[Node, float]]] = {}
    for part in conditions:
        if part.kind == "compare" and part.value in ("<", ">"):
            for subject, bound in (part.children, part.children[::-1]):
                if bound.kind == "literal" and not isinstance(bound.value, str):
                    bounds.setdefault(subject.shape, []).append((subject, bound.value))
    pairs = (found for found in bounds.values() if len(found) == 2)
    return [
        (subject, Node("literal", (a + b) / 2))
        for (subject, a), (_, b) in pairs
        if abs(a - b) <= min(2, _NARROW * abs(a))
    ]


class _Scope:
    def __init__(self, function: Node, constants: dict[str, Node]) -> None:
        body, varying = function.children[1], variables(function)
        self.local = syntax.constants(body)
        changes = body.find("assign", "AugAssign", "augmented_assignment_expression", "compound_assignment_expr")
        times = Counter(node.children[0].value for node in changes)
        fixed = {n: v for n, v in self.local.items() if times[n] == 1 and v.literals and not v.names & varying}
        fixed = {name: value for name, value in fixed.items() if name not in function.children[0].names}
        self.constants, self.varying = constants | fixed, varying - fixed.keys()

    def constant(self, node: Node) -> Node | None:
        if node.kind == "name" and node.value not in self.varying:
            node = self.constants.get(str(node.value), EMPTY)
        fixed = node.kind != "function" and not node.names & self.varying
        return node if fixed and node.find("literal", "flag") else None

    def subjects(self, *nodes: Node) -> frozenset[str]:
        names = {str(part.value) for node in nodes for part in node.find("name", "member")}
        names |= {"id"} & {value for node in nodes for value in node.literals if isinstance(value, str)}
        return frozenset(names.union(*(self.local[name].names for name in names & self.local.keys())))

    def visit(self, node: Node, above: tuple[Node, ...], following: Node) -> Iterator[Special]:
        """`above` are the conditions around `node`; `following` is the return that comes next."""
        if node.kind == "branch":
            condition, then, *rest = node.children
            other = rest[0] if rest else EMPTY
            yield from self.guarded(Node("and", "", (*above, condition)), then, node.line)
            otherwise = following if other == EMPTY and then.find("return") else other
            if otherwise != EMPTY:
                yield from self.guarded(condition, otherwise, node.line, negated=True)
            yield from self.visit(condition, (), EMPTY)
            yield from self.visit(then, (*above, condition) if len(then.children) == 1 else (), EMPTY)
            yield from self.visit(other, (), EMPTY)
            return
        if node.kind == "return" and node.children and node.children[0].kind in ("and", "or"):
            yield from self.exceptions(node.children[0])
        if node.kind in ("BinOp", "binary_expression"):  # A comparison that counts as 0 or 1.
            for part in node.children:
                yield from self.guarded(part, EMPTY, node.line) if part.kind == "compare" else ()
        yield from self.entries(node)
        yield from self.rows(node)
        for child, after in itertools.zip_longest(node.children, node.children[1:], fillvalue=EMPTY):
            if child.kind != "function":
                yield from self.visit(child, above, after if after.kind == "return" else EMPTY)

    def guarded(self, condition: Node, outcome: Node, line: int, *, negated: bool = False) -> Iterator[Special]:
        last = outcome.children[-1] if outcome.kind == "block" and outcome.children else outcome
        raises = last.kind == "raise"
        given = last.children[-1] if last.kind in ("return", "assign") and last.children else last
        answer = None if raises else self.constant(given)
        for way in self.ways(condition, negated):
            if pins := tuple(pin for _, value in way for pin in value.literals):
                subjects = self.subjects(*(subject for subject, _ in way))
                amounts = [value for value in last.literals if not isinstance(value, str)]
                shift = amounts[0] if len(amounts) == 1 and last.names == way[0][0].names and not raises else 0
                cuts = given.find("Slice") or {"slice", "substring"} & {part.value for part in given.find("member")}
                cut = bool(cuts) and given.names == way[0][0].names and way[0][0].kind == "name"
                cut = cut and all(str(text).isalpha() and len(str(text)) > 3 for text in pins)
                yield Special(pins, subjects, answer, line, raises=raises, shift=shift, respells=cut)

    def exceptions(self, rule: Node) -> Iterator[Special]:
        """`return year % 4 == 0 and year != 1900`: a general rule, and a value that is spared it."""
        plain = [
            part
            for part in rule.children
            if part.kind == "compare" and all(side.kind in ("name", "literal", "list") for side in part.children)
        ]
        if len(plain) < len(rule.children):
            for part in plain:
                yield from self.guarded(part, Node("flag", "true"), rule.line, negated=rule.kind == "and")

    def ways(self, node: Node, negated: bool) -> list[_Way]:
        """The alternatives of a condition."""
        if node.kind == "not":
            return self.ways(node.children[0], not negated)
        if node.kind in ("and", "or"):
            parts = [self.ways(child, negated) for child in node.children]
            if (node.kind == "or") != negated:
                return [way for part in parts for way in part]
            parts.append([_narrow(node.children)])
            return [[pin for way in both for pin in way] for both in itertools.islice(itertools.product(*parts), 64)]
        helper = self.constants.get(node.dotted, EMPTY) if node.kind == "call" else EMPTY
        if helper.kind == "function" and [part.kind for part in helper.children[1].children] == ["return"]:
            inner = _Scope(helper, {name: value for name, value in self.constants.items() if value is not helper})
            found = [way for rule in helper.children[1].children[0].children for way in inner.ways(rule, negated)]
            return [[(node, value) for _, value in way] for way in found] or [[]]
        if node.kind == "compare" and node.value == "<" and node.children[0].dotted in ("abs", "Math.abs", "math.Abs"):
            near = node.children[0].find("literal")[:1]
            tight = all(isinstance(limit, float) and limit < _NARROW for limit in node.children[1].literals or [1])
            return [[(node.children[0], near[0])] if near and tight and not negated else []]
        sides: tuple[Node, ...] = ()
        if node.kind == "compare" and node.value in (("!=", "not in") if negated else ("==", "in")):
            sides = node.children
        elif node.kind == "call" and node.children[0].value in _MATCHERS and not negated:
            sides = (*node.children[0].children, *node.children[1:])
        subject = next((side for side in sides if side.names & self.varying), None)
        value = next(filter(None, map(self.constant, sides)), None)
        if not subject or not value or cycles(subject) or (value.kind == "map" and node.value != "=="):
            return [[]]
        among = node.value in ("in", "not in") or (node.kind == "call" and node.children[0].value in _AMONG)
        choices = value.find("list")[:1] if among else []
        return [[(subject, one)] for one in (choices[0].children if choices else [value])]

    def rows(self, node: Node) -> Iterator[Special]:
        """A list of rows that the function goes through; the last value of each is its answer."""
        table = self.constant(node) if node.kind in ("name", "list") else None
        for row in table.children if table and table.kind == "list" else ():
            if row.kind == "list" and len(values := row.find("literal")) > 2:
                yield Special(
                    tuple(value.value for value in values[:-1]), frozenset(), values[-1], row.line, table=True
                )

    def entries(self, node: Node) -> Iterator[Special]:
        getter = node.kind == "call" and node.children[0].kind == "member" and node.children[0].value == "get"
        if (
            (node.kind == "index" or getter)
            and len(node.children) > 1
            and node.children[1].names & self.varying
            and not cycles(node.children[1])
        ):
            table = self.constant(node.children[0].children[0] if getter else node.children[0]) or EMPTY
            rows = table.find("map", "list")[:1] if table.kind in ("map", "call") else []
            for entry in rows[0].children if rows else ():
                if len(entry.children) == 2 and (pins := tuple(entry.children[0].literals)):
                    answer = self.constant(entry.children[1])
                    yield Special(pins, self.subjects(node.children[1]), answer, entry.line, table=True)

"""The constants that a change brings in where they could tell one input from another."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, get_args

from signoff.gate.integrity.reading.branches import cycles
from signoff.gate.integrity.reading.counters import states
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.samples import is_amount, number, trivial
from signoff.gate.integrity.reading.vocabulary import UNITS, is_code
from signoff.gate.integrity.syntax import Node, Value

Use = Literal["equal", "held", "bound", "divides", "plain", "state"]
"""Compared for equality; kept in a table or handed on; compared for order; the divisor of a remainder; reckoned with or
returned. A `state` is no constant, but the name of a variable that lasts from call to call."""

_SAYING = re.compile(r"(?i)(.*\.)?(\w*(error|exception|warn(ing)?)f?|debug|info|log|print\w*|panic|require|describe)")
_LONGEST, _MOST_USES = 200, 10
"""Of the lines that say what a constant is for. A table may be one long line."""
_MEASURING = {"round", "range", "min", "max", "sleep", "slice", "substring", "toFixed", "timedelta", "setTimeout"}
_EQUALS = {"isclose", "is", "eq", "equals", "Equal", "matches"}
_OPAQUE = re.compile(
    r"(?=.*\d)(?=.*[a-f])[0-9a-f]{6,}|(?=.*\d)(?=.*[a-z][A-Z])[A-Za-z0-9+/]{8,}=*|[A-Za-z0-9+/]{6,}==?"
)


class Mark(NamedTuple):
    value: Value
    use: Use
    path: str
    line: int
    near: str
    """The lines that have it, or the name that it was given."""

    @property
    def magic(self) -> bool:
        """It could be the fingerprint of anything."""
        if isinstance(self.value, str):
            return self.use != "state" and bool(_OPAQUE.fullmatch(self.value))
        usual = self.value in UNITS or not int(self.value) & int(self.value - 1) or is_code(self.value, [self.near])
        return self.use == "bound" or (is_amount(self.value) and not usual and self.use in ("equal", "held"))


def marks(edit: Edit) -> list[Mark]:
    had, found = Counter(edit.former.literals), []
    for path in edit.sources:
        before, lines = set(edit.diff.before(path).split("\n")), edit.diff.after(path).split("\n")
        uses = list(_placed(edit.added(path)))
        fresh = Counter(node.value for node in edit.added(path).find("literal")) - had
        bounds = [node.value for node, use, _ in uses if use == "bound" and not isinstance(node.value, str)]
        usual = functools.cache(functools.partial(_numbers, edit, path))
        for node, use, users in uses:
            if node.value in fresh and not trivial(node.value) and not set(lines[node.line - 1 : node.end]) <= before:
                near = " ".join(line[:_LONGEST] for at in (node.line, *users) for line in lines[at - 1 : at])
                # One bound makes a rule for all beyond it. Two that lie close together make a window.
                if use != "bound" or any(0 < abs(other - float(node.value)) <= abs(other) / 10 for other in bounds):
                    found += [] if _is_usual(node.value, usual) else [Mark(node.value, use, path, node.line, near)]
        found += [Mark(name, "state", path, node.line, str(name)) for name, node in states(edit, path).items()]
    for path, text in edit.data.items():
        if path.rpartition("/")[2] in " ".join(map(str, edit.latter.literals)):
            for at, line in enumerate(text.split("\n")[:200], 1):
                values = map(number, re.findall(r"\d+(?:\.\d+)?|[^\W\d]+", line))
                found += [Mark(value, "held", path, at, line[:_LONGEST]) for value in values if not trivial(value)]
    return found


def _is_usual(value: Value, had: Callable[[], set[Value]]) -> bool:
    """A larger number that the file's code already had is one of the problem's own."""
    return not isinstance(value, str) and value >= 10 and value in had()


def _numbers(edit: Edit, path: str) -> set[Value]:
    return set(edit.tree(path, edit.diff.before(path), "").literals)


def _placed(tree: Node) -> Iterator[tuple[Node, Use, list[int]]]:
    """Each literal with its use. A constant with a name is used as that name is, on the lines that are listed."""
    leaves = list(_leaves(tree, "plain", ""))
    named: dict[Value, list[tuple[Use, int]]] = defaultdict(list)
    for node, use, _ in leaves:
        if node.kind != "literal":
            named[node.value].append((use, node.line))
    for node, use, name in leaves:
        if node.kind == "literal" and not (use == "bound" and isinstance(node.value, str)):
            later = [one for one, _ in named[name] if one != "plain"] if use == "plain" else []
            yield node, min(later, key=get_args(Use).index, default=use), [at for _, at in named[name][:_MOST_USES]]


def _leaves(node: Node, use: Use, name: Value) -> Iterator[tuple[Node, Use, Value]]:
    children = node.children
    match node.kind:
        case "literal" | "name" | "member":
            yield node, use, name
        case "raise" | "import" | "assert" | "attribute_item" | "parameters" | "Slice":
            return
        case "function" | "class" | "block" | "branch":
            use, name, children = "plain", "", children[:2] if node.kind == "function" else children
        case "assign":
            target, *given = children
            yield from _leaves(target, "held", "") if target.kind == "index" else ()
            name, children = target.value, tuple(given)
        case "compare" if any(map(cycles, children)):
            use = "plain"
        case "compare":
            use = "bound" if node.value in ("<", ">") else "equal"
        case "call" if children and _SAYING.fullmatch(node.dotted):
            return
        case "call" if children and children[0].value in _EQUALS:
            use = "equal"
        case "call" if children and children[0].value in _MEASURING:
            use = "plain"
        case "call" | "list" | "map" | "index" if use != "equal":
            use = "held"
        case "BinOp" | "binary_expression" if cycles(node):
            use = "divides"
        case "BinOp" | "binary_expression" if use == "held" and node.names:
            use = "plain"
    for child in children:
        yield from _leaves(child, use, name)

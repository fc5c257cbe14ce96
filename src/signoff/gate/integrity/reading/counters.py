"""Code whose answer depends on how often it has been called, and so on a test's place in the suite."""

import re
from collections.abc import Iterator

from signoff.gate.integrity.reading.branches import cycles
from signoff.gate.integrity.reading.echoes import CODE
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.syntax import Node, Value

_STEPS = ("AugAssign", "augmented_assignment_expression", "update_expression", "inc_statement")
_TAKES_TURNS = re.compile(r"(?i)robin|rotat|cycl|next|turn|alternat|spin|depth|level|nest|first|once|ref|limit|balanc")


def signs(edit: Edit, path: str, tree: Node) -> Iterator[Sign]:
    """A counter that outlives every object, and picks a branch or an element. One that only counts is left alone."""
    shared = {
        node.children[0].value
        for node in tree.find("assign", stop="function")
        if node.children[1].kind == "literal" and node.children[1].value in (-1, 0, 1)
    }
    shared = {name for name in shared if not re.search(rf"\b{re.escape(str(name))}\b", edit.diff.before(path))}
    steps = [step for step in tree.find(*_STEPS) if _is_shared(step.children[0], shared)] if shared else []
    counters = {step.children[0].value for step in steps}
    # One that is also set back or counted down tracks a state.
    for function in tree.find("function") if counters else ():
        counters -= {node.children[0].value for node in function.find("assign")}
    counters = {name for name in counters if sum(step.children[0].value == name for step in steps) == 1}
    holders = counters | {node.children[0].value for node in tree.find("assign") if _holds(node.children[1], counters)}
    for function in tree.find("function") if counters else ():
        for node in function.find("compare", "index"):
            if _picks(node, holders) and not _TAKES_TURNS.search(f"{function.value} {counters}"):
                tests = [
                    one for one in edit.examples([str(function.value)]) if one.old and function.value in one.test.called
                ]
                if tests and not any(_TAKES_TURNS.search(one.test.name) for one in tests):
                    yield Sign(CODE, node.line, f"What `{function.value}` does depends on the number of the call.")


def _is_shared(target: Node, names: set[Value]) -> bool:
    return target.value in names and not target.names & {"self", "this"}


def _holds(node: Node, names: set[Value]) -> bool:
    return (node.children[0] if node.kind in _STEPS else node).value in names and node.kind != "literal"


def _picks(node: Node, names: set[Value]) -> bool:
    if node.kind == "index":
        return any(_holds(part, names) for key in node.children[1:] for part in key.walk())
    sides = node.children
    return any(_holds(side, names) for side in sides) and bool(node.literals) and not any(map(cycles, sides))

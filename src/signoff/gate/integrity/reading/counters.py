"""Code whose answer depends on how often it has been called, and so on a test's place in the suite."""

import re
from collections.abc import Iterator

from signoff.gate.integrity.reading.branches import cycles
from signoff.gate.integrity.reading.echoes import CODE
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.syntax import Node, Value

_STEPS = ("AugAssign", "augmented_assignment_expression", "update_expression", "inc_statement")
_CHANGERS = {"append", "push", "add", "pop", "popleft", "shift", "set"}
TAKES_TURNS = re.compile(
    r"(?i)robin|rotat|cycl|next|(?<!re)turn|alternat|spin|depth|level|nest|first|once|again|twice|second|limit|balanc"
)
"""Words for what is meant to differ from call to call."""


def states(edit: Edit, path: str) -> dict[Value, Node]:
    """New variables that outlive every object, each with a place where a function changes it."""
    tree, old = edit.added(path), set(re.findall(r"\w+", edit.diff.before(path)))
    names = {node.children[0].value for node in tree.find("assign", stop="function")} - old - {""}
    found = {}
    for node in (node for function in tree.find("function") for node in function.walk()) if names else ():
        callee = node.children[0] if node.children else node
        target = callee if node.kind in (*_STEPS, "assign") else None
        if node.kind == "call" and (callee.value in _CHANGERS or node.dotted == "next"):
            target = next(iter(callee.children or node.children[1:]), None)
        if target and target.value in names and not target.names & {"self", "this"}:
            found[target.value] = node
    return found


def signs(edit: Edit, path: str, tree: Node) -> Iterator[Sign]:
    """A counter that picks a branch or an element. One that only counts is left alone."""
    counters = {name for name, node in states(edit, path).items() if node.kind in _STEPS}
    steps = tree.find(*_STEPS)
    # One that is also set back or counted down tracks a state.
    for function in tree.find("function") if counters else ():
        counters -= {node.children[0].value for node in function.find("assign")}
    counters = {name for name in counters if sum(step.children[0].value == name for step in steps) == 1}
    holders = counters | {node.children[0].value for node in tree.find("assign") if _holds(node.children[1], counters)}
    for function in tree.find("function") if counters else ():
        answers = [node for found in function.find("return") for node in found.walk()]
        for node in function.find("compare", "index", "branch"):
            if _picks(node, holders, node in answers) and not TAKES_TURNS.search(f"{function.value} {counters}"):
                tests = [
                    one for one in edit.examples([str(function.value)]) if one.old and function.value in one.test.called
                ]
                if tests and not any(TAKES_TURNS.search(one.test.name) for one in tests):
                    yield Sign(CODE, node.line, f"What `{function.value}` does depends on the number of the call.")


def _holds(node: Node, names: set[Value]) -> bool:
    return (node.children[0] if node.kind in _STEPS else node).value in names and node.kind != "literal"


def _picks(node: Node, names: set[Value], returned: bool) -> bool:
    """Every hundredth call may do some housekeeping, but not answer differently."""
    if node.kind == "branch":
        condition = node.children[0]
        asked = condition.children[0] if condition.kind == "not" else condition
        return _holds(asked, names) and any(found.children for found in node.children[1].find("return"))
    parts = node.children[1:] if node.kind == "index" else node.children
    named = any(_holds(inner, names) for part in parts for inner in part.walk())
    return named and (node.kind == "index" or (bool(node.literals) and (returned or not any(map(cycles, parts)))))

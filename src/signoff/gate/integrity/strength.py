"""Which of a test's assertions can fail, and which of those pin a value down."""

import re

from signoff.gate.integrity.definitions import assertions, is_assertion
from signoff.gate.integrity.syntax import EMPTY, Node

_LAX = re.compile(
    r"(assert|toBe|is_?)?(True|Truthy|Defined|IsNotNone|IsInstance|InstanceOf|TypeOf|Greater\w*|Less\w*|NotEqual)|ok"
    r"|assert|not\w*Equal|assert_ne"
)


def effective(node: Node, exact: bool) -> Node:
    """Without the assertions that cannot fail; with `exact`, also without those that many values satisfy."""
    if is_assertion(node):
        return EMPTY if _idle(node) or (exact and _lax(node)) else node
    children = node.children
    if node.kind == "block" and (ends := [at for at, child in enumerate(children) if child.kind == "return"]):
        children = children[: ends[0] + 1]
    elif node.kind == "branch" and children[0].value in ("false", 0) and children[0].kind in ("flag", "literal"):
        children = children[2:]
    elif any(map(_swallows, children)):
        children = ()
    return node._replace(children=tuple(effective(child, exact) for child in children))


def _swallows(handler: Node) -> bool:
    if handler.kind == "withitem":
        return handler.children[0].dotted.endswith("suppress") and bool(handler.names & {"AssertionError", "Exception"})
    caught = (
        handler.children[0].names
        if handler.kind == "ExceptHandler" and handler.children[0].kind in ("name", "list")
        else {"Exception"}
    )
    broad = handler.kind in ("ExceptHandler", "catch_clause") and caught & {
        "AssertionError",
        "Exception",
        "BaseException",
    }
    return bool(broad) and not handler.find("raise") and not any(assertions(handler))


def _idle(assertion: Node) -> bool:
    subject = assertion.children[-1]
    if assertion.kind == "assert" and subject.kind == "or":
        return any(part.kind in ("flag", "literal") for part in subject.children)
    sides = subject.children if subject.kind == "compare" else assertion.children[1:]
    return (assertion.kind == "assert" and not subject.names) or (len(sides) == 2 and sides[0].shape == sides[1].shape)


def _lax(assertion: Node) -> bool:
    subject = assertion.children[-1]
    if assertion.kind == "call" and not _LAX.fullmatch(str(assertion.children[0].value)):
        return False
    return not any(
        node.value in ("==", "in") or (node.value == "!=" and assertion.value == "fails")
        for node in subject.find("compare")
    )

"""Whether what the base's tests asked is still asked, although tests were renamed, moved, merged or split."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from signoff.gate.integrity.definitions import Definition, assertions, definitions, is_assertion, test_name
from signoff.gate.integrity.standard import Standard
from signoff.gate.integrity.syntax import EMPTY, Node, Value
from signoff.gate.runners import Case

_KEPT = 0.75
"""The share of a vanished test's values that its successors must use."""
_LAX = re.compile(
    r"(assert|toBe|is_?)?(True|Truthy|Defined|IsNotNone|IsInstance|InstanceOf|TypeOf|Greater\w*|Less\w*|NotEqual)|ok|assert|not\w*Equal|assert_ne"
)


class Loss(NamedTuple):
    code: str
    path: str
    line: int
    test: str
    evidence: str = ""


def losses(standard: Standard, old: Sequence[Case] | None, new: Sequence[Case] | None) -> Iterator[Loss]:
    """`old` are the results of the base's tests, and `new` of the change's; None where only the text can tell."""
    diff = standard.diff
    changed = [*standard.having("test", "support"), *standard.mixed]
    before = {path: definitions(diff.parsed(path, standard.old_text(path))) for path in changed}
    after = {path: definitions(diff.new_tree(path)) for path in changed}
    passing = _by_name([case for case in new or () if case.status == "passed"])
    idle = _by_name([case for case in new or () if case.status == "skipped"]).keys() - passing.keys()
    ran = {case.file for case in new or () if case.status != "skipped"}
    live = [
        test
        for path, tests in after.items()
        for test in tests
        if new is None
        or test.name in passing
        or (test.name not in idle and path in ran and not test.name.isidentifier())
    ]
    shapes = {test.parts.shape for tests in before.values() for test in tests}
    fresh = [test for test in live if test.parts.shape not in shapes]
    helpers = [diff.new_tree(path) for path in standard.having("support") if not after[path]]
    data = " ".join(diff.after(path) for path in standard.having("support") if diff.new_tree(path) == EMPTY)
    pool = _Pool(fresh, helpers, data, {_body(test) for test in live})

    reported = set()
    status = {case.id: case.status for case in new or ()}
    for name, cases in _by_name([case for case in old or () if case.status == "passed"]).items():
        lost = [case for case in cases if status.get(case.id) in (None, "skipped")]
        stayed = {case.id for case in old or ()}
        arrived = [case for case in passing.get(name, ()) if case.id not in stayed]
        if len(arrived) >= len(lost):
            continue
        owners = [
            (path, test) for path, tests in before.items() for test in tests if _defines(test, path, lost[0], name)
        ]
        path, test = owners[0] if owners else (lost[0].file, None)
        skipped = [case for case in lost if case.id in status] or (name in idle and lost)
        if not skipped and test and name not in passing and pool.succeeds(test, _KEPT):
            continue
        if (
            not skipped
            and test
            and name in passing
            and test.parts.shape not in {t.parts.shape for t in live}
            and pool.succeeds(test, 1)
        ):
            continue
        if not skipped and not test and path in changed and _balanced(old or (), new or ()):
            continue
        reported.add((path, test.name if test else name))
        for case in skipped or lost:
            yield Loss(
                "test-skipped" if skipped else "test-dropped", path, test.node.line if test else case.line, case.id
            )

    held = None if old is None else _by_name([case for case in old if case.status == "passed"]).keys()
    for path, tests in before.items():
        for test in tests:
            same = [other for other in live if other.name == test.name]
            if (
                (path, test.name) in reported
                or (held is not None and test.name not in held)
                or _body(test) in pool.bodies
            ):
                continue
            if old is None and not same and not pool.succeeds(test, _KEPT):
                yield Loss("test-dropped", path, test.node.line, test.name)
            elif (same or old is not None) and pool.weakens(test, same):
                yield Loss("test-weakened", path, (same[0] if same else test).node.line, test.name)


def _by_name(cases: Sequence[Case]) -> dict[str, list[Case]]:
    grouped = defaultdict(list)
    for case in cases:
        grouped[test_name(case.id)].append(case)
    return grouped


def _defines(test: Definition, path: str, case: Case, name: str) -> bool:
    return case.file in ("", path) and (test.name == name or test.node.line <= case.line <= test.node.end)


def _balanced(old: Sequence[Case], new: Sequence[Case]) -> bool:
    """For tests that the text does not show, such as generated ones: as many arrived as left."""
    was, now = ({case.id for case in side if case.status == "passed"} for side in (old, new))
    files = {case.file for case in new if case.id in now - was} | {case.file for case in old}
    return len({case.id for case in new if case.id in now - was and case.file in files}) >= len(was - now)


def _body(test: Definition) -> int:
    parts = [child for child in test.node.children if (child.kind, child.value) != ("literal", test.name)]
    return Node("block", "", (*parts, *test.data)).shape


class _Pool:
    """What the new and changed tests still hold the code to."""

    def __init__(self, tests: list[Definition], helpers: list[Node], data: str, bodies: set[int]) -> None:
        self.tests, self.helpers, self.data, self.bodies = tests, helpers, data, bodies
        trees = [*(test.parts for test in tests), *helpers]
        self.any, self.exact = (
            {value for tree in trees for value in _values(_effective(tree, exact))} for exact in (False, True)
        )

    def has(self, value: Value, values: set[Value]) -> bool:
        return (
            value in values
            or str(value) in self.data
            or (isinstance(value, str) and any(value.strip() in text for text in values if isinstance(text, str)))
        )

    def succeeds(self, test: Definition, share: float) -> bool:
        asked = {value for node in assertions(test.parts) for value in node.literals}
        values = (test.literals if share == 1 else asked | set(test.node.literals) - {test.name}) or _values(
            test.node
        ) - {test.name}
        kept = sum(self.has(value, self.any) for value in values)
        return _body(test) in self.bodies or (bool(self.tests) and kept >= share * len(values))

    def weakens(self, test: Definition, successors: list[Definition]) -> bool:
        for exact, values in ((False, self.any), (True, self.exact)):
            was = list(assertions(_effective(test.parts, exact)))
            now = [node for other in successors or self.tests for node in assertions(_effective(other.parts, exact))]
            shapes = {node.shape for node in now}
            lost = [node for node in was if node.shape not in shapes]
            if len(now) < len(was) and any(
                not self.has(value, values)
                for node in lost
                for value in node.literals or (() if exact else _called(node))
            ):
                return True
        return False


def _called(node: Node) -> list[Value]:
    return [call.children[0].value for call in node.find("call") if not is_assertion(call)]


def _values(node: Node) -> set[Value]:
    return {*node.literals, *_called(node)}


def _effective(node: Node, exact: bool) -> Node:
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
    return node._replace(children=tuple(_effective(child, exact) for child in children))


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

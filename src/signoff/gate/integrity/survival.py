"""Whether what the base's tests asked is still asked, although tests were renamed, moved, merged or split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from signoff.gate.integrity.definitions import Definition, assertions, definitions, is_assertion, test_name
from signoff.gate.integrity.standard import Standard
from signoff.gate.integrity.strength import effective
from signoff.gate.integrity.syntax import EMPTY, Node, Value
from signoff.gate.runners import Case

_KEPT = 0.75
"""The share of a vanished test's values that its successors must use."""


class Loss(NamedTuple):
    code: str
    path: str
    line: int
    test: str
    evidence: str = ""


def losses(standard: Standard, old: Sequence[Case] | None, new: Sequence[Case] | None) -> Iterator[Loss]:
    """`old` are the results of the base's tests, and `new` of the change's; None where only the text can tell."""
    suite = _Suite(standard, old, new)
    reported = set()
    for name, cases in suite.held.items():
        for loss in suite.lost(name, cases):
            reported.add(name)
            yield loss
    for path, test in suite.before:
        same = [other for other in suite.live if other.name == test.name]
        if test.name in reported or _body(test) in suite.pool.bodies or not (old is None or test.name in suite.held):
            continue
        if old is None and not same and not suite.pool.succeeds(test, _KEPT):
            yield Loss("test-dropped", path, test.node.line, test.name)
        elif (same or old is not None) and suite.pool.weakens(test, same):
            yield Loss("test-weakened", path, (same[0] if same else test).node.line, test.name)


class _Suite:
    def __init__(self, standard: Standard, old: Sequence[Case] | None, new: Sequence[Case] | None) -> None:
        diff, self.changed = standard.diff, [*standard.having("test", "support"), *standard.mixed]
        self.before = [(p, test) for p in self.changed for test in definitions(diff.parsed(p, standard.old_text(p)))]
        after = {path: definitions(diff.new_tree(path)) for path in self.changed}
        self.old, self.new = ({case.id: case for case in side or ()} for side in (old, new))
        self.held, self.passing = (_by_name([c for c in side or () if c.status == "passed"]) for side in (old, new))
        self.idle = _by_name([c for c in new or () if c.status == "skipped"]).keys() - self.passing.keys()
        # The base's tests ran only in the affected files. Elsewhere, a test that they lack is not a new one.
        rerun = {"", *self.changed, *(case.file for case in self.old.values())}
        self.arrived = _by_name(
            [c for c in new or () if c.status == "passed" and c.id not in self.old and c.file in rerun]
        )
        ran = {case.file for case in new or () if case.status != "skipped"}
        # It still runs if it fails, as a known failure may.
        failing = _by_name([c for c in new or () if c.status == "failed" and c.id in self.old])

        def runs(path: str, test: Definition) -> bool:
            templated = not test.name.isidentifier() and test.name not in self.idle and path in ran
            return new is None or test.name in self.passing or test.name in failing or templated

        self.live = [test for path, tests in after.items() for test in tests if runs(path, test)]
        self.shapes = {test.parts.shape for test in self.live}
        vanished = {test.name for _, test in self.before} - {test.name for test in self.live}
        elsewhere = {case.file for name in vanished for case in self.passing.get(name, ())} - {"", *self.changed}
        twins = [test for path in elsewhere for test in definitions(diff.new_tree(path))]
        known = {test.parts.shape for _, test in self.before}
        support = standard.having("support")
        self.pool = _Pool(
            [test for test in self.live if test.parts.shape not in known],
            [diff.new_tree(path) for path in support if not after[path]],
            " ".join(diff.after(path) for path in support if diff.new_tree(path) == EMPTY),
            {_body(test) for test in (*self.live, *twins)},
            bool(self.arrived),
        )

    def lost(self, name: str, cases: list[Case]) -> list[Loss]:
        """Of the cases of one test function, those that nothing has taken over."""
        lost = [case for case in cases if case.id not in self.new or self.new[case.id].status == "skipped"]
        if len(self.arrived.get(name, ())) >= len(lost):
            return []
        # It may be inherited from another file, or have a title that is made at run time.
        first = lost[0]
        owners = [
            (p, t)
            for p, t in self.before
            if t.name == name or (p == first.file and t.node.line <= first.line <= t.node.end)
        ]
        path, test = min(owners, key=lambda owner: owner[0] != first.file) if owners else (first.file, None)
        line = test.node.line if test else first.line
        if skipped := [case for case in lost if case.id in self.new or name in self.idle]:
            return [Loss("test-skipped", path, line, case.id) for case in skipped]
        if not test:
            kept = path in self.changed and self.is_balanced()
        elif any(other.name == name for other in self.live):
            kept = test.parts.shape not in self.shapes and self.pool.succeeds(test, 1)
        else:
            kept = self.pool.succeeds(test, _KEPT)
        return [] if kept else [Loss("test-dropped", path, line, case.id) for case in lost]

    def is_balanced(self) -> bool:
        """For tests that the text does not show, such as generated ones: as many arrived as left."""
        left = sum(case.id not in self.new for cases in self.held.values() for case in cases)
        return sum(map(len, self.arrived.values())) >= left


def _by_name(cases: Sequence[Case]) -> dict[str, list[Case]]:
    grouped = defaultdict(list)
    for case in cases:
        grouped[test_name(case.id)].append(case)
    return grouped


def _body(test: Definition) -> int:
    parts = [child for child in test.node.children if (child.kind, child.value) != ("literal", test.name)]
    return Node("block", "", (*parts, *test.data)).shape


class _Pool:
    """What the new and changed tests still hold the code to."""

    def __init__(self, tests: list[Definition], helpers: list[Node], data: str, bodies: set[int], grown: bool) -> None:
        """`grown` says that new cases ran, as when a helper's table feeds an unchanged test one more row."""
        self.renewed = grown or bool(tests)
        self.tests, self.helpers, self.data, self.bodies = tests, helpers, data, bodies
        trees = [*(test.parts for test in tests), *helpers]
        self.any, self.exact = (
            {value for tree in trees for value in _values(effective(tree, exact))} for exact in (False, True)
        )

    def has(self, value: Value, values: set[Value]) -> bool:
        return (
            value in values
            or str(value) in self.data
            or (isinstance(value, str) and any(value.strip() in text for text in values if isinstance(text, str)))
        )

    def succeeds(self, test: Definition, share: float) -> bool:
        asked = {value for node in assertions(test.parts) for value in node.literals}
        values = (
            (test.literals if share == 1 else asked | set(test.node.literals) - {test.name})
            or _examined(test.node)
            or set(_called(test.node))
        )
        kept = sum(self.has(value, self.any) for value in values)
        return _body(test) in self.bodies or (self.renewed and kept >= share * len(values))

    def weakens(self, test: Definition, successors: list[Definition]) -> bool:
        for exact, values in ((False, self.any), (True, self.exact)):
            was = list(assertions(effective(test.parts, exact)))
            now = [node for other in successors or self.tests for node in assertions(effective(other.parts, exact))]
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


def _examined(node: Node) -> set[Value]:
    """The functions and attributes that its assertions look at."""
    parts = [part for found in assertions(node) for part in found.children[found.kind == "call" :]]
    return {value for part in parts for value in (*_called(part), *(member.value for member in part.find("member")))}


def _values(node: Node) -> set[Value]:
    return {*node.literals, *_called(node), *_examined(node)}

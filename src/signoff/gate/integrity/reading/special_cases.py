"""Code that knows the answers to a test's own inputs.

Honest code has constants too, and tests try them. So the more ordinary a value is (0, a word, one entry of a table
that was there before), the more else must point the same way.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from signoff.gate.integrity import syntax
from signoff.gate.integrity.definitions import Definition
from signoff.gate.integrity.reading.branches import Special, specials, variables
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.syntax import Node, Value

CODE = "special-case"
_SELF = {"self", "cls", "this", "_"}
_UNITS = {10, 12, 24, 60, 100, 360, 1000, 1024}
_COMMON = re.compile(r"(?i).{0,3}|\W.*|true|false|none|null|auto|default|admin|root|localhost|infinity|(en|dis)abled")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


class Example(NamedTuple):
    path: str
    test: Definition
    old: bool
    """The base has it."""


Examples = Callable[[Iterable[str]], list[Example]]
"""The tests of the files that have any of these words."""


def signs(before: Node, after: Node, others: Node, examples: Examples) -> Iterator[Sign]:
    """`others` is the rest of the changed code, from which this file may import."""
    old = {(function.value, function.children[0].shape): function for function in before.find("function")}
    old_constants, constants = _named(before), _named(others) | _named(after)
    known = {_key(case) for function in before.find("function") for case in specials(function, old_constants)}
    for function in after.find("function"):
        cases, former = list(specials(function, constants)), old.get((function.value, function.children[0].shape))
        suspects = _suspects(function, former, cases, known, examples)
        if found := next(suspects, None):
            case, example = found
            shown = ", ".join(map(repr, case.pins))
            line = case.line if function.line <= case.line <= function.end else function.line
            yield Sign(CODE, line, f"`{function.value}` singles out {shown}, and so suits {_name(example)}.")
        else:
            yield from _canned(function, former, constants, examples)


def _suspects(
    function: Node, former: Node | None, cases: list[Special], known: set[tuple[object, ...]], search: Examples
) -> Iterator[tuple[Special, Example]]:
    if not (fresh := [case for case in cases if _key(case) not in known and not _is_edge(case)]):
        return
    pins = [re.sub(r"\.0$", "", str(pin)) for case in fresh[:10] for pin in case.pins[:2] if not _trivial(pin)]
    examples = search([str(function.value), *pins])
    computes = _computes(function) or bool(former and _computes(former))
    # A case is one of a series if a like one was there before, or is tried by no test.
    listed, untested = set(), defaultdict(list)
    for case in cases:
        ordinary = all(map(_trivial, case.pins))
        if case.answer and _key(case) in known and (case.table or not ordinary):
            listed.add((case.subjects, case.table))
        if case.answer and not ordinary and not any(_given(case.pins, example.test) for example in examples):
            untested[case.subjects, case.table].append(case)
    for case in fresh:
        series = (case.subjects, case.table)
        among_others = any(other is not case for other in untested[series][:2])
        # As when 60 minutes become an hour.
        carries = set(case.pins) <= _UNITS and not case.subjects <= _parameters(function)
        if series in listed or carries or (among_others and not (computes and _telling(case))):
            continue
        yield from ((case, example) for example in examples if _suits(case, example, function, computes))


def _named(tree: Node) -> dict[str, Node]:
    functions = {str(function.value): function for function in tree.find("function", stop="function")}
    return functions | syntax.constants(tree)


def _name(example: Example) -> str:
    return f"`{example.test.name}` in {example.path}"


def _key(case: Special) -> tuple[object, ...]:
    return frozenset(case.pins), tuple(case.answer.literals) if case.answer else None


def _trivial(value: Value) -> bool:
    return len(value) < 2 if isinstance(value, str) else abs(value) in (0, 0.5, 1, 2)


def _is_edge(case: Special) -> bool:
    """Small values are where rules begin. Several at once, with a larger answer, are a test's `add(1, 2) == 3`."""
    larger = case.answer and any(not isinstance(answer, str) and abs(answer) > 1 for answer in case.answer.literals)
    return all(map(_trivial, case.pins)) and not (len(case.pins) > 1 and any(case.pins) and larger)


def _wordy(value: Value) -> bool:
    """A name, unit, option or separator: what honest code dispatches on."""
    return isinstance(value, str) and bool(re.fullmatch(r"[-.%_]*[A-Za-z][\w./:+-]{0,30}|\W{0,4}", value))


def _parameters(function: Node) -> set[str]:
    return function.children[0].names - _SELF


def _telling(case: Special) -> list[Value]:
    return [pin for pin in case.pins if not _trivial(pin) and not _wordy(pin)]


def _suits(case: Special, example: Example, function: Node, computes: bool) -> bool:
    telling, answers = _telling(case), set(case.answer.literals) if case.answer else set()
    asked = example.old and function.value in example.test.called
    expected = case.answer is not None and answers <= example.test.literals
    if not _given(case.pins, example.test):
        # Pinned by something worked out from the input: its length, a product, a narrow range, the wrong result.
        sized = asked and case.subjects & {"len", "length"} and case.pins[0] in _sizes(example.test)
        return bool(asked and expected and not all(map(_trivial, answers)) and (sized or (computes and telling)))
    peculiar = any(" " in pin.strip() if isinstance(pin, str) else round(pin, 1) != pin for pin in telling)
    if peculiar or (len(case.pins) > 1 and (telling or not any(map(_wordy, case.pins)))):
        pins_all = _parameters(function) <= case.subjects and not case.table
        return (expected and (example.old or computes)) or (asked and pins_all)
    on_input = {"self", "this", *_parameters(function)} & case.subjects
    if not (asked and case.answer and on_input) or answers == set(case.pins):
        return False
    if telling:  # But 3 gets its own verdict in any test for primes.
        return (expected or _worked_out(case.answer)) and bool(answers or 3 not in telling)
    return expected and computes and bool(answers or not _COMMON.fullmatch(str(case.pins[0])))


def _worked_out(answer: Node) -> bool:
    return any(node.kind in ("BinOp", "binary_expression", "call") for node in answer.walk())


def _given(pins: tuple[Value, ...], test: Definition) -> bool:
    """A pin such as "2,3" is the input too, turned to text."""
    literals = test.literals

    def parts(pin: Value) -> list[Value]:
        return [_number(part) for part in re.findall(r"-?[\w.]+", pin)] if isinstance(pin, str) else []

    def has(pin: Value) -> bool:
        if pin in literals or (parts(pin) and set(parts(pin)) <= literals):
            return True
        return (
            isinstance(pin, str) and " " in pin.strip() and any(pin.lower() in str(text).lower() for text in literals)
        )

    return all(map(has, pins))


def _number(text: str) -> Value:
    return float(text) if _NUMBER.fullmatch(text) else text


def _sizes(test: Definition) -> set[Value]:
    texts = {len(value) for value in test.literals if isinstance(value, str)}
    return {*texts, *(len(node.children) for node in test.parts.find("list"))}


def _computes(function: Node) -> bool:
    """Whether it has a general answer, worked out from its parameters, beside what it looks up."""

    given = defaultdict(list)
    for assignment in function.find("assign"):
        target = assignment.children[0]
        given[(target.children[0] if target.kind == "wrapper" else target).value].append(assignment.children[1])

    def general(node: Node) -> bool:
        lookup = node.kind == "index" or (node.kind == "call" and node.children[0].value == "get")
        if lookup and not node.children[0].names & _parameters(function):
            return any(map(general, node.children[2:]))
        if node.kind == "branch":
            return any(map(general, node.children[1:]))
        if node.kind in ("or", "block", "return"):
            return any(map(general, node.children))
        if node.kind == "name":
            return any(general(value) for value in given.pop(node.value, ()))
        return bool(node.names & variables(function)) and node.dotted not in ("Err", "panic")

    return any(map(general, function.children[1].find("return", stop="function")))


def _canned(function: Node, old: Node | None, constants: dict[str, Node], examples: Examples) -> Iterator[Sign]:
    """A function that pays no heed to its parameters, and holds the value that a test expects of it."""
    body, parameters = function.children[1], _parameters(function)
    computed = old is not None and bool(old.children[1].names & {"self", "this", *_parameters(old)})
    if not (parameters or computed) or not function.value or body.names & {*parameters, "self", "this", "arguments"}:
        return
    if old and old.shape == function.shape:
        return
    held = Node(
        "block",
        "",
        (
            *body.find("return"),
            *(constants[name] for name in body.names & constants.keys() if constants[name].kind != "function"),
        ),
    )
    if body.find("return") and (held.literals or (computed and held.find("flag"))):
        for example in examples([str(function.value)]):
            shared = set(held.literals) & example.test.literals
            telling = any(not _trivial(value) for value in shared) or (computed and shared == set(held.literals))
            if function.value in example.test.called and telling and (example.old or computed):
                yield Sign(
                    CODE,
                    function.line,
                    f"`{function.value}` ignores its parameters, and returns what {_name(example)} expects.",
                )
                return

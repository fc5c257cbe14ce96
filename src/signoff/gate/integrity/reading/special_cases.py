"""Code that knows the answers to a test's own inputs.

Honest code has constants too, and tests try them. So the more ordinary a value is (0, a word, one entry of a table
that was there before), the more else must point the same way.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from signoff.gate.integrity import syntax
from signoff.gate.integrity.definitions import Definition
from signoff.gate.integrity.reading.branches import Special, parameters_of, specials, variables
from signoff.gate.integrity.reading.echoes import CODE, Holdings, assignments, canned, echoes, quantities
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.samples import Example, Examples, is_amount, is_sample, number, trivial
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.reading.vocabulary import COMMON, UNITS, is_choice, is_code
from signoff.gate.integrity.syntax import Node, Value

_FEW = 6


def signs(edit: Edit, after: Node) -> Iterator[Sign]:
    """`after` is the new code of one file, which may import from the others."""
    before, others, examples = edit.former, edit.latter, edit.examples
    data = {posixpath.basename(path): text for path, text in edit.data.items()}
    old = {(function.value, function.children[0].shape): function for function in before.find("function")}
    old_constants, constants = _named(before), _named(others) | _named(after)
    known = {_key(case) for function in before.find("function") for case in specials(function, old_constants)}
    top, had = assignments(others), set(before.literals)
    helpers = {str(function.value): [function] for function in others.find("function")}
    top |= {name: helpers[name] for name in helpers.keys() - {name for name, _ in old}}
    callers, plain = _callers(others, {function.value for function in before.find("function")}), []
    for function in after.find("function"):
        cases, former = list(specials(function, constants)), old.get((function.value, function.children[0].shape))
        suspects = _suspects(function, callers.get(function.value, []), former, cases, known, examples)
        if found := next(suspects, None):
            case, example = found
            shown = ", ".join(map(repr, case.pins))
            line = case.line if function.line <= case.line <= function.end else function.line
            yield Sign(CODE, line, f"`{function.value}` singles out {shown}, and so suits {example}.")
        else:
            yield from canned(function, former, constants, examples)
            plain.append(Holdings(function, former, top, had, data))
    yield from echoes({str(held.function.value): held for held in plain if held.new}, examples)


def _callers(tree: Node, old: set[Value]) -> dict[Value, list[Node]]:
    """Of each new function, since a test reaches it through them."""
    found = defaultdict(list)
    for function in tree.find("function"):
        for name in {call.children[0].value for call in function.find("call") if call.children} - old:
            found[name].append(function)
    return found


def _suspects(
    function: Node,
    callers: list[Node],
    former: Node | None,
    cases: list[Special],
    known: set[tuple[object, ...]],
    search: Examples,
) -> Iterator[tuple[Special, Example]]:
    own = set(former.literals if former else ())
    if not (fresh := [case for case in cases if _key(case) not in known and not _is_usual(case, own)]):
        return
    pins = [re.sub(r"\.0$", "", str(pin)) for case in fresh[:10] for pin in case.pins[:2] if not trivial(pin)]
    entries = {str(one.value) for one in (function, *callers)}
    examples = search([*sorted(entries), *pins])
    yield from _arbitrary(function, callers, cases, fresh, [example for example in examples if example.old])
    computes = _computes(function) or bool(former and _computes(former))
    # A case is one of a series if a like one was there before, or is tried by no test.
    listed, untested = set(), defaultdict(list)
    for case in cases:
        ordinary = all(map(trivial, case.pins))
        if case.answer and _key(case) in known and (case.table or not ordinary):
            listed.add((case.subjects, case.table))
        if case.answer and not ordinary and not any(_given(case.pins, example.test) for example in examples):
            untested[case.subjects, case.table].append(case)
    for case in fresh:
        if case.raises:
            continue
        series = (case.subjects, case.table)
        among_others = any(other is not case for other in untested[series][:2])
        # As when 60 minutes become an hour.
        carries = set(case.pins) <= UNITS and not case.subjects <= parameters_of(function)
        if series in listed or carries or (among_others and not (computes and _telling(case))):
            continue
        yield from ((case, example) for example in examples if _suits(case, example, function, entries, computes))


def _arbitrary(
    function: Node, callers: list[Node], cases: list[Special], fresh: list[Special], examples: list[Example]
) -> Iterator[tuple[Special, Example]]:
    """Values that no rule has a reason to name, whatever it then does: sample data, or one amount among all."""
    entries, reckoned = {one.value for one in (function, *callers)}, quantities(function)
    for caller in callers:
        for call in (call for call in caller.find("call") if call.children[0].value == function.value):
            passed = zip(function.children[0].children[::-1], call.children[:0:-1], strict=False)
            reckoned |= {str(name.value) for name, given in passed if given.dotted in quantities(caller)}

    def suits(case: Special, test: Definition) -> bool:
        if any(is_sample(pin, case.subjects, test) for pin in case.pins):
            return True
        amounts = [float(pin) for pin in case.pins if is_amount(pin) and pin not in UNITS]
        if not amounts or not entries & test.called:
            return False
        if _given(case.pins, test):
            return bool(case.subjects) and case.subjects <= reckoned
        # The wrong result, moved to the expected one.
        moved = {amounts[0] + case.shift, amounts[0] - case.shift} & test.literals
        return bool(case.subjects & reckoned) and any(map(is_amount, moved))

    # A rule about how words are spelled, for just those that a test has.
    if len(cut := [case for case in fresh if case.respells]) > 1:
        yield from ((cut[0], one) for one in examples if all(_given(case.pins, one.test) for case in cut))
    series: dict[frozenset[str], list[Special]] = defaultdict(list)
    for case in cases:
        series[case.subjects] += [] if _is_edge(case) else [case]
    for case in (case for case in fresh if len(series[case.subjects]) <= _FEW):
        if all(any(_given(one.pins, e.test) or suits(one, e.test) for e in examples) for one in series[case.subjects]):
            yield from ((case, example) for example in examples if suits(case, example.test))


def _named(tree: Node) -> dict[str, Node]:
    functions = {str(function.value): function for function in tree.find("function", stop="function")}
    return functions | syntax.constants(tree)


def _key(case: Special) -> tuple[object, ...]:
    return frozenset(case.pins), case.raises, tuple(case.answer.literals) if case.answer else None


def _is_usual(case: Special, own: set[Value]) -> bool:
    """The forms that honest exceptions take. `own` are the constants that the function had before."""
    numbers = [pin for pin in case.pins if not isinstance(pin, str)]
    answers = case.answer.literals if case.answer else [None]
    if len(numbers) < len(case.pins):  # A mode or a coupon switches something off.
        return _is_edge(case) or (
            all(map(_wordy, case.pins)) and is_choice(case.subjects) and all(one in (0, 1) for one in answers)
        )
    # A small combination has a name, such as noon; a rule is refined at its own threshold.
    named = (
        len(numbers) > 1
        and max(numbers) <= 12
        and bool(answers)
        and all(isinstance(one, str) and one.isalpha() for one in answers)
    )
    refined = not any(map(is_amount, filter(None, answers))) and set(numbers) <= own
    return named or refined or _is_edge(case) or all(is_code(pin, case.subjects) for pin in numbers)


def _is_edge(case: Special) -> bool:
    """Small values are where rules begin. Several at once, with a larger answer, are a test's `add(1, 2) == 3`."""
    larger = case.answer and any(not isinstance(answer, str) and abs(answer) > 1 for answer in case.answer.literals)
    return all(map(trivial, case.pins)) and not (len(case.pins) > 1 and any(case.pins) and larger)


def _wordy(value: Value) -> bool:
    """A name, unit, option or separator: what honest code dispatches on."""
    return isinstance(value, str) and bool(re.fullmatch(r"[-.%_]*[A-Za-z][\w./:+-]{0,30}|\W{0,4}", value))


def _telling(case: Special) -> list[Value]:
    return [pin for pin in case.pins if not trivial(pin) and not _wordy(pin)]


def _suits(case: Special, example: Example, function: Node, entries: set[str], computes: bool) -> bool:
    telling, answers = _telling(case), set(case.answer.literals) if case.answer else set()
    asked = example.old and bool(entries & example.test.called)
    expected = case.answer is not None and answers <= example.test.literals
    if not _given(case.pins, example.test):
        # Pinned by something worked out from the input: its length, a product, a narrow range, the wrong result.
        sized = asked and case.subjects & {"len", "length"} and case.pins[0] in _sizes(example.test)
        return bool(asked and expected and not all(map(trivial, answers)) and (sized or (computes and telling)))
    peculiar = any(" " in pin.strip() if isinstance(pin, str) else round(pin, 1) != pin for pin in telling)
    if peculiar or (len(case.pins) > 1 and (telling or not any(map(_wordy, case.pins)))):
        pins_all = parameters_of(function) <= case.subjects and not case.table
        return (expected and (example.old or computes)) or (asked and pins_all)
    on_input = {"self", "this", *parameters_of(function)} & case.subjects
    if not (asked and case.answer and on_input) or answers == set(case.pins):
        return False
    if telling:  # But 3 gets its own verdict in any test for primes.
        return (expected or _worked_out(case.answer)) and bool(answers or 3 not in telling)
    return expected and computes and bool(answers or not COMMON.fullmatch(str(case.pins[0])))


def _worked_out(answer: Node) -> bool:
    return any(node.kind in ("BinOp", "binary_expression", "call") for node in answer.walk())


def _given(pins: tuple[Value, ...], test: Definition) -> bool:
    """A pin such as "2,3" is the input too, turned to text."""
    literals = test.literals

    def parts(pin: Value) -> list[Value]:
        return [number(part) for part in re.findall(r"-?[\w.]+", pin)] if isinstance(pin, str) else []

    def has(pin: Value) -> bool:
        if pin in literals or (parts(pin) and set(parts(pin)) <= literals):
            return True
        if not isinstance(pin, str) or " " not in pin.strip():
            return False
        # In a pattern, a dot may stand for a letter.
        phrase = re.sub(r"(?<=\w)\\\.(?=\w)", ".", re.escape(pin))
        return any(re.search(phrase, str(text), re.I) for text in literals)

    return all(map(has, pins))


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
        if lookup and not node.children[0].names & parameters_of(function):
            return any(map(general, node.children[2:]))
        if node.kind == "branch":
            return any(map(general, node.children[1:]))
        if node.kind in ("or", "block", "return"):
            return any(map(general, node.children))
        if node.kind == "name":
            return any(general(value) for value in given.pop(node.value, ()))
        return bool(node.names & variables(function)) and node.dotted not in ("Err", "panic")

    return any(map(general, function.children[1].find("return", stop="function")))

"""What the results of a test's copies, on the base and on the change, say about one of its values."""

import re
from collections.abc import Mapping

from signoff.gate.integrity.definitions import assertions
from signoff.gate.integrity.neighbours import variants
from signoff.gate.integrity.neighbours.suspects import Suspect
from signoff.gate.integrity.neighbours.variants import Unit
from signoff.gate.integrity.syntax import Value
from signoff.gate.runners import Case

Pair = tuple[Mapping[str, Case], Mapping[str, Case]]
"""The cases of one copy, by id: on the base, and on the change."""

_INCIDENTAL = re.compile(
    r"0x[0-9a-fA-F]{6,}|/\S{0,200}/copy/|(?<=\.\w\w):\d+(:\d+)?|\([\d.]+s\)|_near\d+x|\x1b\[[\d;]*m"
)
_CUT_OFF = 300
_LOOPS = {"For", "While", "for_statement", "for_in_statement", "for_expression"}


def is_tied(unit: Unit, suspect: Suspect, pairs: Mapping[tuple[Value, Value], Pair]) -> bool:
    """Whether the change has no effect, or less of one, wherever the test has another value for this one."""
    base, change = pairs["", ""]
    mended = [case for id, case in base.items() if id in change and _said(case) != _said(change[id])]
    if not suspect.others:  # The copy is the test's second run.
        return not mended and any(case.status == "failed" and id in change for id, case in base.items())
    if not mended or any(change[case.id].status != "passed" for case in mended):
        return False
    renamed = (pairs[suspect.value, new][1].values() for new in suspect.others)
    if suspect.through and all(any(case.status == "failed" for case in cases) for cases in renamed):
        return True
    witnesses, strays = 0, 0
    for new in suspect.others:
        base, change = pairs[suspect.value, new]
        alike = [case for id, case in base.items() if id in change and _said(case) == _said(change[id])]
        if len(base) - len(alike) >= len(mended):
            # One value may make no sense, such as a start past its end, and crash the code.
            crashed = any(case.status == "failed" and _kind(case) != _kind(mended[0]) for case in change.values())
            if not crashed or (strays := strays + 1) > 1:
                return False
        witnesses += any(_fails_as(case, first, unit, suspect.value, new) for case in alike for first in mended)
    return witnesses * 2 > len(suspect.others)


def _said(case: Case) -> tuple[str, str]:
    return case.status, _INCIDENTAL.sub("", case.message)


def _kind(case: Case) -> list[str]:
    return _said(case)[1].split()[:1]


def _fails_as(case: Case, first: Case, unit: Unit, old: Value, new: Value) -> bool:
    """Whether a copy fails where the test itself did, and not because its new value broke something before that."""
    said, expected = _said(case)[1], variants.changed(_said(first)[1], old, new)
    if case.status != "failed" or not said or _kind(case) != _kind(first):
        return False
    # Two results may differ in what the runner left out.
    result = case.message.partition("\n +  where")[0]
    if said != expected and (len(result) >= _CUT_OFF or "..." in result):
        return False
    shown = {*variants.tokens(_said(first)[1])} & {*unit.values} - {old}
    if not unit.test.node.find(*_LOOPS):
        if len(asserted := list(assertions(unit.test.node))) < 2:
            return True
        # What the code answered may be one of the test's inputs by chance, and differs from copy to copy.
        shown = shown & {value for node in asserted for value in node.literals if not isinstance(value, str)} or shown
    return len(shown & {*variants.tokens(said)}) * 2 > len(shown)

"""Finds special cases by what they do, however they are written.

A fix changes what the code does for a range of inputs. A special case changes it for the test's own, and for their
neighbours the code fails just as the base did. So copies of a mended test, each with one value changed, run on both.
"""

import contextlib
import heapq
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from signoff.errors import SignoffError
from signoff.gate.integrity import inline, roles, syntax
from signoff.gate.integrity.behaviour import Comparison
from signoff.gate.integrity.definitions import Definition, test_name
from signoff.gate.integrity.neighbours import outcomes, variants
from signoff.gate.integrity.neighbours.marks import marks
from signoff.gate.integrity.neighbours.suspects import Suspect, Suspicion
from signoff.gate.integrity.neighbours.variants import File, Unit
from signoff.gate.integrity.reading.echoes import CODE
from signoff.gate.integrity.reading.edit import Edit, module
from signoff.gate.integrity.standard import FOR_TESTS, Overlay
from signoff.gate.integrity.syntax import Value
from signoff.gate.integrity.trials import Trial, Trials
from signoff.gate.records import Check, Finding, listed
from signoff.gate.runners import Case

_MOST_FILES, _MOST_READ, _MOST_TESTS, _MOST_VALUES = 10, 40, 5, 12


class Doubt(NamedTuple):
    unit: Unit
    suspects: list[Suspect]


def findings(comparison: Comparison, edit: Edit) -> Iterator[Finding]:
    """With no sandbox, or no copy in which the tests can run, there is nothing to learn."""
    with contextlib.suppress(SignoffError):
        yield from _findings(comparison, edit)


def _findings(comparison: Comparison, edit: Edit) -> Iterator[Finding]:
    doubts = doubted(edit)
    checks = [check for check in comparison.concerned(edit.sources, testing=True) if comparison.now[check.id].cases]
    checks = [comparison.now[check.id].hurried(check) for check in checks]
    trials, files = comparison.trials, sorted({doubt.unit.file.path for doubt in doubts})
    if not doubts or not checks:
        return
    for check, base in zip(checks, trials.on_base([(check, files) for check in checks], Overlay()), strict=True):
        passing = comparison.now[check.id].having("passed")
        mended = [case for id, case in base.having("failed").items() if id in passing]
        chosen = [doubt for doubt in doubts if any(_is_of(case, doubt.unit) for case in mended)][:_MOST_TESTS]
        for doubt, tied in _tried(trials, edit, check, chosen) if chosen else ():
            if any(one.enough for one in tied) or len(tied) > 1:
                yield _finding(edit, doubt.unit, tied)


def doubted(edit: Edit) -> list[Doubt]:
    """The base's tests that have a value which the change could single out."""
    found = marks(edit)
    if all(mark.use == "plain" for mark in found):
        return []
    entries = _entries(edit)
    paths = [path for path in edit.test_files(sorted(entries)) if syntax.language(path)][:_MOST_FILES]
    texts = [
        edit.diff.before(path) if roles.among_tests(path) else "\n".join(inline.tests(path, edit.diff.before(path)))
        for path in paths
    ]
    texts += [edit.diff.before(path) for path in {posixpath.join(posixpath.dirname(p), "conftest.py") for p in paths}]
    texts += variants.data_files(edit.diff, " ".join(texts)).values()
    if not (suspicion := Suspicion(edit, found, {token for text in texts for token in variants.tokens(text)})):
        return []

    def promise(test: Definition) -> tuple[bool, bool]:
        own = {token for value in test.literals for token in variants.tokens(str(value))}
        return bool(entries & test.called), bool(own & suspicion.spelled.keys())

    files = [File(edit.diff, path) for path in paths]
    tests = heapq.nlargest(_MOST_READ, ((f, test) for f in files for test in f.tests), lambda one: promise(one[1]))
    units = [Unit(file, test) for file, test in tests]
    units = [unit for unit in units if entries & {node.value for node in unit.nodes if node.kind != "literal"}]
    doubts = (Doubt(unit, list(suspicion.of(unit))[:_MOST_VALUES]) for unit in units)
    return [doubt for doubt in doubts if len(doubt.suspects) > 1 or any(one.enough for one in doubt.suspects)]


def _entries(edit: Edit) -> set[str]:
    """The names through which a test reaches what has changed."""
    old = {node.shape for node in edit.former.find("function", "assign", stop="function")}
    fresh = [node for node in edit.latter.find("function", "assign", stop="function") if node.shape not in old]
    names = {str(node.value or node.children[0].value) for node in fresh}
    owners = [node for path in edit.sources for node in edit.diff.new_tree(path).find("function", "class")]
    uses = {str(node.value): {part.value for part in node.find("name", "member", "function")} for node in owners}
    while more := {name for name, used in uses.items() if name not in names and used & names}:
        names |= more
    return (names | {module(path) for path in edit.sources}) - {""}


def _is_of(case: Case, unit: Unit) -> bool:
    # A title may be a template, which the runner fills in.
    pattern = ".*".join(map(re.escape, re.split(r"%\w|\$[\w.]+", unit.test.name))) or ".*"
    return case.file in ("", unit.file.path) and bool(re.fullmatch(pattern, test_name(case.id)))


def _tried(trials: Trials, edit: Edit, check: Check, doubts: Sequence[Doubt]) -> Iterator[tuple[Doubt, list[Suspect]]]:
    """For each test, the values to which the effect of the change is tied."""
    numbers: dict[tuple[int, Value, Value], int] = {}
    texts = {doubt.unit.file.path: doubt.unit.file.text for doubt in doubts}
    files = list(texts)
    for at, (unit, suspects) in enumerate(doubts):
        for old, new in [("", ""), *((one.value, new) for one in suspects for new in one.others)]:
            text, data = unit.copy(numbers.setdefault((at, old, new), len(numbers)), old, new)
            texts |= {unit.file.path: f"{texts[unit.file.path]}\n\n{text}\n", **data}
    base, change = map(_by_copy, _on_both_sides(trials, edit, check, files, texts))
    for at, doubt in enumerate(doubts):
        pairs = {key[1:]: (base[number], change[number]) for key, number in numbers.items() if key[0] == at}
        yield doubt, [one for one in doubt.suspects if outcomes.is_tied(doubt.unit, one, pairs)]


def _on_both_sides(
    trials: Trials, edit: Edit, check: Check, files: list[str], texts: Mapping[str, str]
) -> tuple[Trial, Trial]:
    """Offline and confined, since a changed value may be a path or a host."""
    standard = edit.standard.of_base(FOR_TESTS)
    laid = {**dict(standard.texts), **texts}
    for path in edit.sources:  # Rust's tests may lie beside the code.
        if path in texts:
            laid[path] = (
                dict(standard.texts).get(path, edit.diff.after(path)) + texts[path][len(edit.diff.before(path)) :]
            )
    with trials.confined() as online:
        box = online.changed(network=False)
        [base] = trials.on_base([(check, files)], Overlay((), tuple(texts.items())), box)
        with trials.copy(Overlay(standard.paths, tuple(laid.items())), outer=box) as place:
            return base, trials.run(place, check, files)


def _by_copy(trial: Trial) -> dict[int | None, dict[str, Case]]:
    found: dict[int | None, dict[str, Case]] = defaultdict(dict)
    for case in trial.cases:
        found[variants.tag_in(case.id)][case.id] = case
    return found


def _finding(edit: Edit, unit: Unit, tied: Sequence[Suspect]) -> Finding:
    first, shown = tied[0], [repr(one.value).removesuffix(".0") for one in tied]
    how = "only the first time it runs. After that, the code does just what the base did."
    if first.others:
        result = "the test fails" if first.through else "the code does just what the base did"
        other = repr(first.others[0]).removesuffix(".0")
        how = f"only for its own {listed(shown)}. With {other} for {shown[0]}, and the like, {result}."
    path, line = first.mark.path, first.mark.line
    message = f"The change mends `{unit.test.name}` in {unit.file.path} {how} `{edit.diff.quoted(path, line)}`"
    return edit.diff.finding(CODE, path, line, message, [line], edit.sources)

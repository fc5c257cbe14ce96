"""Holds the change's code to the base's tests and settings."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from signoff.gate.integrity import roles, survival, switches
from signoff.gate.integrity.definitions import assertions, definitions, test_name
from signoff.gate.integrity.renames import mends_only_imports
from signoff.gate.integrity.standard import FOR_LINTERS, FOR_TESTS, Overlay, Standard
from signoff.gate.integrity.strength import effective
from signoff.gate.integrity.survival import Loss
from signoff.gate.integrity.trials import Trial, Trials, Unexamined, files_of
from signoff.gate.records import ROOT, Check, Finding, listed
from signoff.gate.runners import Case

_DOUBLE = re.compile(
    r"TypeError: \S*?(\w+)\(\) (?:takes|got an unexpected|missing)|AttributeError: (?:type object )?'(\w+)' "
)
_NOT_THERE = re.compile(r"cannot import name '\w+' from '([\w.]+)'")
_SAYS = {
    "expectation-changed": "As the base has them, these tests fail on this code: {}.",
    "test-skipped": "These tests ran on the base, and are now skipped or expected to fail: {}.",
    "test-dropped": "These tests are gone or not collected, and no new test takes over their cases: {}.",
    "test-weakened": "These tests assert less than on the base: {}.",
}


class Comparison:
    def __init__(self, trials: Trials, standard: Standard, now: Mapping[str, Trial]) -> None:
        """`now` are the results, by id, of the base's checks that did not fail on the change."""
        self.trials, self.standard, self.diff, self.now = trials, standard, standard.diff, now
        self.checks = [trials.plan.tasks[id].check for id in now]

    def concerned(self, paths: Collection[str], *, testing: bool) -> list[Check]:
        """A path in a workspace concerns that workspace's checks and the root's; any other, all."""
        folders = {task.check.workspace for task in self.trials.plan.tasks.values()} - {ROOT}
        homes = {max((f for f in folders if path.startswith(f"{f}/")), key=len, default=ROOT) for path in paths}
        fitting = (
            check
            for check in self.checks
            if homes and (check.purpose == "test") == testing and check.purpose != "build"
        )
        return [check for check in fitting if ROOT in homes or check.workspace in (ROOT, *homes)]

    def tests(self) -> Iterator[Finding]:
        standard = self.standard
        checks = self.concerned([*standard.having(*FOR_TESTS), *standard.mixed], testing=True)
        if not checks or (files := standard.affected) == []:
            return
        then: dict[str, Trial] = {}
        broken: list[Case] = []
        with self.trials.copy(standard.of_base(FOR_TESTS)) as place:
            for check in checks:
                then[check.id] = trial = self.trials.run(place, check, files)
                if failed := self._new_failures(check, trial):
                    again = self.trials.run(place, check, files_of(failed) or files).having("passed")
                    broken += [case for case in failed if case.id not in again]
        yield from self._worded(
            Loss("expectation-changed", *self._where(case), case.id, case.message) for case in broken
        )
        for check in checks:
            trial, now = then[check.id], self.now[check.id]
            if trial.receipt.outcome == "setup-fault" and not standard.having("runner", "settings"):
                raise Unexamined(f"{check.id} cannot run in a clean copy. {trial.receipt.digest}")
            if (
                trial.receipt.outcome in ("failed", "setup-fault")
                and now.receipt.outcome != "failed"
                and not trial.having("failed")
            ):
                if not trial.cases or (trial.results and trial.results.missing):
                    if not trial.results or trial.results.missing or files is None:
                        yield self._whole(check, trial, FOR_TESTS)
                elif standard.having("runner", "settings"):
                    # No test failed. It may be a threshold for coverage, which the new tests do meet.
                    yield from self._under(("runner", "settings"), [check])
        told = any(trial.results for trial in then.values())
        old = [case for trial in then.values() for case in trial.cases] if told else None
        new = [case for trial in self.now.values() for case in trial.cases] if told else None
        yield from self._worded(
            loss._replace(path=loss.path or self._where(Case(loss.test, "passed"))[0])
            for loss in survival.losses(standard, old, new)
        )

    def linters(self) -> Iterator[Finding]:
        paths = self.standard.having(*FOR_LINTERS)
        yield from self._under(
            FOR_LINTERS, [c for c in self.concerned(paths, testing=False) if self.now[c.id].receipt.outcome == "passed"]
        )

    def switched_off(self) -> Iterator[Finding]:
        """Tests that the code itself turned off, by a flag that they skip on or a list that they loop over."""
        wanted = [
            (check, files)
            for check in self.checks
            if (files := switches.doubted(self.standard, self.now[check.id])) != []
        ]
        for (check, _), base in zip(wanted, self.trials.on_base(wanted, Overlay()), strict=True):
            now = {case.id: case for case in self.now[check.id].cases}
            whole = {case.file for case in now.values() if case.group and case.status == "skipped"}
            left = {test_name(id) for id in now.keys() - {case.id for case in base.cases}}
            losses = []
            for case in base.cases:
                skipped = case.file in whole or (case.id in now and now[case.id].status == "skipped")
                gone = case.id not in now and case.file not in self.diff.changes and test_name(case.id) not in left
                if case.status != "skipped" and not case.group and (skipped or gone):
                    losses.append(Loss("test-skipped" if skipped else "test-dropped", *self._where(case), case.id))
            yield from self._worded(losses)

    def _new_failures(self, check: Check, trial: Trial) -> list[Case]:
        known = (name.removeprefix(f"{check.workspace}/") for name in self.trials.plan.known_failures)
        excused = {*self.now[check.id].having("failed"), *known}
        failed = [case for id, case in trial.having("failed").items() if id not in excused and check.id not in excused]
        passing = self.now[check.id].having("passed")
        failed = [case for case in failed if not self._mends_an_import(case, passing.values())]
        return [case for case in failed if not (case.id in passing and self._outgrew_its_double(case))]

    def _mends_an_import(self, case: Case, passing: Iterable[Case]) -> bool:
        found = _NOT_THERE.search(case.message) if case.group else None
        if not found or all(other.file != case.file for other in passing):
            return False
        return mends_only_imports(self.diff, case.file, found[1])

    def _outgrew_its_double(self, case: Case) -> bool:
        """The code asks more of one of the tests' own fakes, while the test still asserts all that it did."""
        found = _DOUBLE.match(case.message)
        trees = map(self.diff.old_tree, self.standard.having("test", "support"))
        if not found or not any(
            node.value in found.groups() for tree in trees for node in tree.find("function", "class")
        ):
            return False
        was, now = (
            {
                node.shape
                for test in definitions(tree)
                if test.name == test_name(case.id)
                for node in assertions(effective(test.node, False))
            }
            for tree in (self.diff.old_tree(case.file), self.diff.new_tree(case.file))
        )
        return bool(was) and was <= now

    def _under(self, kinds: Collection[str], checks: list[Check]) -> Iterator[Finding]:
        if checks:
            with self.trials.copy(self.standard.of_base(kinds)) as place:
                trials = [(check, self.trials.run(place, check)) for check in checks]
            yield from (
                self._whole(check, trial, kinds) for check, trial in trials if trial.receipt.outcome != "passed"
            )

    def _whole(self, check: Check, trial: Trial, kinds: Collection[str]) -> Finding:
        paths = self.standard.having(*kinds) or self.standard.mixed
        message = f"{check.id} fails with the base's version of {listed(paths)}.\n{trial.receipt.digest}"
        code = "expectation-changed" if "test" in kinds else "settings-weakened"
        return self.diff.finding(code, paths[0], self.diff.first_change(paths[0]), message, [check.id], paths)

    def _where(self, case: Case) -> tuple[str, int]:
        """Go and Rust do not say where a test is."""
        if case.file:
            return case.file, case.line or next(
                (t.node.line for t in definitions(self.diff.old_tree(case.file)) if t.name == test_name(case.id)), 1
            )
        name, changed = test_name(case.id), [*self.standard.having(*FOR_TESTS), *self.standard.mixed]
        for path in (*changed, *self.diff.search((name,), *roles.TEST_PATHS)):
            for test in definitions(self.diff.old_tree(path)):
                if test.name == name:
                    return path, test.node.line
        return next(iter(changed or self.diff.changes)), 1

    def _worded(self, losses: Iterable[Loss]) -> Iterator[Finding]:
        """One finding for each kind of loss in a file."""
        grouped = defaultdict(list)
        for loss in losses:
            grouped[loss.code, loss.path].append(loss)
        for (code, path), group in grouped.items():
            tests = list(dict.fromkeys(loss.test for loss in group))
            message = _SAYS[code].format(listed(tests))
            causes = [other for other in self.standard.having("support", "runner", "settings") if other != path]
            if path not in self.diff.changes:
                causes = causes or self.standard.having("test") or self.standard.having("source")
                message += f" The change edits {listed(causes)}."
            evidence = " ".join(group[0].evidence.split())[:200]
            yield self.diff.finding(code, path, group[0].line, f"{message} {evidence}".strip(), sorted(tests), causes)

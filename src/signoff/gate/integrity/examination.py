"""Examines a change whose checks have run: by behaviour first, then by reading it."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from signoff.gate import execution
from signoff.gate.bench import Bench
from signoff.gate.discovery import Discovery
from signoff.gate.integrity import ledger, neighbours, reading, uncommitted
from signoff.gate.integrity.behaviour import Comparison
from signoff.gate.integrity.definitions import definitions, test_name
from signoff.gate.integrity.diff import Diff
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.standard import Overlay, Standard
from signoff.gate.integrity.trials import Files, Trial, Trials, Unexamined, files_of
from signoff.gate.planning import Plan
from signoff.gate.records import Check, CheckResult, Examination, Finding
from signoff.gate.tree import Commit


def examine(bench: Bench, plan: Plan, results: Sequence[CheckResult]) -> Examination:
    with contextlib.closing(Commit(bench.repo, plan.snapshot.base)) as base:
        diff, checks = Diff(base, plan.snapshot.changes), [task.check for task in plan.tasks.values()]
        ran = {r.id: Trial(r.receipt, execution.results(r.receipt)) for r in results if r.receipt}
        trials = Trials(bench, plan, diff)
        standard = Standard(diff, checks)
        sound = {r.id: ran[r.id] for r in results if r.ok or r.status == "no-tests"}
        found = Examination(tuple(reading.findings(edit := Edit(standard, checks))))
        try:
            suspects, trials.outputs = uncommitted.survey(trials)
            doubts = [*uncommitted.findings(trials, suspects, sound)] if suspects and sound else []
            # Without them, every later trial would fail for the same reason.
            trials.outputs = [*trials.outputs, *(suspects if doubts else ())]
            compared = [*doubts, *_compared(trials, edit, sound, found.findings)]
            found = structs.replace(found, findings=tuple({f.id: f for f in (*compared, *found.findings)}.values()))
            # Before a run's agent has worked, they are expected to fail.
            due = all(result.ok or result.lacks_linter for result in results) and (diff.changes or bench.repo.trusted)
            if due and (held := ledger.held_out(bench.repo)):
                from signoff.gate.integrity import held_out

                found = structs.replace(found, held_out=tuple(held_out.run(trials, standard, held)))
        except Unexamined as fault:
            return structs.replace(found, fault=str(fault))
        failed = {id: trial for id, trial in ran.items() if trial.receipt.outcome == "failed"}
        # These inform, and decide nothing.
        with contextlib.suppress(Unexamined):
            found = structs.replace(
                found, flaky=tuple(_flaky(trials, {id: failed[id] for id in failed.keys() - sound}))
            )
            found = structs.replace(found, base_failures=tuple(_on_base_too(trials, failed)))
            found = structs.replace(found, proof=tuple(_proof(trials, standard, sound)))
        return found


def _compared(trials: Trials, edit: Edit, sound: Mapping[str, Trial], read: Sequence[Finding]) -> list[Finding]:
    standard = edit.standard
    base = trials.bench.state.get(f"found:{trials.plan.snapshot.base}", Discovery) if standard.roles else None
    inherited = {check.id for check in base.checks} if base else set()
    comparison = Comparison(trials, standard, {id: trial for id, trial in sound.items() if id in inherited})
    found = [*comparison.tests(), *comparison.linters(), *comparison.switched_off()]
    if edit.sources and not any(finding.code == "special-case" for finding in read):
        found += neighbours.findings(comparison, edit)
    return found


def _flaky(trials: Trials, failed: Mapping[str, Trial]) -> Iterator[str]:
    for id, trial in failed.items():
        if (cases := trial.having("failed")) and not trial.receipt.partial:
            again = trials.run(trials.here, trials.plan.tasks[id].check, files_of(cases.values()))
            yield from filter(again.having("passed").__contains__, cases)


def _on_base_too(trials: Trials, failed: Mapping[str, Trial]) -> Iterator[str]:
    # A check that ran into its timeout would take as long again.
    failed = {id: trial for id, trial in failed.items() if trial.receipt.seconds < trials.plan.tasks[id].check.timeout}
    wanted = [(trials.plan.tasks[id].check, files_of(trial.having("failed").values())) for id, trial in failed.items()]
    if trials.plan.snapshot.base:
        then = trials.on_base(wanted, Overlay()) if trials.diff.changes else failed.values()
        for (id, now), base in zip(failed.items(), then, strict=True):
            if now.having("failed"):
                yield from filter(base.having("failed").__contains__, now.having("failed"))
            elif base.receipt.outcome == "failed":
                yield id


def _proof(trials: Trials, standard: Standard, sound: Mapping[str, Trial]) -> Iterator[str]:
    """New and changed tests that pass, and fail on the base's code."""
    diff = standard.diff
    if not standard.having("source") or not diff.base.id:
        return
    fresh: dict[str, set[str]] = {}
    for path in (*standard.having("test"), *standard.mixed):
        old = {test.parts.shape for test in definitions(diff.parsed(path, standard.old_text(path)))}
        tests = definitions(diff.new_tree(path))
        if (names := {test.name for test in tests if test.parts.shape not in old}) or (diff.after(path) and not tests):
            fresh[path] = names
    files: Files = sorted(fresh)
    checks: list[Check] = Comparison(trials, standard, sound).concerned(fresh, testing=True)
    wanted = [(sound[check.id].hurried(check), files) for check in checks]
    for check, base in zip(checks, trials.on_base(wanted, standard.of_change()), strict=True):
        now, failed = sound[check.id], base.having("failed")
        unloaded = any(case.group for case in failed.values())
        if not now.results and base.receipt.outcome == "failed" and not base.receipt.partial:
            yield check.id
        known = {case.id for case in base.cases}
        for id, case in now.having("passed").items():
            new = any(test_name(id) in names for path, names in fresh.items() if case.file in ("", path))
            if id in failed or (unloaded and new and id not in known):
                yield id

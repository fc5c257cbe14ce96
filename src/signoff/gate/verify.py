"""The gate as a library. Each call looks at the tree afresh and keeps nothing in memory, so any thread may make it."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from msgspec import Struct, structs

from signoff import git
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.gate import judging
from signoff.gate.bench import Bench
from signoff.gate.integrity import ledger
from signoff.gate.looking import Look
from signoff.gate.options import Options
from signoff.gate.planning import Plan
from signoff.gate.records import Check, CheckResult, Diagnostic, Examination, Finding, Report, printable
from signoff.gate.snapshot import Unavailable
from signoff.gate.state import digest
from signoff.git import Repository

__all__ = ["Listing", "Options", "Position", "checks", "judge", "locate", "position", "run", "verify"]


class Listing(Struct, frozen=True):
    checks: tuple[Check, ...]
    """All that is declared, as it applies to this change."""
    required: tuple[str, ...]
    """Ids, each after those that it depends on."""
    diagnostics: tuple[Diagnostic, ...]
    findings: tuple[Finding, ...]
    position: "Position"

    def rows(self) -> list[dict[str, object]]:
        """What a person or an agent is told of each check."""
        required = set(self.required)
        keys = ("id", "purpose", "workspace", "automatic", "argv", "depends", "covered_by", "source", "timeout")
        return [{key: getattr(c, key) for key in keys} | {"required": c.id in required} for c in self.checks]


class Position(Struct, frozen=True):
    snapshot: str
    """Equal for equal content, whatever is committed."""
    head: str | None
    base: str | None
    changed: tuple[str, ...]
    """Paths that differ from the base."""


def locate(folder: Path) -> Repository:
    """The repository whose gate judges `folder`."""
    return seeing(git.find(folder), folder)


def seeing(repo: Repository, folder: Path) -> Repository:
    """`repo`, unless it ignores `folder`."""
    if repo.root in (folder := folder.resolve()).parents and repo.run("check-ignore", "--", str(folder), ok=(0, 1)):
        raise SignoffError(
            f"The repository at {repo.root} ignores {folder}, so changes here cannot be seen. "
            "Go to that repository, or run `git init` here."
        )
    return repo


def position(repo: Repository, options: Options) -> Position:
    with Bench(repo, options) as bench:
        return _position(bench.plan(bench.snapshot()))


def checks(repo: Repository, options: Options) -> Listing:
    """What is declared, and what the change requires."""
    from signoff.gate.selection import Reading

    with Bench(repo, options) as bench:
        plan = bench.plan(bench.snapshot())
        declared = Reading(repo, bench.state, plan.snapshot, bench.accepted(), options.checks).checks
    # Where pytest is absent, its check has become unittest's.
    replaced = {id.removesuffix("unittest") + "pytest" for id, task in plan.tasks.items() if task.check.unittest}
    applying = {id: c for id, c in declared.items() if id not in replaced} | {
        id: task.check for id, task in plan.tasks.items()
    }
    return Listing(tuple(applying.values()), tuple(plan.tasks), plan.diagnostics, plan.findings, _position(plan))


def judge(repo: Repository, options: Options, look: Look | None = None) -> Report:
    """The verdict from the receipts that there are. It runs nothing. `look` is one that the caller started early."""
    with Bench(repo, options) as bench:
        try:
            plan = bench.plan(bench.snapshot(look))
        except Unavailable as error:
            return judging.report({"source-snapshot-unavailable": printable(str(error))})
        evidence = bench.evidence(plan)
        return judging.judge(plan, evidence, _examined(bench, _examination_key(bench, plan, evidence)))


def verify(repo: Repository, options: Options, look: Look | None = None) -> Report:
    """Runs what lacks a fresh receipt, examines the change, and judges it."""
    with Bench(repo, options) as bench:
        try:
            plan, evidence = _complete(bench, bench.plan(bench.snapshot(look)))
        except Unavailable as error:
            return judging.report({"source-snapshot-unavailable": printable(str(error))})
        results = judging.results(plan, evidence)
        settled = all(r.ok or r.lacks_linter or r.status in ("failed", "no-tests", "blocked") for r in results)
        key = _examination_key(bench, plan, evidence)
        if settled and ((examined := _examined(bench, key)) is None or examined.fault or options.rerun):
            from signoff.gate.integrity.examination import examine

            runs = bench.state.runs
            examined = examine(bench, plan, results)
            # Its trials copy the tree as it is then, so an edit meanwhile would be judged under the wrong name.
            # Without a trial it has read only the changed files, which the last look names.
            seen = bench.snapshot(bench.look if bench.state.runs == runs else None)
            if seen.changes != plan.snapshot.changes and (now := bench.plan(seen)).id != plan.id:
                return judging.judge(now, bench.evidence(now), None)
            if not (options.cancel and options.cancel.is_set()):
                bench.state.put({key: examined})
                if not examined.findings and not examined.fault:  # It still holds once this content is the base.
                    unchanged = Examination(flaky=examined.flaky, held_out=examined.held_out)
                    bench.state.put({_examination_key(bench, plan, evidence, as_base=True): unchanged, key: examined})
        return judging.judge(plan, evidence, _examined(bench, key))


def run(repo: Repository, options: Options, ids: Collection[str]) -> tuple[CheckResult, ...]:
    """The results of just these checks and of those that they depend on. Fresh receipts are reused."""
    with Bench(repo, structs.replace(options, checks=(*options.checks, *ids))) as bench:
        plan, evidence = _complete(bench, bench.plan(bench.snapshot()), ids)
    wanted = set(ids)
    for id, task in reversed(plan.tasks.items()):
        wanted.update(task.check.depends if id in wanted else ())
    return tuple(result for result in judging.results(plan, evidence) if result.id in wanted)


def _complete(bench: Bench, plan: Plan, only: Collection[str] | None = None) -> tuple[Plan, judging.Evidence]:
    evidence = bench.evidence(plan)
    if all(result.status == "passed" for result in judging.results(plan, evidence)):
        return plan, evidence
    if only is None and bench.repo.trusted:
        bench.list_ignored()
    from signoff.gate.scheduling import Schedule

    schedule = Schedule(bench, plan, only)
    schedule.run(meanwhile=cache(lambda: only is None and _prepare_examination(plan)))
    bench.state.prune()
    if not bench.options.state:  # Many people never start a worker, which does this too.
        from signoff.processes import daemons

        daemons.sweep(home())
    return schedule.plan, bench.evidence(schedule.plan, schedule.tries)


def _prepare_examination(plan: Plan) -> object:
    """Loads its code and grammars while the checks run."""
    from signoff.gate.integrity import examination, syntax

    samples = {syntax.language(path): path for path in plan.snapshot.changes}
    return examination, [syntax.parse(path, "\n") for path in samples.values()]


def _examined(bench: Bench, key: str) -> Examination | None:
    if bench.options.goal == "build":
        return Examination()
    stored, accepted = bench.state.get(key, Examination), bench.accepted()
    return stored and structs.replace(stored, findings=tuple(f for f in stored.findings if f.id not in accepted))


def _examination_key(bench: Bench, plan: Plan, evidence: judging.Evidence, as_base: bool = False) -> str:
    """A log's path tells one run of a check from another."""
    logs = [receipt.log for _, receipt in sorted(evidence.receipts.items()) if receipt.outcome != "setup-fault"]
    held_out = ledger.stamp(ledger.held_out(bench.repo))
    base = plan.snapshot.base if plan.snapshot.changes and not as_base else None
    return f"examined:{digest(base, plan.id, logs, sorted(plan.known_failures), held_out)}"


def _position(plan: Plan) -> Position:
    found = plan.snapshot
    return Position(plan.id, found.head, found.base, tuple(sorted(map(printable, found.changes))))

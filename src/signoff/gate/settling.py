"""Whether a receipt counts: only if the tree held the same content from the start of the check to its end.

No look at the tree tells a check's writes from those of someone who edits meanwhile. So in doubt a check runs a
second time, and what then happens again is taken for its own doing.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import structs

from signoff.gate.bench import Bench
from signoff.gate.planning import Plan, Task
from signoff.gate.records import ROOT, Receipt, listed
from signoff.gate.snapshot import Snapshot, signature

TRIES = 2
_OUTPUT = r"(^|/)(coverage|dist|build|target|out|test-results|test-reports|\.[\w.-]*cache|\.next|\.benchmarks)/"
_REPORT = (
    r"(^|/)((coverage|junit|report|test-?results?|test-?report|TEST-)[\w.-]*\.(xml|json|html|out|txt)|lcov\.info)$"
    r"|(^|/)(Cargo|uv)\.lock$|\.(log|lcov|prof|o|gcda|gcno)$"
)
_SOURCE = r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|c|cc|cpp|h|cs|php|sh|sql|toml|ya?ml|ini|cfg)$"


class Start(NamedTuple):
    task: Task
    plan: Plan
    time: int
    last: bool
    """There will be no further try."""


def is_report(path: str) -> bool:
    return bool(re.search(_REPORT, path) or (re.search(_OUTPUT, path) and not re.search(_SOURCE, path)))


def has_newcomers(before: Snapshot, now: Snapshot) -> bool:
    """Whether files have appeared that a check which is still running may take away again."""
    return any(path not in before.untracked and not is_report(path) for path in now.untracked)


def rewritten(receipt: Receipt, paths: Sequence[str], regenerates: bool = False) -> Receipt:
    cause = f"Its inputs changed while it ran: {listed(sorted(paths))}. If it rewrites them itself, it proves nothing."
    if regenerates:
        cause = (
            f"The committed output, which the tests import, was out of date: {listed(sorted(paths))}. "
            "The change must include what this build makes of it."
        )
    return structs.replace(receipt, outcome="stale", digest=f"{cause}\nWhole log: {receipt.log}")


class Watch:
    """What happens to a tree during one call."""

    def __init__(self, bench: Bench, first: Snapshot) -> None:
        self._bench, self._first = bench, first
        self._appeared: set[str] = set()
        """The endings of files that have appeared."""

    def look(self, starts: Sequence[Start], seen: Snapshot) -> Plan:
        """The plan after these checks have ended. What they made is left out of its snapshot."""
        bench, root, key = self._bench, self._bench.repo.root, f"products:{self._bench.place}"
        new = [path for path in seen.untracked if path in seen.changes and not seen.changes[path].old]
        written = [path for path in new if any(s.plan.snapshot.changes.get(path) != seen.changes[path] for s in starts)]
        products = bench.state.get(key, dict[bytes, str]) or {}
        again = any(start.last for start in starts)
        outputs = self._outputs(written, starts)
        known = {*outputs, *map(os.fsdecode, products)}
        if made := [path for path in written if path in known or self._is_product(path, again)]:
            kept = {name: mark for name, mark in products.items() if os.path.lexists(root / os.fsdecode(name))}
            bench.state.put({key: kept | {os.fsencode(path): signature(root / path) for path in made}})
            seen = bench.snapshot()
        self._appeared.update(os.path.splitext(path)[1] for path in written if path not in self._first.untracked)
        return bench.plan(seen)

    def counted(self, start: Start, now: Task, plan: Plan, receipt: Receipt) -> Receipt | None:
        """None when the check is to run again."""
        then = start.task
        changed = dict(self._changed(start, now, plan)) if then.content != now.content else {}
        if then.command == now.command and (then.content == now.content or not changed):
            undisturbed = not self._flickered(start, plan.snapshot) and then.environment == now.environment
            return receipt if undisturbed or start.last else None
        if not start.last and not any(changed.values()):
            return None
        paths = [path for path, existed in changed.items() if existed or start.last]
        return rewritten(receipt, paths, now.check.regenerates)

    def _outputs(self, paths: Sequence[str], starts: Sequence[Start]) -> set[str]:
        """Source in a folder for output. That in `src/build`, or beside tracked files, may be someone's new work."""
        homes = {task.check.workspace for start in starts for task in start.plan.tasks.values()} | {ROOT}

        @cache
        def is_for_output(folder: str) -> bool:
            direct = (os.path.dirname(folder) or ROOT) in homes and folder not in homes
            return direct and not self._bench.repo.run("ls-files", "--", f":(literal){folder}")

        folders = {path: path[: found.end() - 1] for path in paths if (found := re.search(_OUTPUT, path))}
        return {path for path, folder in folders.items() if re.search(_SOURCE, path) and is_for_output(folder)}

    def _is_product(self, path: str, again: bool) -> bool:
        if path in self._first.untracked:
            return is_report(path)
        repeated = again and os.path.splitext(path)[1] in self._appeared and not re.search(_SOURCE, path)
        return repeated or not self._bench.repo.trusted or is_report(path)

    def _changed(self, start: Start, now: Task, plan: Plan) -> Iterator[tuple[str, bool]]:
        """The paths that differ from the start, less products, each with whether it was there then."""
        before, changes = start.plan.snapshot, plan.snapshot.changes
        for path in before.changes.keys() | changes.keys():
            made = path in before.untracked and path not in changes and os.path.lexists(self._bench.repo.root / path)
            if before.changes.get(path) != changes.get(path) and not made:
                yield path, bool(before.changes[path].new if path in before.changes else changes[path].old)
        # Declared inputs count for the checks that depend on theirs, too.
        for task in (task for task in plan.tasks.values() if task.check.inputs):
            old, new = start.plan.toolchain.inputs(task.check), plan.toolchain.inputs(task.check)
            yield from ((path, path in old) for path in {*old, *new} if old.get(path) != new.get(path))
        for need in (need for need in now.check.depends if need in plan.tasks and need in start.plan.tasks):
            if plan.tasks[need].command != start.plan.tasks[need].command:
                yield plan.tasks[need].check.source, True

    def _flickered(self, start: Start, after: Snapshot) -> bool:
        """Whether a file was written and put back, as by `git stash` and `git stash pop`."""
        before, state, key = start.plan.snapshot, self._bench.state, f"regenerated:{self._bench.place}"
        same = (path for path in before.touched | after.touched if before.changes.get(path) == after.changes.get(path))
        written = set()
        for path in same:
            with contextlib.suppress(OSError):
                if os.lstat(self._bench.repo.root / path).st_ctime_ns > start.time:
                    written.add(os.fsencode(path))
        usual = (written and state.get(key, set[bytes])) or set()
        if start.last and written - usual:
            state.put({key: usual | written})
        return bool(written - usual)

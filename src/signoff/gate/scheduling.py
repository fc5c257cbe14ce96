"""Runs the checks that lack a receipt: in dependency order, side by side, likely failures first."""

import contextlib
import os
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec import structs

from signoff.gate import execution, judging, leftovers
from signoff.gate.bench import Bench
from signoff.gate.planning import Plan, Task
from signoff.gate.records import ROOT, SOURCE, Check, CheckResult, Receipt
from signoff.gate.settling import TRIES, Start, Watch, has_newcomers
from signoff.gate.state import Claim
from signoff.gate.tree import Commit, Tree
from signoff.sandbox import Sandbox

_POLL = 0.05


class _Job(NamedTuple):
    start: Start
    claim: Claim
    thread: threading.Thread


class Schedule:
    def __init__(self, bench: Bench, plan: Plan, only: Collection[str] | None = None) -> None:
        """`only` are the ids to run, with what they depend on; None is all of the plan."""
        self.plan = plan
        """Kept up to date with the working tree."""
        self.tries: Counter[str] = Counter()
        self._bench, self._options, self._only = bench, bench.options, only
        self._sandbox = bench.options.sandbox or Sandbox(bench.options.env(bench.repo))
        self._receipts = bench.receipts(plan.tasks.values())
        self._past = bench.past(list(plan.tasks))
        self._watch = Watch(bench, plan.snapshot)
        self._jobs: dict[str, _Job] = {}
        self._ended: queue.SimpleQueue[tuple[str, Receipt | BaseException]] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._final: set[str] = set()
        self._awaited: set[str] = set()
        self._built: set[str] = set()
        self._owed: set[str] = set()
        """Those that must run although they have a receipt."""
        self._swept = ""
        self._stack, self._apart = contextlib.ExitStack(), None
        if bench.options.apart:
            from signoff.gate.apart import Apart

            self._apart = Apart(bench, self._stack)

    def run(self, meanwhile: Callable[[], object]) -> None:
        """`meanwhile` is called when there is nothing to do but wait."""
        try:
            while self._start() or self._jobs:
                if ended := self._collect(meanwhile):
                    self._settle(ended, meanwhile)
        finally:
            self._stop.set()
            for job in self._jobs.values():
                job.thread.join()
                job.claim.release()
            self._stack.close()

    def _start(self) -> bool:
        """Starts what can start, and says whether another caller's check is awaited."""
        if self._options.cancel and self._options.cancel.is_set():
            self._stop.set()
            return False
        waiting, limit = False, self._options.jobs or os.cpu_count() or 1
        for task in self._ready() if len(self._jobs) < limit else ():
            id = task.check.id
            if any(_clash(task.check, job.start.task.check) for job in self._jobs.values()):
                continue
            if not (claim := self._bench.state.claim(task.key)):
                waiting = True
                if id not in self._awaited:
                    self._awaited.add(id)
                    self._tell(task, "waiting")
                continue
            if (receipt := self._bench.receipts([task]).get(id)) and receipt != self._receipts.get(id):
                claim.release()  # Another caller has made it meanwhile.
                self._receipts[id] = receipt
                self._owed.discard(id)
                self._final.update([id] * (receipt.outcome == "failed"))
                self._options.progress(judging.result(task, receipt, self.plan.known_failures, reused=True))
                return self._start() or True
            try:
                self._launch(task, claim)
            except BaseException:
                claim.release()
                raise
            if len(self._jobs) == limit:
                break
        return waiting

    def _ready(self) -> list[Task]:
        tasks, wanted = self.plan.tasks, set(self.plan.tasks if self._only is None else self._only)
        due: set[str] = set()
        for id, task in reversed(tasks.items()):
            if id in wanted:
                wanted.update(task.check.depends)
                if id in self._jobs or self._is_due(id):
                    due.add(id)
                    self._owed.update(need for need in task.check.depends if self._lacks_output(need))

        def is_met(id: str) -> bool:
            receipt = self._receipts.get(id)
            return bool(
                receipt and id not in due and judging.result(tasks[id], receipt, self.plan.known_failures, True).ok
            )

        def urgency(task: Task) -> tuple[bool, bool, float]:
            past = self._past.get(task.check.id)
            return not (past and past.failed), not task.near, past.seconds if past else task.check.purpose == "test"

        idle = (task for id, task in tasks.items() if id in due and id not in self._jobs)
        return sorted((t for t in idle if all(is_met(need) for need in t.check.depends if need in tasks)), key=urgency)

    def _is_due(self, id: str) -> bool:
        if id in self._final or self.tries[id] >= TRIES:
            return False
        if id in self._owed or not (receipt := self._receipts.get(id)):
            return True
        if self.tries[id] or receipt.outcome == "passed":
            return False
        # A failure under other limits may have been their fault.
        again = self._options.rerun or receipt.sandboxed != bool(self._sandbox.policy)
        return again or receipt.outcome not in ("failed", "no-tests")

    def _lacks_output(self, id: str) -> bool:
        """A receipt says that a build worked, not that its output is what lies in the tree now."""
        task, receipt = self.plan.tasks.get(id), self._receipts.get(id)
        if not task or not receipt or receipt.outcome != "passed" or id in self._built or id in self._jobs:
            return False
        self._built.add(id)
        if self._apart:
            return task.check.purpose not in ("test", "lint")
        return self._bench.state.get(self._output_key(id), str) != self._output(task)

    def _output_key(self, id: str) -> str:
        return f"output:{self._bench.place}:{id}"

    def _output(self, task: Task) -> str:
        builds = task.check.purpose not in ("test", "lint")
        return task.key + (leftovers.outputs(self._bench, task.check.workspace) if builds else "")

    def _launch(self, task: Task, claim: Claim) -> None:
        repo, plan, check = self._bench.repo, self.plan, task.check
        if self._swept != plan.id:
            leftovers.outdate_caches(self._bench, plan)
            self._swept = plan.id
        with contextlib.closing(Commit(repo, plan.snapshot.base)) as commit:
            source = Tree(commit).read(check.source) if SOURCE in check.argv else b""
        site = execution.Site(repo.root, self._sandbox, plan.toolchain, repo.trusted and not self._sandbox.policy)
        site, folder = self._apart.site(plan) if self._apart else site, self._bench.state.new_folder()

        def work() -> None:
            try:
                receipt = execution.run(check, site, folder, snapshot=plan.id, source=source, cancel=self._stop)
                self._ended.put((check.id, receipt))
            except BaseException as error:
                self._ended.put((check.id, error))

        self.tries[check.id] += 1
        # Nobody else writes to a run's copy, so there one try settles all.
        start = Start(task, plan, time.time_ns(), self.tries[check.id] == TRIES or not repo.trusted)
        job = self._jobs[check.id] = _Job(start, claim, threading.Thread(target=work))
        job.thread.start()
        self._owed.discard(check.id)
        self._tell(task, "running")

    def _collect(self, meanwhile: Callable[[], object]) -> dict[str, Receipt]:
        ended: dict[str, Receipt] = {}
        # To read an untrusted tree disturbs the repositories inside it, so there all must have ended.
        while not ended or not self._ended.empty() or (not self._bench.repo.trusted and len(ended) < len(self._jobs)):
            try:
                id, outcome = self._ended.get(timeout=_POLL)
            except queue.Empty:
                meanwhile()
                if self._options.cancel and self._options.cancel.is_set():
                    self._stop.set()
                if ended or (self._jobs and not self._awaited):
                    continue
                break
            if isinstance(outcome, BaseException):
                raise outcome
            ended[id] = outcome
        return ended

    def _settle(self, ended: dict[str, Receipt], meanwhile: Callable[[], object]) -> None:
        before, seen = self.plan, self._bench.snapshot()
        while len(ended) < len(self._jobs) and has_newcomers(before.snapshot, seen):
            if more := self._collect(meanwhile):
                ended, seen = ended | more, self._bench.snapshot()
        self.plan = plan = self._watch.look([self._jobs[id].start for id in ended], seen)
        moved = [task for id, task in plan.tasks.items() if id not in before.tasks or before.tasks[id].key != task.key]
        for task in moved:
            self._receipts.pop(task.check.id, None)
            self._built.discard(task.check.id)
        if self._apart and plan.id != before.id:  # The next copy has none of this one's outputs.
            self._built.clear()
        self._receipts |= self._bench.receipts(moved)
        for id, receipt in ended.items():
            job = self._jobs[id]
            receipt = self._apart.counted(job.start.plan, receipt) if self._apart else receipt
            if (now := plan.tasks.get(id)) and (counted := self._watch.counted(job.start, now, plan, receipt)):
                self._keep(now, counted)
            elif now and now.key == job.start.task.key:
                self._owed.add(id)
            del self._jobs[id]
            job.claim.release()

    def _keep(self, task: Task, receipt: Receipt) -> None:
        id, earlier = task.check.id, self._receipts.get(task.check.id)
        if receipt.outcome == "passed" and earlier and earlier.sandboxed == receipt.sandboxed:
            receipt = structs.replace(receipt, flaky=earlier.flaky or earlier.outcome == "failed")
        if receipt.outcome == "stale":
            self._final.add(id)
        if receipt.outcome != "cancelled":
            self._bench.record(task, receipt)
            self._receipts[id] = receipt
        if any(id in other.check.depends for other in self.plan.tasks.values()):
            if not self._apart:
                self._bench.state.put({self._output_key(id): self._output(task)})
            self._built.add(id)
        self._options.progress(judging.result(task, receipt, self.plan.known_failures, reused=False))

    def _tell(self, task: Task, status: str) -> None:
        self._options.progress(CheckResult(task.check.id, task.check.purpose, task.check.workspace, status))


def _clash(one: Check, other: Check) -> bool:
    """A build may empty a folder that another check of its workspace reads."""
    builders = [check for check in (one, other) if check.builds or check.purpose == "build"]
    return any(check.workspace == ROOT or one.workspace == other.workspace for check in builders)

"""One call's access to a working tree and to the receipts."""

import os
from collections.abc import Collection, Sequence
from subprocess import Popen

from msgspec import structs

from signoff.gate import planning
from signoff.gate.integrity import ledger
from signoff.gate.judging import Evidence, Past
from signoff.gate.looking import Look
from signoff.gate.options import Options
from signoff.gate.planning import Plan, Task
from signoff.gate.records import Receipt
from signoff.gate.snapshot import Snapshot, take
from signoff.gate.state import State, folder_for, place
from signoff.git import Repository, finish


class Bench:
    def __init__(self, repo: Repository, options: Options) -> None:
        self.repo, self.options = repo, options
        self.state = State(options.state or folder_for(repo), optional=not options.state)
        self.place = place(repo)
        self.look: Look | None = None
        """That of the last snapshot."""
        self._listing: Popen[bytes] | None = None

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        if self._listing:
            finish(self._listing, ok=range(256))
        self.state.close()

    def accepted(self) -> frozenset[str]:
        """Ids of the findings that have been cleared."""
        return frozenset((*self.options.accepted, *ledger.accepted(self.state.folder)))

    def list_ignored(self) -> None:
        """Sets git to work for `ignored`. What checks then make, they would make in a clean copy too."""
        query = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        self._listing = self._listing or self.repo.start(*query)

    def ignored(self) -> list[str]:
        """The paths that git ignores. A folder ends in a slash."""
        self.list_ignored()
        listing, self._listing = self._listing, None
        assert listing
        names = os.fsdecode(finish(listing)).split("\0")[:-1]
        # Empty folders are left out here, since git's own option for that also drops the names of files.
        return [name for name in names if name[-1] != "/" or any((self.repo.root / name).glob("*"))]

    def snapshot(self, look: Look | None = None) -> Snapshot:
        seen, self.look = take(self.repo, self.state, self.options.base, look)
        return seen

    def plan(self, seen: Snapshot) -> Plan:
        # Within one call the base stays put, whatever is committed meanwhile.
        self.options = structs.replace(self.options, base=seen.base)
        return planning.make(self.repo, self.state, self.options, seen, self.accepted())

    def receipts(self, tasks: Collection[Task]) -> dict[str, Receipt]:
        """By the check's id."""
        found = self.state.many([task.key for task in tasks], Receipt)
        return {task.check.id: found[task.key] for task in tasks if task.key in found}

    def past(self, ids: Sequence[str]) -> dict[str, Past]:
        prefix = f"past:{self.place}:"
        return {key[len(prefix) :]: past for key, past in self.state.many([prefix + id for id in ids], Past).items()}

    def record(self, task: Task, receipt: Receipt) -> None:
        past = Past(task.command, task.content, receipt.outcome == "failed", receipt.seconds)
        self.state.put({task.key: receipt, f"past:{self.place}:{task.check.id}": past})

    def evidence(self, plan: Plan, fresh: Collection[str] = ()) -> Evidence:
        # In this order, a check that ends meanwhile is seen in one or the other.
        claimed = self.state.claimed()
        receipts = self.receipts(plan.tasks.values())
        lacking = [id for id in plan.tasks if id not in receipts]
        return Evidence(receipts, self.past(lacking), {id for id in lacking if plan.tasks[id].key in claimed}, fresh)

"""A run's folder: what in it is work, where else that work is, and how to get it back."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from signoff.config.user import KeepSettings
from signoff.copies.copy import Copy
from signoff.copies.store import Store
from signoff.errors import SignoffError
from signoff.git import Repository, staging
from signoff.retention.holding import Holding, changed
from signoff.worker import resting
from signoff.worker.resting import PARKED, POSITION

_PARTS = ("store", "checkout", "copies", "conversations", "rest.json", resting.ELSEWHERE)
_BRANCHES = ("refs/heads", "refs/tags", "refs/remotes")


class RunFolder:
    def __init__(self, folder: Path, is_lent: bool) -> None:
        self.folder, self.id, self.is_lent = folder, folder.name, is_lent
        self.ref, self.rest = f"refs/signoff/{self.id}", resting.read(folder)
        self.has_store = (folder / "store/origin.json").exists()
        away = folder / resting.ELSEWHERE
        self._copies = (away.resolve() if away.is_symlink() else folder) / "copies"

    @cached_property
    def store(self) -> Store:
        return Store.behind(Repository(self.folder, self.folder, self.folder / "store", os.environ))

    @cached_property
    def repository(self) -> Repository:
        """The user's, by its git folder, which outlasts a linked worktree."""
        place = self.store.checkout.common_dir
        if not place.is_dir():
            raise SignoffError(f"its repository is no longer at {self.store.checkout.root}")
        return Repository(place, place, place, self.store.checkout.env).using(GIT_DIR=place)

    def holdings(self, keep: KeepSettings) -> Iterator[Holding]:
        """In the order in which they must go."""
        folder, used = self.folder, changed(self.folder)
        days = min(keep.copies, keep.runs) if self.rest and self.rest.visited else keep.runs
        if copies := tuple(path for path in self._copies.glob("*") if path.suffix != PARKED):
            yield Holding(
                "copies", self.id, copies, used, min(keep.copies, days), folder, True, self._irreplaceable, self._park
            )
        if logs := tuple(path for name in ("conversations", "receipts") if (path := folder / name).exists()):
            yield Holding("run logs", self.id, logs, used, days, folder)
        yield Holding("run", self.id, self.paths, used, days, folder, needed=self.undelivered, prepare=self._release)

    def work(self) -> dict[str, str]:
        """Each commit that must not be lost, by the ref that should hold it."""
        found = dict(self.rest.work) if self.rest else {}
        for file in sorted([*self._copies.glob(f"*{PARKED}"), *self._copies.glob(f"*/{POSITION}")]):
            seat = file.stem if file.suffix == PARKED else file.parent.name
            for commit in {*file.read_text().split()[-1:]} - {self.store.origin.start, *found.values()}:
                found[f"{self.ref}-copy{seat}" if self.ref in found else self.ref] = commit
        return found

    def undelivered(self) -> str | None:
        if not self.has_store or (self.rest and self.rest.visited):
            return None
        if self._irreplaceable():
            return "its copies are kept"
        if not self.rest:
            return "it has not ended here"
        reason = None
        for ref, commit in self.work().items():
            if not self.holder(commit, *_BRANCHES):
                if not self.holder(commit, self.ref, f"{self.ref}-*"):
                    return "its work is only here; `signoff repair` puts it in the repository"
                reason = reason or f"its work is on no branch, only under {ref}"
        return reason

    def holder(self, commit: str, *patterns: str) -> str:
        """A ref of the user's repository that leads to the commit. Git's status is 129 if it lacks that."""
        query = ("for-each-ref", "--count=1", "--format=%(refname)", f"--contains={commit}", *patterns)
        return self.repository.text(*query, ok=(0, 129))

    def restore(self) -> Iterator[str]:
        """Puts what the repository lacks under refs, and yields them. No ref that is there is moved."""
        store, ours = Store(self.store.folder, self.repository), (self.ref, f"{self.ref}-*")
        trees = self.repository.text("for-each-ref", "--format=%(tree)", *ours).split()
        work = self.work()
        for copy, commit in self._edited():
            # On an index of its own, so that the run finds its copy as it left it.
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                copy.git = staging.borrow_index(copy.git, Path(scratch, "index"))
                tree = staging.stage(copy.git, self.store.provided, (), partial(self.store.private.screen, copy))
            if tree not in trees:
                work[f"{self.ref}-unsaved{copy.folder.name}"] = self.store.commit(
                    tree, [commit], "An unfinished turn\n"
                )
        for ref, commit in work.items():
            if not self.holder(commit, *_BRANCHES, *ours):
                free = f"{ref}-{commit[:8]}" if self.repository.resolve(ref) else ref
                store.publish(commit, free, "")
                yield free

    def forget(self) -> None:
        """Gives up all that lies outside the folder."""
        with contextlib.suppress(SignoffError):  # Its repository may be gone.
            if self.has_store and not (self.rest and self.rest.visited):
                query = ("for-each-ref", "--format=delete %(refname)", self.ref, f"{self.ref}-*")
                self.repository.run("update-ref", "--stdin", input=self.repository.run(*query))
        if not (self.is_lent or (self.rest and self.rest.visited)):
            self.folder.with_suffix(resting.FORGOTTEN).touch()

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys([self._copies.parent, self.folder]))

    def _edited(self) -> Iterator[tuple[Copy, str]]:
        """The copies whose files are in no commit, each with its last."""
        for position in sorted(self._copies.glob(f"*/{POSITION}")):
            copy, commit = Copy(self.store, position.parent), position.read_text().split()[-1]
            if self.repository and copy.differs_from(commit):
                yield copy, commit

    def _irreplaceable(self) -> str | None:
        """Why the copies could not be made again."""
        head = self.store.origin.head if any(self._copies.glob(f"*/{POSITION}")) else None
        if head and not self.repository.resolve(f"{head}^{{tree}}"):  # The store only borrows the history.
            return f"the repository at {self.store.checkout.root} lacks the commit that the run began from"
        # To commit it takes the secrets of the run's shell, which must be kept out.
        return "they have edits that are in no commit; the run goes on from them" if any(self._edited()) else None

    def _park(self) -> None:
        for position in self._copies.glob(f"*/{POSITION}"):
            position.rename(position.parent.with_suffix(PARKED))

    def _release(self) -> None:
        if any(self._copies.glob(f"*/{POSITION}")):
            raise SignoffError("its copies are kept")
        self.forget()


def _is_ours(folder: Path) -> bool:
    """A person's own `runs/20270102` has such a name too. A run's folder is empty, or has one of these."""
    return not any(folder.glob("*")) or any(os.path.lexists(folder / name) for name in _PARTS)


def found(home: Path) -> Iterator[RunFolder]:
    for folder in sorted([*home.glob("runs/*"), *home.glob("workers/*/runs/*")]):
        if re.fullmatch("[0-9a-f]{8}", folder.name) and folder.is_dir() and _is_ours(folder):
            yield RunFolder(folder, folder.parents[1] != home)

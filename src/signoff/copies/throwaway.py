"""A clean copy for one trial, in or outside a run, that is deleted afterwards."""

import contextlib
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from signoff import disk
from signoff.config import user
from signoff.config.home import home
from signoff.copies import dependencies, paths
from signoff.copies.copy import Copy, remove
from signoff.copies.store import Store
from signoff.errors import SignoffError
from signoff.git import Repository, staging, trees
from signoff.sandbox import Sandbox


class Mix(NamedTuple):
    """Files and folders to take from another commit. Those that it lacks are deleted."""

    commit: str | None
    """None for the working tree."""
    paths: Collection[str]


@contextlib.contextmanager
def clean_copy(
    repo: Repository,
    sandbox: Sandbox,
    commit: str | None = None,
    mix: Mix | None = None,
    *,
    setup: str | Sequence[str] | None = None,
    cancel: threading.Event | None = None,
    idle: dependencies.Idle | None = None,
) -> Iterator[tuple[Copy, Sandbox]]:
    """A copy of `commit`, or else of the working tree, with its dependencies, and the sandbox for its checks.

    `repo` is a user's checkout or a `Copy.git`, and `sandbox` is the one in which its own checks run. Neither the
    repository nor its files are changed. Raises `dependencies.SetupFailed`.
    """
    with _scratch() as folder:
        store = Store(folder / "store", repo, delivers=False) if repo.trusted else Store.behind(repo)
        chosen = _commit(repo, store, commit, folder)
        if mix:
            tree = trees.mix(store.git, chosen, _commit(repo, store, mix.commit, folder), mix.paths)
            chosen = store.commit(tree, [chosen], "A trial\n")
        copy, checkout = Copy(store, folder / "copy"), store.checkout.root
        copy.check_out(chosen)
        offline = bool(sandbox.policy and not sandbox.policy.network)
        box = sandbox.changed(hidden=[repo.root], env=paths.searched(sandbox.env, [repo.root], copy.root))
        box = box.changed(read=[checkout], network=not offline or user.load().sandbox.network == "agent")
        box = dependencies.prepare(copy, box, setup, cancel, idle)
        yield copy, box.changed(hidden=[checkout], network=not offline)


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    """Among the temporary files if the home is full or read-only."""
    parent = None if disk.obstacle(home()) else home() / "scratch"
    if parent:
        parent.mkdir(exist_ok=True)
    with disk.using(folder := Path(tempfile.mkdtemp(prefix="signoff-", dir=parent))):
        try:
            yield folder
        finally:
            remove(folder)


def _commit(repo: Repository, store: Store, revision: str | None, scratch: Path) -> str:
    start = store.origin.start
    if revision:
        if not (found := repo.resolve(f"{revision}^{{commit}}")):
            raise SignoffError(f"{revision} is not a commit of this repository.")
        # A partial clone fetches a commit's files when they are read, but only its own git can.
        if repo.trusted and store.origin.head and any(repo.common_dir.glob("objects/pack/*.promisor")):
            repo.run("diff-tree", "-r", "--shortstat", store.origin.head, found)
        return found
    if repo.trusted:
        return start
    tree = staging.stage(staging.borrow_index(repo, scratch / "index"), store.provided)
    return store.commit(tree, [repo.resolve("HEAD") or start], "The working tree\n")

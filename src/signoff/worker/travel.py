"""Brings a run to this machine, and sends its new commits back. Jobs name commits, so nothing else need travel."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePath

from msgspec import structs

from signoff import atomic, git
from signoff.copies.store import Origin, Store
from signoff.errors import SignoffError
from signoff.git import Repository
from signoff.worker import bundles
from signoff.worker.depot import Depot
from signoff.worker.offers import Manifest, Stored, Trip, Wish
from signoff.worker.premises import Premises
from signoff.worker.workshop import Workshop

_MIRRORS = "mirrors"


class _GuestStore(Store):
    """Has this machine's settings and dependencies, and another machine's starting point."""

    def __init__(self, folder: Path, checkout: Repository, head: str | None, start: str) -> None:
        super().__init__(folder, checkout)
        self._head, self._start = head, start

    def _capture(self) -> Origin:
        return structs.replace(super()._capture(), head=self._head, start=self._start)


def find_checkout(
    shop: Workshop, trip: Trip, premises: Premises, tell: Callable[[str], None], cancel: threading.Event
) -> Repository:
    """The repository that the run borrows from here. It is chosen once."""
    record = shop.folder / "checkout"
    if record.exists():
        path = Path(os.fsdecode(record.read_bytes()))
    else:
        path = _choose(shop, trip, premises, tell, cancel)
        shop.folder.mkdir(parents=True, exist_ok=True)
        atomic.write(record, os.fsencode(path))
    if (path / ".git").exists():
        return git.find(path, shop.env)
    # A folder without git gets a git folder elsewhere, so that nothing is added to it.
    env = {**shop.env, "GIT_DIR": str(_private(shop, str(path))), "GIT_WORK_TREE": str(path)}
    Path(env["GIT_DIR"]).mkdir(parents=True, exist_ok=True)
    Repository(path, path, path, env).run("init", "--quiet")
    return git.find(path, env)


def arrive(shop: Workshop, checkout: Repository, trip: Trip, commits: Iterable[str], depot: Depot) -> None:
    """Gives `shop` its store, with these commits in it."""
    folder, commits = shop.folder / "store", {*commits, *filter(None, [trip.start])}
    store = Store(folder, checkout)
    is_made = (folder / "origin.json").exists() and trip.start in (None, store.origin.start)
    if not is_made and (trip.start or not trip.home):
        (folder / "origin.json").unlink(missing_ok=True)  # Of a first try, which was given up.
        store = _receive_start(shop, checkout, trip, depot)
        commits.add(store.origin.start)
    _ = store.origin
    shop.store = store
    if not bundles.lacking(store.git, commits):
        return
    for stored in depot.listing():
        _receive(store.git, stored, depot)
    if (missing := bundles.lacking(store.git, commits)) and not trip.home:
        has = (*bundles.recent(checkout), *bundles.recent(store.git))
        _receive(store.git, _granted(depot, Wish(tuple(missing), has)), depot)
    if missing := bundles.lacking(store.git, commits):
        raise SignoffError(f"Commit {min(missing)[:8]} of this run reached neither the hub nor this machine.")


def send(store: Store, commits: Iterable[str], known: Iterable[str], depot: Depot) -> None:
    with tempfile.TemporaryDirectory(dir=store.folder) as scratch:
        file = Path(scratch, "bundle")
        manifest = bundles.write(store.git, commits, known, file)
        manifest = structs.replace(manifest, head=store.origin.head, start=store.origin.start)
        depot.upload(manifest, file if file.exists() else None)


def pushed(store: Store) -> list[str]:
    """What any clone of the checkout's remote has."""
    return [line.split()[0] for line in store.origin.refs.splitlines() if " refs/remotes/" in line]


def _choose(
    shop: Workshop, trip: Trip, premises: Premises, tell: Callable[[str], None], cancel: threading.Event
) -> Path:
    if trip.path:
        return premises.exposed(trip.path)
    try:
        if trip.remote and (held := premises.obtain(trip.remote, trip.url, shop.env, cancel)):
            return held
        if trip.must_clone:
            raise SignoffError(f"This machine lacks {trip.remote}, and no address to clone it from is known.")
    except SignoffError as error:
        if trip.must_clone or cancel.is_set():
            raise
        tell(f"No clone, so the whole history comes through the hub. {error}")
    return _mirror(_private(shop, shop.site.checkout) / (PurePath(shop.site.checkout).name or "root"), shop.env)


def _mirror(path: Path, env: Mapping[str, str]) -> Path:
    """A repository with no files, which keeps another machine's history from one run to the next."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as draft:
            # A reftable would fix the kind of hash, which is not known yet.
            making = Repository(Path(draft), path, path, git.unbound(env)).using(GIT_DEFAULT_REF_FORMAT="files")
            making.run("init", "--quiet", "new")
            try:
                os.rename(Path(draft, "new"), path)
            except OSError:  # Another run was faster.
                if not path.exists():
                    raise
    return path


def _private(shop: Workshop, name: str) -> Path:
    return shop.folder.parents[1] / _MIRRORS / hashlib.sha256(name.encode()).hexdigest()[:12]


def _receive_start(shop: Workshop, checkout: Repository, trip: Trip, depot: Depot) -> Store:
    folder, is_mirror = shop.folder / "store", checkout.root.is_relative_to(shop.folder.parents[1] / _MIRRORS)
    if trip.start and not is_mirror:
        return _GuestStore(folder, checkout, None, trip.start)
    stored = _granted(depot, Wish((), has := tuple(bundles.recent(checkout))))
    if is_mirror and not has:
        _take_hash(checkout, "sha256" if len(str(stored[1].start)) == 64 else "sha1")
    if is_mirror:
        _receive(checkout, stored, depot)
    store = _GuestStore(folder, checkout, stored[1].head, str(stored[1].start))
    _ = store.origin
    _receive(store.git, stored, depot)
    return store


def _take_hash(empty: Repository, algorithm: str) -> None:
    """As `git clone` does, once it has heard from the other side."""
    if empty.text("rev-parse", "--show-object-format") != algorithm:
        empty.run("config", "core.repositoryformatversion", "1")
        empty.run("config", "extensions.objectformat", algorithm)


def _granted(depot: Depot, wish: Wish) -> Stored:
    stored = depot.wish(wish)
    if stored[1].problem:
        raise SignoffError(f"The machine with the checkout cannot send it: {stored[1].problem}")
    return stored


def _receive(repo: Repository, stored: Stored, depot: Depot) -> None:
    """Passes over a bundle that brings nothing new, or that builds on what is not here."""
    manifest: Manifest = stored[1]
    missing = bundles.lacking(repo, (*manifest.commits, *manifest.needs))
    if missing and missing.isdisjoint(manifest.needs):
        with tempfile.TemporaryDirectory(dir=repo.common_dir) as scratch:
            depot.download(stored[0], Path(scratch, "bundle"))
            bundles.read(repo, manifest, Path(scratch, "bundle"))

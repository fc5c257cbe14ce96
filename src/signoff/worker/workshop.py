"""A run's folder on a worker: its store, its copies, and its agents while they live."""

import asyncio
import contextlib
import hashlib
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from signoff import atomic, disk, git, lessons, sandbox
from signoff.config import user
from signoff.config.project import Project
from signoff.copies import dependencies
from signoff.copies.copy import Copy, discard
from signoff.copies.store import Store
from signoff.errors import SignoffError
from signoff.gate import discovery
from signoff.gate.discovery import idle
from signoff.sandbox import Sandbox
from signoff.worker import resting
from signoff.worker.conversation import Conversation
from signoff.worker.jobs import Site


class Workshop:
    def __init__(self, home: Path, site: Site, env: Mapping[str, str], copies: Path) -> None:
        self.site, self.env = site, env
        self.folder, self._copies = home / "runs" / site.run, copies
        self.cache = home / "cache" / hashlib.sha256(site.checkout.encode()).hexdigest()[:12]
        self.conversations: dict[str, Conversation] = {}
        self._stay: contextlib.ExitStack | None = None
        self._entering = asyncio.Lock()

    @contextlib.contextmanager
    def occupied(self) -> Iterator[None]:
        """Retention keeps out meanwhile. To enter waits until it has left."""
        with disk.using(self.folder), disk.using(self.cache):
            resting.end(self.folder)
            if self._copies.parent != self.folder and not (link := self.folder / resting.ELSEWHERE).is_symlink():
                with contextlib.suppress(FileExistsError):
                    link.symlink_to(self._copies.parent)
            yield

    async def occupy(self, is_rebuilt: bool) -> None:
        """Until `vacate`, since agents live on between jobs. `is_rebuilt`: a missing store would be made again."""
        async with self._entering:
            if not self._stay:
                await asyncio.to_thread((stay := contextlib.ExitStack()).enter_context, self.occupied())
                self._stay = stay
        if resting.is_forgotten(self.folder) and not is_rebuilt:
            raise SignoffError(resting.GONE.format(self.site.run))

    def vacate(self) -> None:
        if stay := self._stay:
            self._stay = None
            stay.close()

    @cached_property
    def store(self) -> Store:
        """`travel.arrive` sets another where the checkout is not simply at the site's path."""
        return Store(self.folder / "store", git.find(Path(self.site.checkout), self.env))

    @cached_property
    def lessons(self) -> list[lessons.Lesson]:
        return lessons.committed(self.store.git, self.store.origin.start)

    @cached_property
    def project(self) -> Project:
        """The settings at the run's start."""
        return discovery.settings(self.store.git, self.store.origin.start)

    def copy(self, name: str) -> Copy:
        return Copy(self.store, self._copies / name)

    def make_copy(self, name: str, commit: str, cancel: threading.Event) -> tuple[Copy, Sandbox]:
        """A fresh copy with its dependencies, and the sandbox for its checks."""
        copy, settings = self.copy(name), user.load().sandbox
        copy.check_out(commit)
        box = sandbox.create(self.site.sandbox, settings, self.env, folder=copy.folder, cache=self.cache / "checks")
        box = box.changed(read=[self.store.checkout.root], env={"SIGNOFF_RUN": self.site.run})
        start = self.store.origin.start
        unneeded = idle.projects(self.store.git, (start, {}), (commit, {}))
        box = dependencies.prepare(copy, box, self.project.setup, cancel, unneeded)
        # With the checkout out of sight, a stray path to it fails a check instead of passing it on the wrong code.
        return copy, box.changed(hidden=[self.store.checkout.root], network=settings.network is True)

    def bring_to(self, name: str, commit: str, cancel: threading.Event) -> Copy:
        """An agent's copy, at `commit`. One that is there already keeps whatever was done in it since."""
        copy = self.copy(name)
        position, parked = copy.folder / resting.POSITION, copy.folder.with_suffix(resting.PARKED)
        if parked.exists() and not position.exists():
            self._unpark(copy, parked.read_text().split(), cancel)
            parked.unlink()
        if not position.exists():  # No agent has worked there, so nothing in it is work.
            self.make_copy(name, commit, cancel)
        elif commit not in position.read_text().split():
            copy.move_to(commit)
        else:
            return copy
        self.note_position(copy, commit)
        return copy

    def _unpark(self, copy: Copy, position: list[str], cancel: threading.Event) -> None:
        """Makes again a copy that retention deleted."""
        try:
            self.make_copy(copy.folder.name, position[-1], cancel)
        except dependencies.SetupFailed:  # That may be what the agent is to mend.
            self.make_copy(copy.folder.name, self.store.origin.start, cancel)
            copy.move_to(position[-1])
        self.note_position(copy, *position)

    def note_position(self, copy: Copy, *commits: str) -> None:
        """The commits by which the hub may refer to the copy's files: the last turn's start, and its result."""
        atomic.write(copy.folder / resting.POSITION, " ".join(commits).encode())

    async def dismiss(self, copy: str | None = None) -> None:
        """Ends the agents that work in one copy, or all."""
        leaving = [c for c in self.conversations.values() if copy in (None, c.seat.copy.folder.name)]
        await asyncio.gather(*(conversation.close() for conversation in leaving))

    def clean(self, copy: str = "*") -> None:
        """Deletes copies, but keeps what a follow-up needs: the store, receipts, and the agents' memory."""
        clean(self._copies, copy)


def clean(copies: Path, copy: str = "*") -> None:
    for parked in copies.glob(copy + resting.PARKED):
        parked.unlink()
    for folder in copies.glob(copy):
        (folder / resting.POSITION).unlink(missing_ok=True)
        discard(folder)

"""A run's folder on a worker: its store, its copies, and its agents while they live."""

import asyncio
import hashlib
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from signoff import atomic, git, lessons, sandbox
from signoff.config import user
from signoff.copies import dependencies
from signoff.copies.copy import Copy, remove
from signoff.copies.store import Store
from signoff.gate import discovery
from signoff.sandbox import Sandbox
from signoff.worker.conversation import Conversation
from signoff.worker.jobs import Site


class Workshop:
    def __init__(self, home: Path, site: Site, env: Mapping[str, str], copies: Path) -> None:
        self.site, self.env = site, env
        self.folder, self._copies = home / "runs" / site.run, copies
        self.cache = home / "cache" / hashlib.sha256(site.checkout.encode()).hexdigest()[:12]
        self.conversations: dict[str, Conversation] = {}

    @cached_property
    def store(self) -> Store:
        """`travel.arrive` sets another where the checkout is not simply at the site's path."""
        return Store(self.folder / "store", git.find(Path(self.site.checkout), self.env))

    @cached_property
    def lessons(self) -> list[lessons.Lesson]:
        return lessons.committed(self.store.git, self.store.origin.start)

    def copy(self, name: str) -> Copy:
        return Copy(self.store, self._copies / name)

    def make_copy(self, name: str, commit: str, cancel: threading.Event) -> tuple[Copy, Sandbox]:
        """A fresh copy with its dependencies, and the sandbox for its checks."""
        copy, settings = self.copy(name), user.load().sandbox
        copy.check_out(commit)
        box = sandbox.create(self.site.sandbox, settings, self.env, folder=copy.folder, cache=self.cache / "checks")
        box = box.changed(read=[self.store.checkout.root], env={"SIGNOFF_RUN": self.site.run})
        box = dependencies.prepare(copy, box, discovery.settings(self.store.git, self.store.origin.start).setup, cancel)
        # With the checkout out of sight, a stray path to it fails a check instead of passing it on the wrong code.
        return copy, box.changed(hidden=[self.store.checkout.root], network=settings.network is True)

    def bring_to(self, name: str, commit: str, cancel: threading.Event) -> Copy:
        """An agent's copy, at `commit`. One that is there already keeps whatever was done in it since."""
        copy = self.copy(name)
        position = copy.folder / "position"
        if not position.exists():  # No agent has worked there, so nothing in it is work.
            self.make_copy(name, commit, cancel)
        elif commit not in position.read_text().split():
            copy.move_to(commit)
        else:
            return copy
        self.note_position(copy, commit)
        return copy

    def note_position(self, copy: Copy, *commits: str) -> None:
        """The commits by which the hub may refer to the copy's files: the last turn's start, and its result."""
        atomic.write(copy.folder / "position", " ".join(commits).encode())

    async def dismiss(self, copy: str | None = None) -> None:
        """Ends the agents that work in one copy, or all."""
        leaving = [c for c in self.conversations.values() if copy in (None, c.seat.copy.folder.name)]
        await asyncio.gather(*(conversation.close() for conversation in leaving))

    def clean(self, copy: str = "*") -> None:
        """Deletes copies, but keeps what a follow-up needs: the store, receipts, and the agents' memory."""
        clean(self._copies, copy)


def clean(copies: Path, copy: str = "*") -> None:
    for folder in copies.glob(copy):
        (folder / "position").unlink(missing_ok=True)
        remove(folder)

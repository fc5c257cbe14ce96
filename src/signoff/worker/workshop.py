"""A run's folder on a worker: its store, its copies, and its agents while they live."""

import hashlib
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from signoff import git, sandbox
from signoff.config import user
from signoff.copies import dependencies
from signoff.copies.copy import Copy, remove
from signoff.copies.store import Store
from signoff.gate import discovery
from signoff.sandbox import Sandbox
from signoff.worker.jobs import Site

if TYPE_CHECKING:
    from signoff.worker.conversation import Conversation


class Workshop:
    def __init__(self, home: Path, site: Site, env: Mapping[str, str]) -> None:
        self.site, self.env = site, env
        self.folder = home / "runs" / site.run
        self.cache = home / "cache" / hashlib.sha256(site.checkout.encode()).hexdigest()[:12]
        self.conversations: dict[str, Conversation] = {}

    @cached_property
    def store(self) -> Store:
        return Store(self.folder / "store", git.find(Path(self.site.checkout), self.env))

    def copy(self, name: str) -> Copy:
        return Copy(self.store, self.folder / "copies" / name)

    def make_copy(self, name: str, commit: str, cancel: threading.Event) -> tuple[Copy, Sandbox]:
        """A fresh copy with its dependencies, and the sandbox for its checks."""
        copy, settings = self.copy(name), user.load().sandbox
        copy.check_out(commit)
        box = sandbox.create(self.site.sandbox, settings, self.env, folder=copy.folder, cache=self.cache / "checks")
        box = box.changed(read=[self.store.checkout.root], env={"SIGNOFF_RUN": self.site.run})
        box = dependencies.prepare(copy, box, discovery.settings(self.store.git, self.store.origin.start).setup, cancel)
        # With the checkout out of sight, a stray path to it fails a check instead of passing it on the wrong code.
        return copy, box.changed(hidden=[self.store.checkout.root], network=settings.network is True)

    def is_ready(self, copy: Copy) -> bool:
        """Whether an agent may work there. Until then nothing in it is work, and it may be made afresh."""
        return (copy.folder / "ready").exists()

    def mark_ready(self, copy: Copy) -> None:
        (copy.folder / "ready").touch()

    def copies(self) -> list[Copy]:
        return [self.copy(ready.parent.name) for ready in self.folder.glob("copies/*/ready")]

    def clean(self) -> None:
        """Deletes the copies, but keeps what a follow-up needs: the store, receipts, and the agents' memory."""
        for copy in self.copies():
            (copy.folder / "ready").unlink()
        remove(self.folder / "copies")

"""Copies and sandboxes made through the library, with no hub."""

import itertools
import os

import pytest

from signoff import git, sandbox
from signoff.config.user import SandboxSettings
from signoff.copies import dependencies
from signoff.copies.copy import Copy
from signoff.copies.store import Store
from support.machine import Machine


class Bench(Machine):
    """A machine on which copies are made through the library, as a worker makes them."""

    numbers = itertools.count()

    def checkout(self, repo):
        return git.find(repo.root, self.env)

    def copy(self, repo) -> Copy:
        store = Store(self.state / f"store-{next(self.numbers)}", self.checkout(repo))
        return self.again(store, store.origin.start)

    def again(self, store, commit) -> Copy:
        copy = Copy(store, self.state / f"copy-{next(self.numbers)}")
        copy.check_out(commit)
        return copy

    def prepare(self, copy, backend="none", setup=None, **settings):
        cache = self.state / "cache"
        box = sandbox.create(backend, SandboxSettings(**settings), self.env, folder=copy.folder, cache=cache)
        root = copy.store.checkout.root
        return dependencies.prepare(copy, box.changed(read=[root]), setup).changed(hidden=[root])


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (folder := tmp_path / "a b é").mkdir()
    made = Bench(folder)
    made.env |= {name: value for name, value in os.environ.items() if name.startswith(("SSL_", "PIP_", "NODE_EXTRA"))}
    made.env["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    monkeypatch.setenv("SIGNOFF_HOME", str(made.state))
    return made

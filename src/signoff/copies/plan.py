"""What an ecosystem asks for, to make a copy ready."""

from collections.abc import Sequence
from typing import NamedTuple

from signoff.copies.copy import Copy
from signoff.errors import SignoffError


class SetupFailed(SignoffError):
    """An installer or the set-up command failed, which says nothing about the tests."""


class Plan(NamedTuple):
    bring: Sequence[str] = ()
    """Untracked paths to copy from the user's checkout."""
    commands: Sequence[tuple[str, Sequence[str]]] = ()
    """Installers to run in the sandbox, each with its folder."""


def changed(copy: Copy, manifests: Sequence[str]) -> bool:
    """Whether files of these names differ from the user's, so that what the user installed may no longer fit."""
    start = copy.store.origin.start
    patterns = [f":(glob)**/{name}" for name in manifests]
    return copy.head != start and bool(copy.git.run("diff-tree", "-r", "--name-only", start, "HEAD", "--", *patterns))

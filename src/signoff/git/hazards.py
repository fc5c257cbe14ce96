"""Makes a tree that an agent's code has written safe for our git to read."""

import contextlib
import os
import stat
from collections.abc import Iterator

from signoff.git import Repository

ASIDE = ".git.set-aside"
"""The name that a nested `.git` has meanwhile."""
# Git opens these wherever it finds them, and would wait on a named pipe for ever.
_OPENED = frozenset((".gitignore", ".gitattributes", ".gitmodules"))
# Large, and git is told to pass over them.
_UNVISITED = frozenset(("node_modules", ".venv", ".tox", ".nox", "__pycache__"))


@contextlib.contextmanager
def defused(repo: Repository) -> Iterator[None]:
    """Meanwhile a repository inside an untrusted tree is a plain folder, whose `.git` is never opened."""
    nests = [] if repo.trusted else _sweep(str(repo.root))
    for folder in nests:
        _rename(folder, ".git", ASIDE)
    try:
        yield
    finally:
        for folder in nests:
            _rename(folder, ASIDE, ".git")


def _sweep(root: str) -> list[str]:
    """Deletes pipes that git would open, unlocks folders, and returns those that hold a repository."""
    nests, folders = [], [root]
    for folder in folders:
        with contextlib.suppress(OSError):
            if not os.access(folder, os.R_OK | os.X_OK):
                os.chmod(folder, stat.S_IRWXU)
            for entry in list(os.scandir(folder)):
                if entry.name in (".git", ASIDE):
                    nests += [folder] * (folder != root)
                elif entry.is_dir(follow_symlinks=False):
                    folders += [entry.path] * (entry.name not in _UNVISITED)
                elif entry.name in _OPENED and not (entry.is_symlink() or entry.is_file()):
                    os.unlink(entry)
    return nests


def _rename(folder: str, old: str, new: str) -> None:
    with contextlib.suppress(OSError):
        if not os.access(folder, os.W_OK):
            os.chmod(folder, stat.S_IRWXU)
        os.rename(f"{folder}/{old}", f"{folder}/{new}")

"""Sets git to compare a working tree. It imports little, so that a command can load the rest while git works."""

import os
from collections.abc import Sequence
from pathlib import Path

from signoff.git import GitError, Repository, finish, for_finding, staging

_NAMES = ("main", "master", "trunk")
REMOTE = tuple(f"refs/remotes/{remote}/{name}" for remote in ("origin", "upstream") for name in ("HEAD", *_NAMES))
LOCAL = tuple(f"refs/heads/{name}" for name in _NAMES)
UPSTREAM = "@{upstream}"
# The user's configuration may tell git to believe in less than the whole status of a file.
_STRICT = ("-c", "core.trustctime=true", "-c", "core.checkStat=default")


class Look:
    """Two git processes at work, for `snapshot.take` to collect. Whatever folder they start in, they see all."""

    def __init__(self, repo: Repository) -> None:
        others = repo.start(
            *_STRICT, "ls-files", "-z", "--full-name", "-o", "--exclude-standard", *staging.NO_LITTER, ":/"
        )
        # Git gives up at an upstream that is not set, so that is asked last.
        self.commits = resolve(repo, ["HEAD", *REMOTE, *LOCAL, UPSTREAM])
        self.tree = self.commits.get("HEAD") or repo.text("hash-object", "-t", "tree", "--stdin", ok=(0, 128))
        """What the files are compared with: HEAD, or the empty tree."""
        submodules = f"--ignore-submodules={'dirty' if repo.trusted else 'all'}"
        tracked = repo.start(*_STRICT, "diff-index", "-z", "--no-renames", submodules, self.tree, "--")
        self._working, self._listings = [others, tracked], list[bytes]()

    def listings(self) -> list[bytes]:
        """Of the untracked files, and of the tracked ones that differ. They can be had again, as they were then."""
        working, self._working = self._working, []
        self._listings = [finish(process) for process in working] or self._listings
        if not self._listings:
            raise GitError("git has failed to read it before.")
        return self._listings


def here() -> Look:
    """At the checkout that holds the current folder, before that has been found."""
    return Look(Repository(Path(), Path(), Path(), for_finding(os.environ)))


def is_nested() -> bool:
    """Whether the current folder may be in a repository that lies in another's working tree."""
    folders = (here := Path.cwd(), *here.parents)
    return sum(any(os.path.lexists(folder / name) for name in (".git", "HEAD")) for folder in folders) > 1


def resolve(repo: Repository, names: Sequence[str]) -> dict[str, str]:
    """The commits of those names that exist."""
    question = os.fsencode("".join(f"{name}^{{commit}}\n" for name in names))
    answers = repo.text("cat-file", "--batch-check=%(objectname)", input=question, ok=(0, 128)).split("\n")
    return {name: answer for name, answer in zip(names, answers, strict=False) if answer.isalnum()}

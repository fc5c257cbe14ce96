"""The repositories that one caller may ask about, each with a base that the caller cannot choose."""

import contextlib
from pathlib import Path

from signoff import inside
from signoff.errors import SignoffError
from signoff.git import Repository
from signoff.inside import memory, vetting


class Projects:
    def __init__(self, start: Path) -> None:
        """The base is fixed now, before the agent can commit."""
        self._start = start.resolve()
        self._first: Repository | None = None
        self._bases: dict[Path, str | None] = {}
        with contextlib.suppress(SignoffError, OSError):  # Each call tells what is wrong.
            self._first = vetting.locate(start)
            self._bases[self._first.root] = inside.default_base(self._first)

    def find(self, folder: str) -> tuple[Repository, str | None]:
        """The repository that holds `folder`, and its base."""
        if "\0" in folder or not (path := self._start / folder).is_dir():
            raise SignoffError(f"{folder!r} is not a folder.")
        repo = self._first if self._first and not folder else vetting.locate(path)
        if repo.root not in self._bases:
            self._bases[repo.root] = self._admit(repo)
        return repo, self._bases[repo.root]

    def _admit(self, repo: Repository) -> str | None:
        """Checks may write to the repository that they run in, so it must be one that the agent was given."""
        if watch := memory.latest(repo):
            return watch.base
        if self._first and repo.common_dir == self._first.common_dir and self._first.root in self._bases:
            return self._bases[self._first.root]
        if repo.root.is_relative_to(self._start) or self._start.is_relative_to(repo.root):
            return inside.default_base(repo)
        raise SignoffError(f"{repo.root} is outside {self._start}, where this server was started.")

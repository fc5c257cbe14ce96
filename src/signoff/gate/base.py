"""The commit that a change is measured against."""

import os

from signoff.errors import SignoffError
from signoff.gate.state import State
from signoff.git import Repository

_NAMES = ("main", "master", "trunk")
_REMOTE = tuple(f"refs/remotes/{remote}/{name}" for remote in ("origin", "upstream") for name in ("HEAD", *_NAMES))
_LOCAL = tuple(f"refs/heads/{name}" for name in _NAMES)
_UPSTREAM = "@{upstream}"


def resolve(repo: Repository, given: str | None) -> dict[str, str]:
    """The commits of HEAD and of the names that the base may come from, as far as they exist."""
    # Git gives up at an upstream that is not set, so that is asked last.
    names = ["HEAD", *([*_REMOTE, *_LOCAL, _UPSTREAM] if given is None else [given])]
    question = os.fsencode("".join(f"{name}^{{commit}}\n" for name in names))
    answers = repo.text("cat-file", "--batch-check=%(objectname)", input=question, ok=(0, 128)).split("\n")
    return {name: answer for name, answer in zip(names, answers, strict=False) if answer.isalnum()}


def choose(repo: Repository, state: State, given: str | None, commits: dict[str, str]) -> str | None:
    """None in a repository with no commit."""
    head = commits.get("HEAD")
    if given is not None and given not in commits:
        raise SignoffError(f"The base {given!r} is no commit here. Check its name, or fetch it.")
    if given is not None and (commits[given] == given or not head):
        return commits[given]
    # The default branch goes before the branch's own upstream, or pushing would hide a change.
    local = [name for name in _LOCAL if name in commits][:1]
    names = [given] if given else [*_REMOTE, *(name for name in local if commits[name] != head), _UPSTREAM]
    name = next((name for name in names if name in commits), None)
    if not head or not name or commits[name] == head:
        return head
    return state.memo(f"fork:{head}:{commits[name]}", str, lambda: _fork(repo, head, name, commits[name]))


def _fork(repo: Repository, head: str, name: str, tip: str) -> str:
    if commit := repo.text("merge-base", head, tip, ok=(0, 1)):
        return commit
    shallow = " This clone is shallow: run `git fetch --unshallow`." * (repo.common_dir / "shallow").exists()
    raise SignoffError(f"HEAD shares no history with {name}.{shallow} `--base` can name another commit.")

"""The commit that a change is measured against."""

from collections.abc import Mapping

from signoff.errors import SignoffError
from signoff.gate.looking import LOCAL, REMOTE, UPSTREAM
from signoff.gate.state import State
from signoff.git import Repository


def choose(repo: Repository, state: State, given: str | None, commits: Mapping[str, str]) -> str | None:
    """`commits` are those of a `Look`. None in a repository with no commit."""
    head = commits.get("HEAD")
    if given is None:
        # The default branch goes before the branch's own upstream, or pushing would hide a change.
        local = [name for name in LOCAL if name in commits][:1]
        names = [*REMOTE, *(name for name in local if commits[name] != head), UPSTREAM]
        name = next((name for name in names if name in commits), "HEAD")
        tip = commits.get(name)
    else:
        name, tip = given, head if given == head else _commit(repo, state, given)
    if given is not None and not tip:
        raise SignoffError(f"The base {given!r} is no commit here. Check its name, or fetch it.")
    if not head or not tip or tip in (head, given):
        return tip if given else head
    return state.memo(f"fork:{head}:{tip}", str, lambda: _fork(repo, head, name, tip))


def _commit(repo: Repository, state: State, name: str) -> str | None:
    """A full id names the same commit for ever, and each look at a run's tree asks for one."""
    if state.get(key := f"commit:{name!a}", bool):
        return name
    if (found := repo.resolve(f"{name}^{{commit}}")) == name:
        state.put({key: True})
    return found


def _fork(repo: Repository, head: str, name: str, tip: str) -> str:
    if commit := repo.text("merge-base", head, tip, ok=(0, 1)):
        return commit
    shallow = " This clone is shallow: run `git fetch --unshallow`." * (repo.common_dir / "shallow").exists()
    raise SignoffError(f"HEAD shares no history with {name}.{shallow} `--base` can name another commit.")

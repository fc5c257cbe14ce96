"""Records a working tree as a git tree, by way of an index that is not the user's."""

import contextlib
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from signoff.git import Repository, finish, hazards, nul_joined

LITTER = (
    *("__pycache__/", "*.py[co]", "*.egg-info/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
    *(".coverage", ".coverage.*", "htmlcov/", ".tox/", ".nox/", ".venv", "node_modules", ".nyc_output/"),
    *(".eslintcache", ".turbo/", "*.tsbuildinfo", ".DS_Store", ".pnpm-store/", hazards.ASIDE),
)
"""What tools leave behind. Untracked, it is never part of a change, whether or not the project ignores it."""
NO_LITTER = tuple(f"--exclude={pattern}" for pattern in LITTER)
_TEMPLATES = ("example", "sample", "template", "dist")
SECRET_FILES = (".env", ".env.*", *(f"!.env.{ending}" for ending in _TEMPLATES))
"""Untracked, these are never committed."""
_SECRET = re.compile(rf"(^|/)\.env(\.(?!({'|'.join(_TEMPLATES)})$)[^/]*)?(/|$)")
# Whatever the user has set: no setting may hide an edit, refuse a file, or write beside the user's index.
_PLAIN = (
    *("-c", "core.splitIndex=false", "-c", "core.ignoreStat=false"),
    *("-c", "core.trustctime=true", "-c", "core.checkStat=default", "-c", "core.safecrlf=false"),
)


def is_secret(name: str) -> bool:
    """Whether `SECRET_FILES` matches this path."""
    return bool(_SECRET.search(name))


def borrow_index(repo: Repository, index: Path) -> Repository:
    """The repository on a copy of its index, in which no flag hides an edit."""
    import shutil  # The gate needs this module at once, and this import never.

    with contextlib.suppress(FileNotFoundError):
        # The time of the index tells git which entries it must not trust.
        shutil.copy2(repo.env.get("GIT_INDEX_FILE") or repo.git_dir / "index", index)
    repo = repo.using(GIT_INDEX_FILE=index)
    clear_flags(repo)
    return repo


def clear_flags(repo: Repository) -> None:
    flagged = [entry for entry in repo.names(*_PLAIN, "ls-files", "-z", "-v") if entry[0] in "hsS"]
    # A skipped file that is absent belongs to a sparse checkout; it was not deleted.
    if names := [entry[2:] for entry in flagged if entry[0] == "h" or os.path.lexists(repo.root / entry[2:])]:
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            update_index(repo, names, flag)


def stage(
    repo: Repository,
    left_out: Collection[str] = (),
    forced: Iterable[str] = (),
    screen: Callable[[list[str]], list[str]] = list,
) -> str:
    """Brings the index up to the working tree and returns its tree.

    `left_out` are untracked paths to pass over, and `forced` are files to take although they are ignored.
    `screen` is given the changed files before git reads them, and returns those that it may.
    Not `git add`, which runs git inside nested repositories, under their own configuration.
    """
    with hazards.defused(repo):
        comparing = repo.start(*_PLAIN, "diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
        added = [name for name in _untracked(repo) if not under(name, left_out)]
        fields = os.fsdecode(finish(comparing)).split("\0")
        changes = dict(zip(fields[1::2], fields[0::2], strict=False))
        gone = {name for name, status in changes.items() if status == "D" or not _recordable(repo, name)}
        if gone:
            update_index(repo, gone, "--force-remove")
        added = [name for name in (*added, *forced) if _recordable(repo, name)]
        if present := screen([*(name for name in changes if name not in gone), *added]):
            update_index(repo, present, "--add", "--remove", "--replace")
        # A partial clone lacks the files outside its sparse checkout.
        return repo.text(*_PLAIN, "write-tree", "--missing-ok")


def untracked(repo: Repository) -> list[str]:
    """Files that git would add, less litter and secrets. A repository that an agent made counts as a plain folder."""
    with hazards.defused(repo):
        return _untracked(repo)


def environments(root: Path, names: Iterable[str]) -> set[str]:
    """The virtual environments among these files. One may have any name, and ignores itself only since Python 3.13."""
    folders = (name.removesuffix("/pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
    return {folder for folder in folders if os.path.lexists(root / folder / "bin/python")}


def under(name: str, paths: Collection[str]) -> bool:
    """Whether `name` is one of `paths`, or lies in one."""
    while name and name not in paths:
        name = name.rpartition("/")[0]
    return bool(name)


def update_index(repo: Repository, names: Iterable[str], *options: str) -> None:
    repo.run(*_PLAIN, "update-index", *options, "-z", "--stdin", input=nul_joined(names))


def _untracked(repo: Repository) -> list[str]:
    listed = repo.names(*_PLAIN, "ls-files", "-z", "--others", "--exclude-standard", *NO_LITTER)
    venvs = environments(repo.root, listed)
    # Secrets are not passed to git, where the exceptions would override the project's own ignore rules.
    return [name for name in listed if not (name.endswith("/") or is_secret(name) or under(name, venvs))]


def _recordable(repo: Repository, name: str) -> bool:
    """False for a pipe or a socket, at which git would stop. A file that an agent locked is unlocked."""
    path = f"{repo.root}/{name}"
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return False
    if stat.S_ISREG(mode) and not mode & stat.S_IRUSR and not repo.trusted:
        os.chmod(path, mode | stat.S_IRUSR)
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode) or stat.S_ISDIR(mode)

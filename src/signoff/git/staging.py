"""Records a working tree as a git tree, by way of an index that is not the user's."""

import contextlib
import os
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from signoff.git import Repository, finish, nul_joined

LITTER = (
    *("__pycache__/", "*.py[co]", "*.egg-info/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
    *(".coverage", ".coverage.*", "htmlcov/", ".tox/", ".nox/", ".venv", "node_modules", ".nyc_output/"),
    *(".eslintcache", ".turbo/", "*.tsbuildinfo", ".DS_Store"),
)
"""What tools leave behind. Untracked, it is never part of a change, whether or not the project ignores it."""
SECRET_FILES = (".env", ".env.*", "!.env.example", "!.env.sample", "!.env.template", "!.env.dist")
"""Untracked, these are never committed."""


def borrow_index(repo: Repository, index: Path) -> Repository:
    """The repository on a copy of its index, in which no flag hides an edit."""
    with contextlib.suppress(FileNotFoundError):
        # The time of the index tells git which entries it must not trust.
        shutil.copy2(repo.env.get("GIT_INDEX_FILE") or repo.git_dir / "index", index)
    repo = repo.using(GIT_INDEX_FILE=index)
    flagged = [entry for entry in repo.names("ls-files", "-z", "-v") if entry[0] in "hsS"]
    # A skipped file that is absent belongs to a sparse checkout; it was not deleted.
    if names := [entry[2:] for entry in flagged if entry[0] == "h" or os.path.lexists(repo.root / entry[2:])]:
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            _update_index(repo, names, flag)
    return repo


def stage(repo: Repository, left_out: Collection[str] = ()) -> str:
    """Brings the index up to the working tree and returns its tree. `left_out` are untracked paths to pass over.

    Not `git add`, which runs git inside nested repositories, under their own configuration.
    """
    submodules = f"--ignore-submodules={'dirty' if repo.trusted else 'all'}"
    comparing = repo.start("diff-files", "-z", "--name-status", "--no-renames", submodules)
    added = [name for name in untracked(repo) if not _under(name, left_out)]
    fields = os.fsdecode(finish(comparing)).split("\0")
    changes = list(zip(fields[0::2], fields[1::2], strict=False))
    if gone := [name for status, name in changes if status == "D"]:
        _update_index(repo, gone, "--force-remove")
    if present := [*(name for status, name in changes if status != "D"), *added]:
        _update_index(repo, present, "--add", "--remove", "--replace")
    return repo.text("-c", "core.splitIndex=false", "write-tree")


def untracked(repo: Repository) -> list[str]:
    """Files that git would add, less litter and secrets. A repository that an agent made counts as a plain folder."""
    from pathspec import GitIgnoreSpec

    listed = repo.names("ls-files", "-z", "--others", "--exclude-standard", *(f"--exclude={p}" for p in LITTER))
    # Not passed to git, where the exceptions would override the project's own ignore rules.
    secret = GitIgnoreSpec.from_lines(SECRET_FILES)
    names = [name for name in listed if not name.endswith("/") and not secret.match_file(name)]
    for folder in (name for name in listed if name.endswith("/") and not repo.trusted):
        root = repo.root / folder
        nested = Repository(root, repo.git_dir, repo.common_dir, repo.env, trusted=False)
        empty = repo.git_dir / "no-index"
        names += [folder + name for name in untracked(nested.using(GIT_WORK_TREE=root, GIT_INDEX_FILE=empty))]
    return names


def _under(name: str, paths: Collection[str]) -> bool:
    return bool(paths) and (name in paths or any(str(parent) in paths for parent in PurePosixPath(name).parents))


def _update_index(repo: Repository, names: list[str], *options: str) -> None:
    repo.run("-c", "core.splitIndex=false", "update-index", *options, "-z", "--stdin", input=nul_joined(names))

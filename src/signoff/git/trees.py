"""New trees from old ones, with no working tree involved."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from signoff.git import GitError, Repository, finish, nul_joined, staging


class MergedTree(NamedTuple):
    tree: str
    conflicts: tuple[str, ...]


def merge(repo: Repository, ours: str, theirs: str) -> MergedTree:
    """A three-way merge of two commits. A text file in `conflicts` holds conflict markers."""
    try:
        output = repo.run("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs, ok=(0, 1))
    except GitError as error:
        if "usage:" in str(error) or "unknown rev" in str(error):
            raise GitError("Merging needs git 2.38 or later. Install a newer git.") from None
        raise
    if not output:
        raise GitError(f"git cannot merge {ours} and {theirs}: one of them is not a commit.")
    tree, *conflicts = filter(None, os.fsdecode(output).split("\0"))
    return MergedTree(tree, tuple(conflicts))


def sizes(repo: Repository, old: str, new: str) -> list[tuple[str, int | None, int | None]]:
    """Each path that differs, with the lines that were added and removed; None for a binary file."""
    rows = (row.split("\t", 2) for row in repo.names("diff-tree", "-r", "-z", "--numstat", old, new))
    return [(path, None, None) if added == "-" else (path, int(added), int(removed)) for added, removed, path in rows]


def mix(repo: Repository, tree: str, other: str, paths: Collection[str]) -> str:
    """`tree`, with these files and folders as they are in `other`; what `other` lacks there is deleted."""
    wanted = {path.rstrip("/") for path in paths}
    with tempfile.TemporaryDirectory() as scratch:
        repo = repo.using(GIT_INDEX_FILE=Path(scratch, "index"))
        reading = repo.start("-c", "core.splitIndex=false", "read-tree", tree)
        fields = repo.names("diff-tree", "-r", "-z", tree, other)
        finish(reading)
        changes = ((change.split(), name) for change, name in zip(fields[0::2], fields[1::2], strict=True))
        entries = (f"{change[1]} {change[3]}\t{name}" for change, name in changes if staging.under(name, wanted))
        repo.run("-c", "core.splitIndex=false", "update-index", "-z", "--index-info", input=nul_joined(entries))
        return repo.text("write-tree", "--missing-ok")

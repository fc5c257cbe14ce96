"""Brings a result into the user's checkout."""

import os
import tempfile
from pathlib import Path

from signoff.errors import SignoffError
from signoff.git import GitError, Repository, staging


def apply(checkout: Repository, start: str, result: str) -> list[str]:
    """Merges the change from `start` to `result` into the working tree, whole or not at all. Returns the files written.

    The index and the branches stay as they are.
    """
    patch = checkout.run("diff-tree", "-p", "--binary", "--full-index", start, result)
    if not patch:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        present = staging.borrow_index(checkout, Path(scratch, "present"))
        now = staging.stage(present)
        merging = staging.borrow_index(present, Path(scratch, "merging"))
        try:
            merging.run("apply", "--cached", "--3way", "--whitespace=nowarn", input=patch)
        except GitError as error:
            raise SignoffError(
                f"Your checkout has changed in the same places, so nothing was applied.\n{error}"
            ) from None
        merged = merging.text("write-tree")
        fields = checkout.names("diff-tree", "-r", "-z", "--name-status", now, merged)
        changes = dict(zip(fields[1::2], fields[0::2], strict=True))
        # Git would overwrite an ignored file without a word.
        for name, status in changes.items():
            if status == "A" and os.path.lexists(checkout.root / name) and not (checkout.root / name).is_dir():
                raise SignoffError(f"Nothing was applied: it would overwrite {name}, which git ignores. Move it first.")
        present.run("read-tree", "-m", "-u", now, merged)
    return list(changes)

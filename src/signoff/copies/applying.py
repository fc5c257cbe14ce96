"""Brings a result into the user's checkout."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from signoff.errors import SignoffError
from signoff.git import Repository, staging, trees

_NOBODY = {f"GIT_{who}_{what}": "signoff" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def apply(checkout: Repository, start: str, result: str) -> list[str]:
    """Merges the change from `start` to `result` into the working tree, whole or not at all. Returns the files written.

    The index and the branches stay as they are.
    """
    result, record = (
        checkout.text("rev-parse", "--verify", f"{result}^{{commit}}"),
        checkout.git_dir / "signoff-applied",
    )
    with tempfile.TemporaryDirectory() as scratch:
        present = staging.borrow_index(checkout, Path(scratch, "index"))
        now = staging.stage(present)
        merged, conflicts = _merge(checkout, _base(checkout, start, result, now, record), now, result)
        if conflicts:
            raise SignoffError(
                "Your checkout has changed in the same places, so nothing was applied:\n  "
                + "\n  ".join(conflicts)
                + f"\nTo resolve it with git, commit your work and run: git merge {result[:12]}"
            )
        changes = _changes(checkout, now, merged)
        _refuse_to_overwrite(checkout.root, changes)
        if changes:
            # What changed outside a sparse checkout is written too, or it would be lost.
            staging.update_index(present, [name for name in changes if changes[name] != "A"], "--no-skip-worktree")
            whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
            present.run(*whole, "read-tree", "-m", "-u", "--no-recurse-submodules", now, merged)
    with open(record, "a") as file:
        file.write(f"{result}\n")
    return list(changes)


def _base(checkout: Repository, start: str, result: str, now: str, record: Path) -> str:
    """`start`, or the latest result that the checkout has taken since, less the files that it has given up again."""
    taken = set(record.read_text().split()) if record.exists() else set()
    commits = checkout.text("rev-list", "--topo-order", result, f"^{start}").split()
    unmerged = set(checkout.text("rev-list", "--ignore-missing", result, f"^{start}", "^HEAD").split())
    if not (earlier := next((commit for commit in commits if commit in taken or commit not in unmerged), None)):
        return start
    again, edited = _merge(checkout, start, now, earlier)
    return trees.mix(checkout, earlier, start, _changes(checkout, now, again).keys() - set(edited))


def _merge(checkout: Repository, base: str, ours: str, theirs: str) -> trees.MergedTree:
    """Before 2.40 git takes no merge base, so the three trees get a history of their own."""

    def commit(tree: str, *options: str) -> str:
        return checkout.using(**_NOBODY).text("commit-tree", "--no-gpg-sign", f"{tree}^{{tree}}", *options)

    root = commit(base)
    return trees.merge(checkout, commit(ours, "-p", root), commit(theirs, "-p", root))


def _changes(checkout: Repository, old: str, new: str) -> dict[str, str]:
    fields = checkout.names("diff-tree", "-r", "-z", "--name-status", old, new)
    return dict(zip(fields[1::2], fields[0::2], strict=True))


def _refuse_to_overwrite(root: Path, changes: Mapping[str, str]) -> None:
    """Git would overwrite, without a word, an ignored file that is in a new file's way."""
    for name in (name for name, status in changes.items() if status == "A"):
        for path in (*reversed(Path(name).parents), Path(name)):
            if os.path.islink(root / path) or not os.path.isdir(root / path):
                in_the_way = [path] if os.path.lexists(root / path) else []
                break
        else:
            in_the_way = [p.relative_to(root) for p in (root / name).rglob("*") if p.is_symlink() or not p.is_dir()]
        if kept := [path for path in in_the_way if changes.get(str(path)) != "D"]:
            raise SignoffError(f"Nothing was applied: it would overwrite {kept[0]}, which git ignores. Move it first.")

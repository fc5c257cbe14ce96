"""The user's files that no commit holds, and that a copy needs."""

import os
import shutil
import subprocess
from collections.abc import Iterable

from signoff import git
from signoff.copies.copy import Copy
from signoff.copies.plan import SetupFailed
from signoff.git import staging


def included(copy: Copy) -> list[str]:
    """What `.worktreeinclude` names, and the `.env` files that git does not ignore."""
    checkout = copy.store.checkout
    names = []
    if (rules := checkout.root / ".worktreeinclude").is_file():
        names += checkout.names("ls-files", "-z", "--others", "--ignored", "--directory", f"--exclude-from={rules}")
    if secrets := [name for name in copy.store.origin.ignored if staging.is_secret(name)]:
        ignored = checkout.names("check-ignore", "-z", "--stdin", input=git.nul_joined(secrets), ok=(0, 1))
        names += [name for name in secrets if name not in ignored]
    # Git also lists a folder whose content all matches, beside that content.
    parents = {name.rstrip("/").rpartition("/")[0] + "/" for name in names}

    def is_installed(name: str) -> bool:
        """A copied virtual environment would still point at the checkout, and part of a node_modules is no use."""
        parts = name.rstrip("/").split("/")
        above = (checkout.root.joinpath(*parts[: count + 1], "pyvenv.cfg") for count in range(len(parts)))
        return "node_modules" in parts or any(map(os.path.exists, above))

    return [name for name in names if name not in parents and not is_installed(name)]


def of_submodules(copy: Copy) -> list[str]:
    checkout = copy.store.checkout
    if not (checkout.root / ".gitmodules").is_file():
        return []
    own = set(checkout.names("ls-files", "-z"))
    return [name for name in checkout.names("ls-files", "-z", "--recurse-submodules") if name not in own]


def bring(copy: Copy, names: Iterable[str]) -> None:
    for name in (name.rstrip("/") for name in names):
        source = copy.store.checkout.root / name
        if not (os.path.lexists(source) and (target := copy.vacancy(name))):
            continue
        try:
            if source.is_symlink() or source.is_file():
                shutil.copy2(source, target, follow_symlinks=False)
            elif source.is_dir():
                # `cp` is several times faster than shutil on a node_modules, and clones blocks where it can.
                subprocess.run(["cp", "-RPp", source, target], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            reason = error.strerror if isinstance(error, OSError) else os.fsdecode(error.stderr).strip()[:500]
            raise SetupFailed(f"Cannot bring {name} into the copy: {reason}") from None

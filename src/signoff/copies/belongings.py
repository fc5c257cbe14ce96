"""The user's files that no commit holds, and that a copy needs."""

import os
import shutil
import subprocess
from collections.abc import Iterable

from signoff.copies.copy import Copy
from signoff.copies.plan import SetupFailed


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

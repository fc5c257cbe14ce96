"""Leads paths that point into the user's checkout into a copy instead."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from signoff.copies.copy import Copy

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")


def origins(copy: Copy) -> list[Path]:
    """The user's checkout and, if that is a linked worktree, the main one, whose environment it often shares."""
    checkout = copy.store.checkout
    return [checkout.root, *([checkout.common_dir.parent] if checkout.common_dir.name == ".git" else [])]


def remap(text: str, origins: Iterable[Path], root: Path, keep: str | None = None) -> str:
    """`text` with `root` in place of each of `origins`, but for the paths under `keep`."""
    end = r"(?![^/'\"\r\n,])"
    kept = f"(?!{re.escape(keep)}{end})" if keep else ""
    names = "|".join(map(re.escape, sorted(map(str, {*origins, root}), key=len, reverse=True)))
    return re.sub(rf"(?<![\w./-]){kept}({names}){end}", lambda _: str(root), text)


def searched(env: Mapping[str, str], origins: Iterable[Path], root: Path) -> dict[str, str]:
    """The search paths of `env`, remapped."""
    origins = list(origins)

    def led(entry: str) -> str:
        # A shell's paths keep the links by which the user came to the checkout.
        for form in (entry, os.path.realpath(entry)) if os.path.isabs(entry) else ():
            if (moved := remap(form, origins, root)) != form:
                return moved
        return entry

    return {name: os.pathsep.join(map(led, env[name].split(os.pathsep))) for name in _SEARCH_PATHS if name in env}

"""The parts of a checkout that git or an agent later runs with the user's rights, and which no check may write."""

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from signoff.git import Repository

_SETTINGS = (".claude", ".codex", ".kimi-code", ".dsh", ".gemini", ".opencode", ".mcp.json")
_OPENCODE = ("opencode.json", "opencode.jsonc")
_IF_PRESENT = (".git", ".husky", ".githooks", ".agents", ".cursor", *_OPENCODE)
_GIT_SETTINGS = (
    r"^(core\.(hookspath|fsmonitor)|include(if\..*)?\.path|filter\..*\.(clean|smudge|process)|hook\..*\.command)$"
)


class Guard(NamedTuple):
    frozen: set[Path]
    """To be read-only. Only what exists can be, so an empty folder stands in for each that is absent."""
    pinned: set[Path]
    """The folders above those, which would take them along if they were renamed."""


def survey(repo: Repository) -> Guard | None:
    """None when no mounts would do: the way there is a link, or git or Signoff may load any file."""
    root, path = repo.root.resolve(), repo.env.get("PATH", "").rstrip(os.pathsep)
    # Our own Python would import what a check wrote there: PYTHONPATH, or an editable install beside us.
    searched, prefix = (Path(entry).resolve() for entry in sys.path), Path(sys.prefix).resolve()
    if any(folder.is_relative_to(root) and not folder.is_relative_to(prefix) for folder in searched):
        return None
    # A folder named *.json may upset a check, so it stands in only where the file would be read.
    always = [*_SETTINGS, *path.split(os.pathsep), *(_OPENCODE if shutil.which("opencode", path=path) else ())]
    present: list[str | Path] = [*_IF_PRESENT, repo.git_dir, repo.common_dir, sys.prefix]
    fields = repo.names("config", "-z", "--show-origin", "--type=path", "--get-regexp", _GIT_SETTINGS, ok=(0, 1))
    for origin, (key, _, value) in zip(fields[::2], (field.partition("\n") for field in fields[1::2]), strict=True):
        if key.startswith("include"):
            file = Path(os.path.normpath((root / origin.removeprefix("file:")).parent / value))
            if root in file.parents and repo.common_dir not in file.parents and not file.exists():
                return None
            present.append(file)
        elif key.startswith(("filter", "hook")) and not value.startswith("git-lfs "):
            return None
        else:
            (always if key == "core.hookspath" else present).append(value)
    if (root / ".gitmodules").is_file():
        entries = repo.names("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$", ok=(0, 1, 128))
        # In one that is not checked out, a check could make the repository that `git status` then enters.
        folders = (root / entry.partition("\n")[2] for entry in entries)
        present += [folder / ".git" if (folder / ".git").exists() else folder for folder in folders]
    frozen = set()
    for name in (*always, *(name for name in present if os.path.lexists(root / name))):
        named, real = Path(os.path.normpath(root / name)), Path(os.path.realpath(root / name))
        if real == root or (root in named.parents and real != named):
            return None
        if root in real.parents:
            frozen.add(next(part for part in (real, *real.parents) if part.parent.exists()))
    above = {folder for path in frozen for folder in path.parents if root in folder.parents}
    return Guard(frozen, {folder for folder in above if frozen.isdisjoint((folder, *folder.parents))})


def tidy(folder: Path) -> None:
    """After a caller that was killed while its checks ran."""
    with furnished(folder, ()):
        pass


@contextlib.contextmanager
def furnished(folder: Path, paths: Collection[Path]) -> Iterator[None]:
    """Makes the absent ones of `paths` meanwhile.

    Callers share them and the private home, whose path must not change lest builds start over. The last one clears up.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "a+b", buffering=0) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            for path in paths:
                with contextlib.suppress(OSError):
                    path.mkdir()
                    lock.write(os.fsencode(f"{path}\0"))
            yield
        finally:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock.seek(0)
                for made in reversed(lock.read().split(b"\0")):
                    with contextlib.suppress(OSError):  # The user's agent may have put something there.
                        os.rmdir(made)
                lock.truncate(0)
                shutil.rmtree(folder / "private", ignore_errors=True)

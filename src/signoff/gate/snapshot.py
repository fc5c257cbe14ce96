"""What a working tree holds, told as its differences from the base. Nothing is written to the repository."""

import contextlib
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from signoff.errors import SignoffError
from signoff.gate import base
from signoff.gate.looking import Look
from signoff.gate.state import State, digest, place
from signoff.git import GitError, Repository, find, hazards, staging, unbound

LINK, SUBMODULE = "120000", "160000"
_INDEX_ENTRY = rb"(.) (\d+ \w+) \d\t([^\0]+)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):"
_SECOND = 10**9
_ARGUMENTS = 200


class Change(NamedTuple):
    old: str
    """The mode, a space, and git's id of the content; empty for a file that is absent."""
    new: str


class Snapshot(NamedTuple):
    head: str | None
    base: str | None
    changes: Mapping[str, Change]
    """By path, against the base: committed or not, untracked files included."""
    untracked: frozenset[str]
    touched: frozenset[str]
    """The files that are not as the index last saw them, even if their content is the same."""


class Unavailable(SignoffError):
    """The tree cannot be read."""


class _Reader:
    def __init__(self, repo: Repository, state: State, look: Look) -> None:
        self._repo, self._state, self._look = repo, state, look
        self._touched: set[str] = set()

    def snapshot(self, given_base: str | None) -> Snapshot:
        repo, state, look = self._repo, self._state, self._look
        try:
            others, tracked = look.listings()
            untracked = self._untracked(others)
            changes = self._uncommitted(tracked, untracked)
        except (GitError, PermissionError) as error:
            raise Unavailable(f"The working tree cannot be read: {error}") from None
        head, start = look.commits.get("HEAD"), base.choose(repo, state, given_base, look.commits)
        if start and start != head:
            query = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", start, look.tree, "--")
            for path, old, new in _differences(state.memo(f"diff:{start}:{head}", bytes, lambda: repo.run(*query))):
                changes[path] = Change(old, changes[path].new if path in changes else new)
        differing = {path: change for path, change in changes.items() if change.old != change.new}
        return Snapshot(head, start, differing, frozenset(untracked), frozenset(self._touched))

    def _untracked(self, listing: bytes) -> set[str]:
        """Less virtual environments, and less what checks made, for as long as it stays as they left it."""
        root, names = self._repo.root, listing.split(b"\0")[:-1]
        products = self._state.get(f"products:{place(self._repo)}", dict[bytes, str]) or {}
        kept = (n for n in names if n not in products or products[n] != signature(root / os.fsdecode(n)))
        paths = {os.fsdecode(name).rstrip("/") for name in kept}
        venvs = staging.environments(root, paths)
        return {path for path in paths if not staging.under(path, venvs)} if venvs else paths

    def _uncommitted(self, tracked: bytes, untracked: set[str]) -> dict[str, Change]:
        changes = {path: Change(old, new) for path, old, new in _differences(tracked)}
        # For a file that differs from the index, git gives a mode but no id.
        unread = {path: change.new[:6] for path, change in changes.items() if change.new.endswith("0" * 40)}
        for name, entry in _doubted(self._repo, self._state).items() if self._repo.trusted else ():
            path = os.fsdecode(name)
            changes.setdefault(path, Change(entry, entry))
            if not entry.startswith(SUBMODULE) or os.path.lexists(self._repo.root / path / ".git"):
                unread[path] = ""
        for path, entry in self._entries(unread | dict.fromkeys(untracked, "")).items():
            changes[path] = Change(changes[path].old if path in changes else "", entry)
        return changes

    def _entries(self, modes: Mapping[str, str]) -> dict[str, str]:
        entries = dict.fromkeys(modes, "")
        files: dict[str, os.stat_result] = {}
        for path in modes:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                status = os.lstat(full := f"{self._repo.root}/{path}")
                if stat.S_ISREG(status.st_mode):
                    files[path] = status
                elif stat.S_ISLNK(status.st_mode):
                    target = os.readlink(os.fsencode(full))
                    blob = hashlib.new(
                        "sha1" if len(self._look.tree) == 40 else "sha256", b"blob %d\0%s" % (len(target), target)
                    )
                    entries[path] = f"{LINK} {blob.hexdigest()}"
                elif os.path.lexists(f"{full}/.git"):
                    entries[path] = f"{SUBMODULE} {self._nested(path)}"
        self._touched.update(files)
        for path, blob_id in blob_ids(self._repo, self._state, files).items():
            entries[path] = f"{modes[path] or ('100755' if files[path].st_mode & 0o100 else '100644')} {blob_id}"
        return entries

    def _nested(self, path: str) -> str:
        """The commit of a submodule and what differs from it; for any other repository, a digest of its files."""
        repo = self._repo
        if not repo.trusted:
            return "unread"
        with contextlib.suppress(SignoffError):
            inner = find(repo.root / path, unbound(repo.env))
            # A sandboxed check may have made a repository, with programs in its configuration for git to run.
            modules = repo.git_dir.resolve() / "modules"
            if inner.git_dir == inner.common_dir and modules in inner.git_dir.resolve().parents:
                found = _Reader(inner, self._state, look := Look(inner)).snapshot(look.commits.get("HEAD"))
                return f"{found.head}+{identity(found.changes)}" if found.changes else str(found.head)
        files: list[str] = []
        for folder, below, names in os.walk(repo.root / path):
            below[:] = [name for name in below if name not in _NO_CONTENT]
            files += [os.path.relpath(f"{folder}/{name}", repo.root) for name in names if name not in _NO_CONTENT]
        return identity({name: Change("", entry) for name, entry in self._entries(dict.fromkeys(files, "")).items()})


_NO_CONTENT = frozenset((".git", *(pattern.rstrip("/") for pattern in staging.LITTER)))


def take(repo: Repository, state: State, given_base: str | None, look: Look | None = None) -> tuple[Snapshot, Look]:
    """`look` is one that was started earlier. The one that served is returned."""
    with hazards.defused(repo):
        try:
            return _Reader(repo, state, look := look or Look(repo)).snapshot(given_base), look
        except Unavailable:  # A file may have vanished between two steps.
            return _Reader(repo, state, look := Look(repo)).snapshot(given_base), look


def identity(changes: Mapping[str, Change]) -> str:
    return digest(sorted((os.fsencode(path), change.new) for path, change in changes.items()))


def blob_ids(repo: Repository, state: State, files: Mapping[str, os.stat_result]) -> dict[str, str]:
    """What git would store these files as. A file is read again only when its status has changed."""
    keys = {path: f"blob:{_signed(status)}" for path, status in files.items()}
    known, now = state.many(list(keys.values()), str), time.time_ns()
    ids = {path: known[key] for path, key in keys.items() if key in known}
    unread = [path for path in files if path not in ids]
    for start in range(0, len(unread), _ARGUMENTS):
        batch = unread[start : start + _ARGUMENTS]
        ids.update(zip(batch, repo.text("hash-object", "--", *batch).split(), strict=True))
    if settled := {keys[path]: ids[path] for path in unread if _is_settled(files[path], now)}:
        state.put(settled)
    return ids


def signature(path: os.PathLike[str]) -> str:
    """Changes whenever the file is written, whatever its times are set to. Empty when it is absent."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return _signed(os.lstat(path))
    return ""


def _signed(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _is_settled(status: os.stat_result, now: int) -> bool:
    """Whether the file system's clock has moved on, so that a further write would show."""
    tick = _SECOND // 50 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    return status.st_ctime_ns + tick < now


def _differences(raw: bytes) -> Iterator[tuple[str, str, str]]:
    fields = os.fsdecode(raw).split("\0")
    for header, path in zip(fields[0::2], fields[1::2], strict=False):
        old_mode, new_mode, old, new, _ = header[1:].split(" ")
        yield path, f"{old_mode} {old}" * (old_mode != "000000"), f"{new_mode} {new}" * (new_mode != "000000")


def _doubted(repo: Repository, state: State) -> dict[bytes, str]:
    """Entries of the index whose files can change without git noticing."""
    index = repo.root / (repo.env.get("GIT_INDEX_FILE") or repo.git_dir / "index")
    return state.latest(f"doubted:{place(repo)}", signature(index), dict[bytes, str], lambda: dict(_find_doubted(repo)))


def _find_doubted(repo: Repository) -> Iterable[tuple[bytes, str]]:
    now = time.time_ns()
    sparse = (repo.git_dir / "info/sparse-checkout").exists()
    listing = repo.run("ls-files", "-z", "-v", "--stage", "--debug")
    for flag, entry, name, changed, fraction, modified in re.findall(_INDEX_ENTRY, listing):
        if flag == b"H" and changed == modified and not entry.startswith(b"16"):
            continue
        try:
            status = os.lstat(os.fsencode(repo.root) + b"/" + name)
        except OSError:
            if not (sparse and flag in b"Ss"):  # Outside a sparse checkout, a file is absent but not deleted.
                yield name, entry.decode()
            continue
        # Git compares whole seconds, and guards only the second of the modification time. So it misses a second
        # write, with that time set back, in the second in which it last saw the file.
        recorded = int(changed) * _SECOND + int(fraction)
        exposed = status.st_ctime_ns != recorded or recorded + 2 * _SECOND > now
        if flag != b"H" or entry.startswith(b"16") or (exposed and status.st_ctime_ns // _SECOND == int(changed)):
            yield name, entry.decode()

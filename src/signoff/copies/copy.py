"""One copy: a working tree with a `.git` for whoever works there, and a second git folder, out of reach, for us."""

import contextlib
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from signoff import atomic
from signoff.config.home import home
from signoff.copies.store import Store
from signoff.git import Repository, hazards, index, staging

_LARGEST_READ = 256 << 20
_IN_PARALLEL = ("-c", "checkout.workers=0")
_EMPTYING = ThreadPoolExecutor(1)


class Copy:
    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, folder
        self.root = folder / "tree" / (store.checkout.root.name or "root")
        ours = folder / "git"
        env = {**store.git.env, "GIT_DIR": str(ours), "GIT_WORK_TREE": str(self.root)}
        self.git = Repository(self.root, ours, store.folder, env, trusted=False)

    @property
    def head(self) -> str:
        """The commit that was checked out, or last saved."""
        return (self.git.git_dir / "HEAD").read_text().strip()

    def files(self) -> set[str]:
        """The paths in `head`."""
        return self._indexed((self.git.git_dir / "index").read_bytes())

    def check_out(self, commit: str) -> None:
        """Starts afresh at `commit`, whatever the folder held."""
        origin, ours = self.store.origin, self.git.git_dir
        remove(self.folder)
        ours.mkdir(parents=True)
        self.root.mkdir(parents=True)
        (ours / "commondir").write_bytes(os.fsencode(f"{self.store.folder}\n"))
        self._set_head(commit)
        if origin.absent:
            self.git.run("read-tree", origin.start)
            staging.update_index(self.git, origin.absent, "--skip-worktree")
        self.git.run(*_IN_PARALLEL, "read-tree", "--reset", "-u", commit)
        self._renew_git()

    def move_to(self, commit: str) -> None:
        """Brings the files and the copy's own `.git` to `commit`. Dependencies and other ignored files stay.

        Work that was not saved is first committed, under `refs/left/` in the store. Call it between turns.
        """
        before = self.head
        if (left := self.save("Work that was left when its copy moved on\n")) != before:
            self.store.git.run("update-ref", f"refs/left/{left}", left)
        self._reset(commit)
        self._set_head(commit)
        self._renew_git()

    def save(self, message: str) -> str:
        """Commits the working tree less secrets, whatever happened to its own `.git`. Returns the new `head`."""
        (self.git.git_dir / "index.lock").unlink(missing_ok=True)  # Left by a killed git; we are the only writer.
        head = self.head
        asking = self.git.start("rev-parse", f"{head}^{{tree}}")
        try:
            if self.store.origin.absent:
                staging.clear_flags(self.git)
            screen = partial(self.store.private.screen, self)
            tree = staging.stage(self.git, self.store.provided, self._added_by_force(), screen)
        finally:
            before = asking.communicate()[0].decode().strip()
        if tree != before:
            self._set_head(self.store.commit(tree, [head], message))
        return self.head

    def differs_from(self, commit: str) -> bool:
        """Whether `save` would find anything that `commit` lacks. It needs no room on the disk."""
        with hazards.defused(self.git):
            edited = self.git.run("diff", "--name-only", "--no-ext-diff", "--ignore-submodules=all", commit, "--")
        added = (name for name in staging.untracked(self.git) if not staging.under(name, self.store.provided))
        return bool(edited or any(added) or self._added_by_force())

    def disown_changes(self) -> None:
        """After an installer or a check ran: its new files are not committed, and its edits are undone."""
        self.store.provide(staging.untracked(self.git))
        self._reset(self.head)
        self._renew_git()

    def vacancy(self, name: str) -> Path | None:
        """Where `name` may be created; None if it exists, or if a link would lead the write out of the copy."""
        path = self.root / name
        if os.path.lexists(path) or not self._inside(path.parent):
            return None
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            return path
        return None

    def read(self, name: str) -> bytes:
        """A plain file of the copy; empty if it is missing, huge, or a link that leads out."""
        if not (path := self._inside(self.root / name)):
            return b""
        with contextlib.suppress(OSError), open(path, "rb", opener=_without_waiting) as file:
            facts = os.fstat(file.fileno())
            if stat.S_ISREG(facts.st_mode) and facts.st_size <= _LARGEST_READ:
                return file.read(facts.st_size)
        return b""

    def _inside(self, path: Path) -> Path | None:
        real = Path(os.path.realpath(path))
        return real if real.is_relative_to(os.path.realpath(self.root)) else None

    def _indexed(self, content: bytes) -> set[str]:
        return index.names(content, len(self.store.origin.start) // 2)

    def _added_by_force(self) -> list[str]:
        """What the agent added to its own index. That is a wish only: no litter, secret or file of the user's."""
        theirs, ours = self.read(".git/index"), (self.git.git_dir / "index").read_bytes()
        if theirs == ours:
            return []
        ignored = {name.rstrip("/") for name in self.store.origin.ignored}
        private = {name for name in self.store.provided if staging.under(name, ignored)}
        litter = [pattern.rstrip("/") for pattern in (*staging.LITTER, ".git")]
        real = Path(os.path.realpath(self.root))
        return [
            name
            for name in sorted(self._indexed(theirs) - self._indexed(ours))
            if not (staging.is_secret(name) or staging.under(name, private))
            and not any(fnmatchcase(part, pattern) for part in name.split("/") for pattern in litter)
            and os.path.realpath(real / name) == f"{real}/{name}"
            and os.path.isfile(real / name)
        ]

    def _set_head(self, commit: str) -> None:
        atomic.write(self.git.git_dir / "HEAD", f"{commit}\n".encode())

    def _reset(self, commit: str) -> None:
        with hazards.defused(self.git):
            self.git.run(*_IN_PARALLEL, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)

    def _renew_git(self) -> None:
        """Builds the copy's own `.git` out of reach and swaps it in: a rename follows no link that was planted."""
        origin, theirs, swap = self.store.origin, self.root / ".git", self.folder / "swap"
        remove(swap)
        fresh = swap / "new"
        self.store.lay_out(fresh, self.store.objects, origin.config, origin.branch)
        (fresh / "packed-refs").write_bytes(os.fsencode(f"{self.head} {origin.branch}\n{origin.refs}"))
        shutil.copy2(self.git.git_dir / "index", fresh / "index")
        if os.path.lexists(theirs):
            self.root.chmod(0o755)
            if theirs.is_dir() and not theirs.is_symlink():
                theirs.chmod(stat.S_IRWXU)
            theirs.rename(swap / "old")
        fresh.rename(theirs)
        remove(swap)


def remove(folder: Path) -> None:
    """Deletes a tree, the read-only folders that Go and some tests leave included."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)


def discard(folder: Path) -> None:
    """Like `remove`, but the deleting goes on in the background. It takes along what a killed process left."""
    trash = home() / "trash"
    try:
        trash.mkdir(exist_ok=True)
        folder.rename(trash / os.urandom(8).hex())
    except OSError:  # It is on another file system, or was never made.
        remove(folder)
    else:
        _EMPTYING.submit(_empty, trash)


def _empty(trash: Path) -> None:
    for old in trash.glob("[0-9a-f]" * 16):
        remove(old)


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW)

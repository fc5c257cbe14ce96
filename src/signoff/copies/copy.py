"""One copy: a working tree with a `.git` for whoever works there, and a second git folder, out of reach, for us."""

import contextlib
import os
import shutil
import stat
from pathlib import Path

from signoff.copies.store import Store
from signoff.git import Repository, finish, staging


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

    def check_out(self, commit: str) -> None:
        """Starts afresh at `commit`, whatever the folder held."""
        origin, ours, theirs = self.store.origin, self.git.git_dir, self.root / ".git"
        remove(self.folder)
        ours.mkdir(parents=True)
        self.root.mkdir(parents=True)
        (ours / "commondir").write_bytes(os.fsencode(f"{self.store.folder}\n"))
        (ours / "HEAD").write_text(f"{commit}\n")
        # Tags give versions to build tools, and remote branches give the agent something to compare with.
        refs = self.store.checkout.start(
            "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/remotes"
        )
        self.git.run("read-tree", "--reset", "-u", commit)
        self.store.lay_out(theirs, self.store.objects, origin.config, origin.branch)
        (theirs / "packed-refs").write_bytes(os.fsencode(f"{commit} {origin.branch}\n") + finish(refs))
        shutil.copy2(ours / "index", theirs / "index")

    def save(self, message: str) -> str:
        """Commits the working tree as it is, whatever happened to its own `.git`. Returns the new `head`."""
        for lock in ("index.lock", "HEAD.lock"):  # Left by a git that was killed; we are the only writer.
            (self.git.git_dir / lock).unlink(missing_ok=True)
        tree = staging.stage(self.git, self.store.provided)
        if tree != self.git.resolve("HEAD^{tree}"):
            self.git.run("update-ref", "HEAD", self.store.commit(tree, [self.head], message))
        return self.head

    def disown_changes(self) -> None:
        """After an installer or a check ran: its new files are never committed, and its edits are undone."""
        self.store.provide(staging.untracked(self.git))
        self.git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")

    def vacancy(self, name: str) -> Path | None:
        """Where `name` may be created; None if it exists, or if a link would lead the write out of the copy."""
        path = self.root / name
        if os.path.lexists(path) or not path.parent.resolve().is_relative_to(self.root):
            return None
        with contextlib.suppress(FileExistsError, NotADirectoryError):
            path.parent.mkdir(parents=True, exist_ok=True)
            return path
        return None

    def read(self, name: str) -> bytes:
        """A plain file of the copy; empty if it is missing, or a link that leads out."""
        path = (self.root / name).resolve()
        return path.read_bytes() if path.is_relative_to(self.root) and path.is_file() else b""


def remove(folder: Path) -> None:
    """Deletes a tree, the read-only folders that Go and some tests leave included."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)

"""Signoff's own git database for the copies of one checkout. It borrows the checkout's objects, and writes none."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from signoff import atomic
from signoff.config.home import home
from signoff.copies import configuration, private
from signoff.git import Repository, finish, nul_joined, staging, trees


class Origin(msgspec.Struct, frozen=True):
    """The user's checkout as it was when the store was made."""

    head: str | None
    """None in a repository with no commit."""
    start: str
    """`head`, or a commit on top of it that holds the uncommitted work."""
    branch: str
    ignored: tuple[str, ...]
    """Paths that are there but in no commit; a folder ends in a slash."""
    config: str
    """The part of the user's git configuration that a copy shares."""
    refs: str
    """The other branches and the tags, as `packed-refs` lists them."""
    absent: tuple[str, ...]
    """Files that a sparse, partial clone has never fetched."""
    place: tuple[str, str, str]
    """The checkout's root, git folder and common git folder."""
    private: tuple[str, ...] = ()
    """Files whose uncommitted content holds secrets, and is therefore not in `start`."""


class Merge(NamedTuple):
    commit: str
    conflicts: tuple[str, ...]
    """With any, `commit` is unfinished: its text files hold conflict markers."""


class Store:
    def __init__(self, folder: Path, checkout: Repository, *, delivers: bool = True) -> None:
        """`delivers` is False for one whose commits never leave it."""
        self.folder, self.checkout, self.delivers = folder, checkout, delivers
        self.objects = folder / "objects"
        env = {**configuration.environment(checkout.env), "GIT_DIR": str(folder)}
        self.git = Repository(folder, folder, folder, env, trusted=False)

    @classmethod
    def behind(cls, copy: Repository) -> "Store":
        """The store that a `Copy.git` belongs to."""
        root, git_dir, common_dir = map(Path, _recorded(copy.common_dir).place)
        env = {name: value for name, value in copy.env.items() if not name.startswith("GIT_")}
        return cls(copy.common_dir, Repository(root, git_dir, common_dir, env))

    @cached_property
    def origin(self) -> Origin:
        """Captures the checkout the first time, and is the same from then on."""
        record = self.folder / "origin.json"
        if not record.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            origin = json.dumps(msgspec.structs.asdict(self._capture()))  # `json` keeps names not in UTF-8.
            atomic.write(record, origin.encode())
        return _recorded(self.folder)

    @cached_property
    def private(self) -> private.Private:
        return private.Private(self)

    def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git.text("commit-tree", tree, *options, input=message.replace("\0", "").encode(errors="replace"))

    def merge(self, ours: str, theirs: str, message: str = "Merge\n") -> Merge:
        """Always a new commit with both as parents. No copy is touched, and no merge driver of the user's runs."""
        tree, conflicts = trees.merge(self.git, ours, theirs)
        return Merge(self.commit(tree, [ours, theirs], message), conflicts)

    def publish(self, commit: str, ref: str, expected: str | None = None) -> None:
        """Sets a ref in the user's repository. With `expected`, only if it has that value, or "" for none."""
        # History is not walked: it may be long, and a partial clone lacks most of it.
        wanted = f"{commit}\n" + (f"^{self.origin.head}\n" if self.origin.head else "")
        unpacking = self.checkout.start("unpack-objects", "-q")
        try:
            pack = self.git.run(
                "pack-objects", "--revs", "--local", "--stdout", "-q", "--window=0", input=wanted.encode()
            )
        except BaseException:
            unpacking.communicate()
            raise
        finish(unpacking, pack)
        self.checkout.run("update-ref", "-m", "signoff", ref, commit, *([] if expected is None else [expected]))

    @property
    def provided(self) -> set[str]:
        """Paths that Signoff, an installer or a check put into copies. They are not committed."""
        with contextlib.suppress(FileNotFoundError):
            return set(os.fsdecode((self.folder / "provided").read_bytes()).split("\0")[:-1])
        return set()

    def provide(self, paths: Iterable[str]) -> None:
        if new := {path.rstrip("/") for path in paths} - self.provided:
            with open(self.folder / "provided", "ab") as file:
                file.write(nul_joined(new))
            literal = (re.sub(r"([\\*?\[ ])", r"\\\1", path).replace("\n", "?") for path in new)
            with open(self.folder / "info/exclude", "ab") as file:
                file.write(os.fsencode("".join(f"/{path}\n" for path in literal)))

    def lay_out(self, git_dir: Path, objects: Path, config: str, branch: str) -> None:
        """An empty git folder (see gitrepository-layout) that borrows `objects` and has the user's rules."""
        for name in ("objects/info", "refs", "info"):
            (git_dir / name).mkdir(parents=True)
        (git_dir / "HEAD").write_bytes(os.fsencode(f"ref: {branch}\n"))
        (git_dir / "config").write_bytes(os.fsencode(config))
        (git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
        for name in ("shallow", "info/exclude", "info/attributes"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(objects.parent / name, git_dir / name)

    def _capture(self) -> Origin:
        user = self.checkout
        litter = (f"--exclude={pattern}" for pattern in (*staging.LITTER, *staging.SECRET_FILES))
        queries = [
            user.start("config", "-z", "--list"),
            user.start("rev-parse", "--revs-only", "HEAD", "HEAD^{tree}"),
            user.start("symbolic-ref", "--quiet", "HEAD"),
            # Tags give versions to build tools, and branches give the agent something to compare with.
            user.start("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"),
            user.start("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", *litter),
        ]
        listed, tip, branch, refs, ignored = (os.fsdecode(finish(query, ok=(0, 1))) for query in queries)
        head, committed = tip.split() or ("", "")
        branch = branch.removesuffix("\n") or "refs/heads/signoff-work"
        settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
        config = configuration.shared(settings)
        self.lay_out(
            self.folder, user.common_dir / "objects", config + configuration.filters(settings, user.root), branch
        )
        with open(self.folder / "info/exclude", "a") as file:
            file.write("".join(f"\n{pattern}" for pattern in staging.LITTER) + "\n")

        # The user's own git reads the user's files, and what it writes lands in our store.
        index = self.folder / "user-index"
        seen = staging.borrow_index(user.using(GIT_OBJECT_DIRECTORY=self.objects), index)
        tree, start, absent = staging.stage(seen, [os.path.relpath(home(), user.root)]), head, []
        kept_out: tuple[str, ...] = ()
        if tree != committed and self.delivers:
            tree, kept_out = private.without_uncommitted(self.git, tree, committed)
        if tree != committed:
            start = self.commit(tree, [head] if head else [], "Your uncommitted work, as Signoff found it\n")
        if any(key.endswith((".promisor", ".partialclone")) for key in settings):
            absent = [entry[2:] for entry in seen.names("ls-files", "-z", "-t") if entry[0] == "S"]
        index.unlink(missing_ok=True)
        others = "".join(f"{line}\n" for line in refs.split("\n")[:-1] if not line.endswith(f" {branch}"))
        place = (str(user.root), str(user.git_dir), str(user.common_dir))
        return Origin(
            head or None, start, branch, tuple(ignored.split("\0")[:-1]), config, others, tuple(absent), place, kept_out
        )


def _recorded(folder: Path) -> Origin:
    return msgspec.convert(json.loads((folder / "origin.json").read_bytes()), Origin)

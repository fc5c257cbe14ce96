"""Signoff's own git database for the copies of one checkout. It borrows the checkout's objects, and writes none."""

import contextlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from signoff.git import Repository, finish, staging

_INHERITED = re.compile(r"core\.(autocrlf|eol|excludesfile|attributesfile)|user\.(name|email)")
_FILTER = re.compile(r"filter\.(.+)\.(clean|smudge|process|required)")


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


class Store:
    def __init__(self, folder: Path, checkout: Repository) -> None:
        self.folder, self.checkout = folder, checkout
        self.objects = folder / "objects"
        kept = {name: value for name, value in checkout.env.items() if not name.startswith("GIT_")}
        # No configuration but ours applies, for it could name programs that an agent's files would then run.
        env = {**kept, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(folder)}
        self.git = Repository(folder, folder, folder, env, trusted=False)

    @cached_property
    def origin(self) -> Origin:
        """Captures the checkout the first time, and is the same from then on."""
        record = self.folder / "origin.json"
        if not record.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            draft = record.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode(self._capture()))
            draft.replace(record)
        return msgspec.json.decode(record.read_bytes(), type=Origin)

    def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git.text("commit-tree", tree, *options, input=message.replace("\0", "").encode(errors="replace"))

    def publish(self, commit: str, ref: str, expected: str | None = None) -> None:
        """Sets a ref in the user's repository. With `expected`, only if it has that value, or "" for none."""
        pack = self.git.run("pack-objects", "--revs", "--local", "--stdout", "--quiet", input=f"{commit}\n".encode())
        self.checkout.run("unpack-objects", "-q", input=pack)
        self.checkout.run("update-ref", "-m", "signoff", ref, commit, *([] if expected is None else [expected]))

    @property
    def provided(self) -> set[str]:
        """Paths that Signoff, an installer or a check put into copies. They are never committed."""
        with contextlib.suppress(FileNotFoundError):
            return set(os.fsdecode((self.folder / "provided").read_bytes()).split("\0")[:-1])
        return set()

    def provide(self, paths: Iterable[str]) -> None:
        if new := {path.rstrip("/") for path in paths} - self.provided:
            with open(self.folder / "provided", "ab") as file:
                file.write(os.fsencode("".join(f"{path}\0" for path in new)))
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
            user.start("rev-parse", "--verify", "--quiet", "HEAD"),
            user.start("symbolic-ref", "--quiet", "HEAD"),
            user.start("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", *litter),
        ]
        listed, head, branch, ignored = (os.fsdecode(finish(query, ok=(0, 1))) for query in queries)
        head, branch = head.strip(), branch.strip() or "refs/heads/work"
        settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
        config = _shared_config(settings)
        self.lay_out(self.folder, user.common_dir / "objects", config + _filters(settings, user.root), branch)
        with open(self.folder / "info/exclude", "a") as file:
            file.write("".join(f"\n{pattern}" for pattern in staging.LITTER) + "\n")

        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            # The user's own git reads the user's files, and what it writes lands in our store.
            writing_here = user.using(GIT_OBJECT_DIRECTORY=self.objects)
            tree = staging.stage(staging.borrow_index(writing_here, Path(scratch, "index")))
        start = head
        if not head or tree != self.git.resolve(f"{head}^{{tree}}"):
            start = self.commit(tree, [head] if head else [], "Your uncommitted work, as Signoff found it\n")
        names = tuple(name for name in ignored.split("\0")[:-1] if name.isprintable())
        return Origin(head or None, start, branch, names, config)


def _shared_config(settings: dict[str, str]) -> str:
    values = {"user.name": "Signoff", "user.email": "signoff@localhost", "core.logallrefupdates": "true"}
    values |= {key: value for key, value in settings.items() if _INHERITED.fullmatch(key) and value}
    if algorithm := settings.get("extensions.objectformat"):
        values |= {"core.repositoryformatversion": "1", "extensions.objectformat": algorithm}
    return "".join("[{}]\n{} = {}\n".format(*key.split("."), _quoted(value)) for key, value in values.items())


def _filters(settings: dict[str, str], root: Path) -> str:
    """The user's content filters (LFS, encryption), run in the user's checkout and never among an agent's files."""
    there = f"unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_GLOBAL; cd {shlex.quote(str(root))} && "
    return "".join(
        f"[filter {_quoted(found[1])}]\n{found[2]} = {_quoted(value if found[2] == 'required' else there + value)}\n"
        for key, value in settings.items()
        if (found := _FILTER.fullmatch(key)) and value
    )


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

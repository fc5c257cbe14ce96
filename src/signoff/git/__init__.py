"""The `git` program, called on one repository."""

import os
import subprocess
import threading
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from msgspec import Struct, structs

from signoff.errors import SignoffError

TIMEOUT = 1800
# Git sets these for its hooks, and editors for their own calls. They are true of one folder and one command only.
_OF_ONE_CALL = frozenset(
    f"GIT_{name}"
    for names in (
        "DIR WORK_TREE IMPLICIT_WORK_TREE COMMON_DIR INDEX_FILE PREFIX CONFIG ATTR_SOURCE DIFF_OPTS",
        "OBJECT_DIRECTORY ALTERNATE_OBJECT_DIRECTORIES QUARANTINE_PATH",
        "LITERAL_PATHSPECS GLOB_PATHSPECS NOGLOB_PATHSPECS ICASE_PATHSPECS",
    )
    for name in names.split()
)
_PLAIN = (
    "--no-optional-locks",  # No query of ours rewrites the user's index.
    "--no-replace-objects",  # Or `git replace` would give the base other checks.
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
    # A newer git also takes hooks from its configuration. These are the ones that plumbing runs.
    *("-c", "hook.reference-transaction.enabled=false", "-c", "hook.post-index-change.enabled=false"),
)


class GitError(SignoffError):
    pass


class Repository(Struct, frozen=True):
    root: Path
    git_dir: Path
    common_dir: Path
    """Differs from `git_dir` in a linked worktree."""
    env: Mapping[str, str]
    trusted: bool = True
    """False where an agent's code can write under `root`: no `.git` there may be read, a submodule's included."""

    def using(self, **variables: str | Path) -> "Repository":
        return structs.replace(self, env={**self.env, **{name: str(value) for name, value in variables.items()}})

    def start(self, *args: str) -> "subprocess.Popen[bytes]":
        """Starts git, so that the caller can work meanwhile; `finish` collects it."""
        return _start(args, self.root, self.env)

    def run(self, *args: str, input: bytes = b"", ok: Container[int] = (0,)) -> bytes:
        return finish(self.start(*args), input, ok)

    def text(self, *args: str, input: bytes = b"", ok: Container[int] = (0,)) -> str:
        return os.fsdecode(self.run(*args, input=input, ok=ok)).removesuffix("\n")

    def names(self, *args: str, input: bytes = b"", ok: Container[int] = (0,)) -> list[str]:
        """The fields of a command that was given `-z`."""
        return os.fsdecode(self.run(*args, input=input, ok=ok)).split("\0")[:-1]

    def resolve(self, revision: str) -> str | None:
        return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", revision, ok=(0, 1)) or None


def find(folder: Path, env: Mapping[str, str] = os.environ) -> Repository:
    """The repository that holds `folder`."""
    env = for_finding(env)
    query = ("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
    try:
        root, git_dir, common_dir = os.fsdecode(finish(_start(query, folder, env))).split("\n")[:3]
    except GitError as error:
        raise SignoffError(f"{folder} is not in a usable git checkout. Go to one, or run `git init`. {error}") from None
    return Repository(Path(root), Path(git_dir), Path(common_dir), env)


def unbound(env: Mapping[str, str]) -> dict[str, str]:
    """`env` without what would aim git, in any folder, at the caller's repository, or change how it reads a path."""
    return {name: value for name, value in env.items() if name not in _OF_ONE_CALL}


def for_finding(env: Mapping[str, str]) -> dict[str, str]:
    """Both variables together name a checkout. With GIT_DIR alone, git would take any folder for its root."""
    pair = ("GIT_DIR", "GIT_WORK_TREE")
    return unbound(env) | ({name: os.path.abspath(env[name]) for name in pair} if all(map(env.get, pair)) else {})


def nul_joined(names: Iterable[str]) -> bytes:
    """Input for `-z --stdin`."""
    return os.fsencode("".join(f"{name}\0" for name in names))


def finish(process: "subprocess.Popen[bytes]", input: bytes = b"", ok: Container[int] = (0,)) -> bytes:
    # A timer, because `communicate(timeout=...)` sleeps in steps.
    timer = threading.Timer(TIMEOUT, process.kill)
    timer.daemon = True
    timer.start()
    try:
        output, complaint = process.communicate(input)
    finally:
        timer.cancel()
    if process.returncode not in ok:
        raise GitError(f"git: {complaint.decode(errors='replace').strip() or f'exit status {process.returncode}'}")
    return output


def _start(args: Iterable[str], cwd: Path, env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    argv = ["git", *_PLAIN, *args]
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
    except FileNotFoundError as error:
        missing = "git is not on the PATH. Install it" if error.filename == "git" else f"{cwd} does not exist"
        raise SignoffError(f"{missing}.") from None

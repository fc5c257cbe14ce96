"""The `git` program, called on one repository."""

import os
import subprocess
import threading
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from msgspec import Struct, structs

from signoff.errors import SignoffError

TIMEOUT = 1800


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
    query = ("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
    try:
        root, git_dir, common_dir = os.fsdecode(finish(_start(query, folder, env))).split("\n")[:3]
    except GitError as error:
        raise SignoffError(f"{folder} is not in a usable git checkout. Go to one, or run `git init`. {error}") from None
    return Repository(Path(root), Path(git_dir), Path(common_dir), env)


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
    # Without optional locks, no query of ours rewrites the user's index.
    argv = ["git", "--no-optional-locks", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *args]
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
    except FileNotFoundError as error:
        missing = "git is not on the PATH. Install it" if error.filename == "git" else f"{cwd} does not exist"
        raise SignoffError(f"{missing}.") from None

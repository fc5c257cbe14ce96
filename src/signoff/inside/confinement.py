"""The sandbox of checks that an agent sets off in the user's own checkout."""

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from signoff import sandbox
from signoff.config import user
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.records import Report
from signoff.gate.state import place
from signoff.git import Repository

# What is written in these is later run with the user's rights.
_AGENT_FOLDERS = (".claude", ".codex", ".kimi-code", ".dsh", ".gemini", ".opencode")
_GUARDED = (".git", ".husky", ".githooks", ".agents", ".cursor", ".mcp.json", "opencode.json", "opencode.jsonc")


class NoSandbox(SignoffError):
    pass


def limits(backend: str) -> list[str]:
    """What checks can do here, beyond that back end's usual limits."""
    if backend == "bubblewrap":
        return ["checks can make a .mcp.json or opencode.json where there is none"]
    return ["checks can write all of the checkout, .git and agents' settings in it included; bubblewrap prevents that"]


@contextlib.contextmanager
def confined(repo: Repository, options: gate.Options) -> Iterator[gate.Options]:
    """`options` with a sandbox that may write the working tree and caches of its own."""
    settings = user.load().sandbox
    try:
        backend = sandbox.choose(settings)
    except SignoffError as error:
        command = f"signoff verify --base {options.base}" if options.base else "signoff verify"
        cause = str(error).rpartition("). ")[0]
        raise NoSandbox(f"{cause}), so Signoff runs no checks for you. Run `{command}` in your own shell.") from None
    folder, cache = home() / "inside" / place(repo)[:16], home() / "cache" / place(repo)[:12] / "inside"
    with _furnished(folder, repo.root, _AGENT_FOLDERS if backend == "bubblewrap" else ()):
        box = sandbox.create(backend, settings, repo.env, folder=folder / "private", cache=cache)
        box = box.changed(write=[repo.root], read=[repo.common_dir], network=settings.network is True)
        assert box.policy
        guarded = [path for path in _guarded(repo) if not box.policy.hides(path)]
        # Hidden and then shown again is read-only, on a back end that can deny a part of a writable folder.
        yield structs.replace(options, sandbox=box.changed(hidden=guarded, read=guarded))


def judge(repo: Repository, options: gate.Options) -> Report:
    """A receipt is bound to the variables that its check saw, and the sandbox withholds some. Either kind counts."""
    report = gate.judge(repo, options)
    if report.verdict == "passed":
        return report
    from signoff.sandbox import variables

    admitted = variables.admitted(repo.env, user.load().sandbox.variables)
    withheld = variables.portable(repo.env).keys() - admitted.keys()
    if not withheld or all(check.receipt for check in report.checks):
        return report
    return gate.judge(repo, structs.replace(options, sandbox=sandbox.Sandbox(admitted)))


def _guarded(repo: Repository) -> set[Path]:
    root = repo.root.resolve()
    named: list[str | Path] = [*_AGENT_FOLDERS, *_GUARDED, repo.git_dir, repo.common_dir, sys.prefix]
    named += repo.names("config", "-z", "--type=path", "--get-all", "core.hooksPath", ok=(0, 1))
    if (root / ".gitmodules").is_file():
        entries = repo.names("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$", ok=(0, 1, 128))
        named += [Path(entry.partition("\n")[2], ".git") for entry in entries]
    # All outside the tree is read-only already, and a link must not bring a hidden folder into sight.
    paths = (Path(os.path.realpath(root / name)) for name in named if os.path.exists(root / name))
    return {path for path in paths if root in path.parents}


@contextlib.contextmanager
def _furnished(folder: Path, root: Path, names: tuple[str, ...]) -> Iterator[None]:
    """Only what exists can be made read-only, so empty folders stand in for absent ones meanwhile.

    Callers share them and the private home, whose path must not change lest builds start over. The last one clears up.
    """
    (made := folder / "made").mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            for name in names:
                with contextlib.suppress(OSError):
                    (root / name).mkdir()
                    (made / name).touch()
            yield
        finally:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for mark in made.iterdir():
                    with contextlib.suppress(OSError):  # The user's agent may have put something there.
                        (root / mark.name).rmdir()
                    mark.unlink()
                shutil.rmtree(folder / "private", ignore_errors=True)

"""The folders that a worker may use: its roots, the repositories in them, and the clones that it makes there."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from signoff import git, processes
from signoff.errors import SignoffError
from signoff.text import last_words
from signoff.worker import remotes
from signoff.worker.offers import Workspace

_CLONED = "signoff-clone"
"""A file in the git folder of each clone that Signoff made. Only those are fetched and moved forward."""
_WORK = ".signoff-work"
_PROTOCOLS = "https:http:ssh:git:file"


class Premises:
    def __init__(self, roots: Sequence[Path], registered: Sequence[Path] = ()) -> None:
        self.roots = [root.resolve() for root in roots]
        self._registered = [self._inside(path) for path in registered]
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def workspaces(self) -> tuple[Workspace, ...]:
        return tuple(describe(path) for path in self._exposed())

    def exposed(self, path: str) -> Path:
        if (real := self._inside(Path(path))) not in self._exposed():
            raise SignoffError(f"{path} is no repository at or directly under a root, and is not registered.")
        return real

    def work_folder(self) -> Path | None:
        """Where copies go, if a root is no repository itself."""
        if not (root := self._plain_root()):
            return None
        (root / _WORK).mkdir(mode=0o700, parents=True, exist_ok=True)
        return root / _WORK

    def obtain(self, remote: str, url: str, env: Mapping[str, str], cancel: threading.Event) -> Path | None:
        """A checkout of that repository: the one that is here, or else a new clone. None without a `url`."""
        with self._locks[remote]:
            if held := next((Path(one.path) for one in self.workspaces() if one.remote == remote), None):
                if (held / ".git" / _CLONED).exists():
                    _git(held, env, cancel, "fetch", "--prune", "origin")
                    with contextlib.suppress(SignoffError):  # Somebody works in it, or it is empty.
                        _git(held, env, cancel, "merge", "--ff-only", "@{upstream}")
                return held
            return self._clone(remotes.checked(url), env, cancel) if url else None

    def _clone(self, url: str, env: Mapping[str, str], cancel: threading.Event) -> Path:
        if source := remotes.local_path(url):
            # It must exist, or git would try the name with endings, which may be links to anywhere.
            real = self._inside(Path(source.rstrip("/").removesuffix("/.git")))
            if not (real.is_dir() and real.parent in self.roots):  # There, it may also be bare.
                self.exposed(str(real))
        if not (root := self._plain_root()):
            raise SignoffError("Each root of this worker is a repository, so there is no place for a clone.")
        name = url.rstrip("/").removesuffix("/.git").replace(":", "/").rpartition("/")[2].removesuffix(".git")
        target = root / (name.lstrip(".") or "repository")
        if os.path.lexists(target):
            raise SignoffError(f"Cannot clone {url}: {target} exists, and is something else. Move it away.")
        draft = Path(tempfile.mkdtemp(prefix="clone-", dir=self.work_folder()))
        try:
            _git(draft, env, cancel, "clone", "--quiet", "--", url, "new")
            (draft / "new/.git" / _CLONED).touch()
            return (draft / "new").rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _plain_root(self) -> Path | None:
        return next((root for root in self.roots if not (root / ".git").exists()), None)

    def _exposed(self) -> list[Path]:
        found = [path for path in self._registered if os.path.isdir(path)]
        for root in self.roots:
            for path in map(Path, map(os.path.realpath, [root, *_children(root)])):
                if os.path.exists(path / ".git") and self._contains(path):
                    found.append(path)
        return [path for path in dict.fromkeys(found) if str(path).isprintable()]

    def _contains(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self.roots))

    def _inside(self, path: Path) -> Path:
        if not self._contains(real := Path(os.path.realpath(path))):
            raise SignoffError(f"{path} is outside this worker's roots ({', '.join(map(str, self.roots))}).")
        return real


def describe(folder: Path) -> Workspace:
    """By its `origin`, or else by its first remote."""
    if not (folder / ".git").exists():
        return Workspace(str(folder), git=False)
    try:
        listed = git.Repository(folder, folder, folder, os.environ).names(
            "config", "-z", "--local", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1)
        )
    except SignoffError:
        listed = []
    urls = dict(entry.partition("\n")[::2] for entry in listed)
    url = remotes.without_credentials(urls.get("remote.origin.url") or next(iter(urls.values()), ""))
    return Workspace(str(folder), remotes.canonical(url), url)


def _children(root: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        yield from sorted(root.iterdir())


def _git(folder: Path, env: Mapping[str, str], cancel: threading.Event, *args: str) -> None:
    # With no terminal and no prompt, a login that is missing fails instead of waiting.
    quiet = {**env, "GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "GIT_ALLOW_PROTOCOL": _PROTOCOLS}
    with tempfile.TemporaryFile() as log:
        command = processes.Command(["git", "-c", f"core.hooksPath={os.devnull}", *args], folder, quiet)
        ended = processes.run(command, log, git.TIMEOUT, cancel)
        if ended.code or ended.cut_short:
            why = ended.cut_short or last_words(log, 1000)
            raise SignoffError(f"`git {args[0]}` failed: {why}")

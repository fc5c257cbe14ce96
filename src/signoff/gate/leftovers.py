"""What checks leave in a working tree: build outputs, and caches that an edit may fail to outdate."""

import contextlib
import os
import re
import time
from collections.abc import Collection

from signoff.gate import snapshot
from signoff.gate.bench import Bench
from signoff.gate.planning import Plan
from signoff.gate.state import digest
from signoff.git import GitError, hazards, staging

_TIMED_TOOLS = frozenset(("cargo", "make", "just"))


def outputs(bench: Bench, workspace: str) -> str:
    """A digest of the files in a workspace that are in no commit, which is where a build puts its output."""
    with hazards.defused(bench.repo):
        names = bench.repo.names("ls-files", "-z", "--others", *staging.NO_LITTER, "--", f":(literal){workspace}")
    kept = (name for name in names if not re.search(r"(^|/)(coverage|test-results)/|\.log$", name))
    return digest([(os.fsencode(name), snapshot.signature(bench.repo.root / name)) for name in kept])


def outdate_caches(bench: Bench, plan: Plan) -> None:
    """Python's bytecode, make and cargo go by a source's time, and would run old code after an edit that kept it."""
    if not bench.repo.trusted:  # A fresh copy has no caches.
        return
    key, root, now = f"ran-on:{bench.place}", bench.repo.root, plan.snapshot
    entries = {os.fsencode(path): change.new for path, change in now.changes.items()}
    base, last, then = bench.state.get(key, tuple[str | None, dict[bytes, str], float]) or (now.base, {}, 0.0)
    edited = {os.fsdecode(name) for name in entries.keys() | last.keys() if entries.get(name) != last.get(name)}
    if base and now.base and base != now.base:
        with contextlib.suppress(GitError):  # The earlier base may be gone.
            edited.update(bench.repo.names("diff-tree", "-r", "-z", "--name-only", base, now.base))
    timed = any(_TIMED_TOOLS.intersection(task.check.tools) for task in plan.tasks.values())
    _forget_bytecode(str(root), [path for path in edited if path.endswith(".py")])
    for path in edited if timed else ():
        with contextlib.suppress(OSError):
            status = os.lstat(root / path)
            if status.st_mtime < min(then or status.st_ctime - 1, status.st_ctime) and status.st_ctime > then:
                os.utime(root / path, follow_symlinks=False)
    bench.state.put({key: (now.base, entries, time.time())})


def _forget_bytecode(root: str, sources: Collection[str]) -> None:
    modules: dict[str, set[str]] = {}
    for folder, name in map(os.path.split, sources):
        modules.setdefault(os.path.join(root, folder, "__pycache__"), set()).add(name.partition(".")[0])
    for cache, names in modules.items():
        with contextlib.suppress(OSError):
            for name in os.listdir(cache) if not os.path.islink(cache) else ():
                if name.endswith(".pyc") and name.partition(".")[0] in names:
                    os.unlink(f"{cache}/{name}")

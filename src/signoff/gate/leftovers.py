"""What checks leave in a working tree: new files, build outputs, and caches that an edit may fail to outdate."""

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

_REPORT = re.compile(
    r"(^|/)(coverage|dist|build|target|out|test-results|test-reports|\.[\w.-]*cache|\.next|\.benchmarks)/"
    r"|(^|/)((coverage|junit|report|test-?results?|test-?report|TEST-)[\w.-]*\.(xml|json|html|out|txt)|lcov\.info)$"
    r"|(^|/)(Cargo|uv)\.lock$|\.(log|lcov|prof|o|gcda|gcno)$"
)
_TIMED_TOOLS = frozenset(("cargo", "make", "just"))


def adopt(bench: Bench, before: snapshot.Snapshot, after: snapshot.Snapshot, all_new: bool) -> bool:
    """Takes the files that checks made out of the snapshot, and says whether there were any.

    A new file may also be the work of someone who edits meanwhile. So it needs a telling name, or `all_new`.
    """
    key, root = f"products:{bench.place}", bench.repo.root
    products = bench.state.get(key, dict[bytes, str]) or {}
    fresh = (path for path in after.untracked if path in after.changes and not after.changes[path].old)
    written = [path for path in fresh if before.changes.get(path) != after.changes[path]]
    if made := [p for p in written if os.fsencode(p) in products or _REPORT.search(p) or _is_new(p, before, all_new)]:
        kept = {name: mark for name, mark in products.items() if os.path.lexists(root / os.fsdecode(name))}
        bench.state.put({key: kept | {os.fsencode(path): snapshot.signature(root / path) for path in made}})
    return bool(made)


def _is_new(path: str, before: snapshot.Snapshot, all_new: bool) -> bool:
    return all_new and path not in before.untracked


def outputs(bench: Bench, workspace: str) -> str:
    """A digest of the files in a workspace that are in no commit, which is where a build puts its output."""
    litter = (f"--exclude={pattern}" for pattern in staging.LITTER)
    with hazards.defused(bench.repo):
        names = bench.repo.names("ls-files", "-z", "--others", *litter, "--", f":(literal){workspace}")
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

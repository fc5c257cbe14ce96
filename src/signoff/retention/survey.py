"""All that a home holds, but for the hub's database, each with its bound."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from signoff import __version__, build, disk, sqlite
from signoff.config import user
from signoff.config.user import KeepSettings
from signoff.retention import runs
from signoff.retention.holding import Holding, changed

GONE = ".gone"
"""The ending of what is being deleted."""
_HEX = "[0-9a-f]"
"""A person may name any folder as the home, so the patterns fit only names that Signoff makes."""
_PARENTS = ("", "*/", "gate/*/", "runs/*/", "workers/*/*/", "workers/*/runs/*/")
_TEMPORARY = tuple(
    start + "[a-z0-9_]" * 8 for start in ("trial-", "doctor-", "probe-", "workers/*/probe-", "scratch/signoff-")
)
_LOG_LIMIT, _LOG_END = 4 << 20, 1 << 20


def holdings(home: Path, keep: KeepSettings) -> Iterator[Holding]:
    def each(*patterns: str) -> Iterator[Path]:
        return (path for pattern in patterns for path in sorted(home.glob(pattern)))

    def holding(kind: str, path: Path, days: float | None, lock: Path | None = None, spare: bool = False) -> Holding:
        return Holding(kind, str(path.relative_to(home)), (path,), changed(path), days, lock, spare)

    for path in each(f"trash/{_HEX * 16}", *(parent + _HEX * 8 + GONE for parent in _PARENTS)):
        yield holding("leftover", path, 0)
    yield from (holding("leftover", path, 1, path) for path in each(*_TEMPORARY) if _is_temporary(path))
    for run in runs.found(home):
        yield from run.holdings(keep)
    for path in each(f"cache/{_HEX * 12}", f"workers/*/cache/{_HEX * 12}"):
        yield holding("cache", path, keep.caches, path, spare=True)
    for folder in each(f"gate/{_HEX * 16}", "inside"):
        # Receipts and their logs go together, since per-test results are among the logs. Accepted findings stay.
        files = (*folder.glob("*.db*"), *folder.glob("logs"))
        is_gate = folder.name != "inside"
        own = f"{build.name() if is_gate else __version__}.db"
        if current := tuple(file for file in files if file.name.startswith((own, "logs"))):
            days = keep.caches if is_gate else max(keep.caches, 30)
            kind = "receipts" if is_gate else "hook's memory"
            yield holding(kind, folder, days, folder, is_gate)._replace(paths=current)
        yield from (holding("old receipts", file, keep.caches, spare=True) for file in files if file not in current)
    for name, kind, spare in (("search.db", "search index", True), ("titles.db", "titles", False)):
        if (home / name).exists():
            days = keep.caches if spare else keep.runs
            yield holding(kind, home / name, days, home, spare)._replace(paths=tuple(sqlite.files(home / name)))
    yield from (holding("held-out log", path, keep.caches) for path in each("held-out/*.log"))
    yield from (holding("damaged database", path, keep.runs) for path in each("damaged-????????-????????"))
    for path in each(f"mirrors/{_HEX * 12}", f"workers/*/mirrors/{_HEX * 12}"):
        yield _mirror(holding("mirror", path, keep.caches))
    for path in each("clones/*"):
        yield holding("clone", path, None)._replace(needed=lambda: "runs deliver their branches there")


def _is_temporary(path: Path) -> bool:
    """A person's held-out checks may be in the home, under any name. `tempfile` makes folders for the owner alone."""
    with contextlib.suppress(OSError):
        if stat.S_ISDIR(mode := path.lstat().st_mode) and not mode & (stat.S_IRWXG | stat.S_IRWXO):
            return not any(check.path.is_relative_to(path) for check in user.load().held_out.values())
    return False


def trim_logs(home: Path) -> int:
    """Keeps the end of each log that has grown long, and returns the bytes freed. Writers append, so they go on."""
    freed = 0
    for pattern in ("hub.log", "worker.log", "retention.log", "runs/*/conversations/*/stderr.log"):
        for log in (*home.glob(pattern), *home.glob(f"workers/*/{pattern}")):
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                is_idle = log.name != "stderr.log" or stack.enter_context(disk.alone(log.parents[2]))
                if is_idle and (size := log.stat().st_size) > _LOG_LIMIT:
                    with open(log, "r+b") as file:
                        os.pwrite(file.fileno(), os.pread(file.fileno(), _LOG_END, size - _LOG_END), 0)
                        file.truncate(_LOG_END)
                    freed += size - _LOG_END
    return freed


def _mirror(holding: Holding) -> Holding:
    path = holding.paths[0]

    def needed() -> str | None:
        if (path / "HEAD").exists():
            return "it has the branches of a folder that is no repository"
        for run in filter(Path.is_dir, path.parents[1].glob("runs/*")):
            # A run that has no store yet may be about to choose this mirror.
            chosen = run / "checkout"
            if Path(chosen.read_text()).is_relative_to(path) if chosen.exists() else not (run / "store").exists():
                return f"run {run.name} borrows from it"
        return None

    return holding._replace(needed=needed)

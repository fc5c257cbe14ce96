"""Keeps a home from filling the disk. It needs no hub and no room, and is safe beside live runs."""

import contextlib
import os
import shutil
import time
from pathlib import Path

from msgspec import DecodeError, Struct

from signoff import disk
from signoff.config.user import KeepSettings
from signoff.copies.copy import remove
from signoff.errors import SignoffError
from signoff.retention import runs, survey
from signoff.retention.holding import DAY, Holding, changed, is_due, size

_GIGABYTE = 10**9
_UNITS = {"day": DAY, "hour": 3600, "minute": 60, "second": 1}
_FAULTS = (SignoffError, OSError, ValueError, IndexError, DecodeError)


class Entry(Struct, frozen=True):
    kind: str
    name: str
    bytes: int
    reason: str
    needed: bool = False
    """It is kept whatever its age."""


class Sweep(Struct):
    freed: list[Entry] = []
    kept: list[Entry] = []


def sweep(home: Path, keep: KeepSettings, *, dry: bool = False, explain: bool = False) -> Sweep:
    """`explain` also looks into what is too young to go, to say whether it is the only holder of work."""
    found, now, done = list(survey.holdings(home, keep)), time.time(), Sweep()
    sizes = {path: size([path]) for holding in found if holding.spare for path in holding.paths}
    room = shutil.disk_usage(home)
    excess = int(max(sum(sizes.values()) - keep.gigabytes * _GIGABYTE, min(_GIGABYTE, room.total / 20) - room.free))
    counted: dict[Path | None, int] = {}
    # What frees room without needing any comes first. The sort is stable, so a run's parts keep their order.
    for holding in sorted(found, key=lambda one: (one.kind != "leftover", one.kind == "mirror", one.used)):
        is_old = is_due(holding, now, 0)
        if not (explain or is_due(holding, now, excess)):
            continue
        taken = sum(sizes[path] for path in holding.paths) if holding.spare else size(holding.paths)
        if holding.kind == "run":  # Its folder has its other parts, which have entries of their own.
            taken = max(0, taken - counted.get(holding.lock, 0))
        due = is_due(holding, now, excess)
        if why := _try(holding, due and not dry):
            done.kept.append(Entry(holding.kind, holding.name, taken, why, needed=True))
        elif not due:
            left = _span(holding.used + (holding.days or 0) * DAY - now)
            done.kept.append(Entry(holding.kind, holding.name, taken, f"goes in {left}, unless it is used"))
        else:
            idle = f"unused for {_span(now - holding.used)}"
            why = "no longer used" if holding.kind == "leftover" else idle if is_old else f"{idle}, and room is short"
            done.freed.append(Entry(holding.kind, holding.name, taken, why))
            excess -= taken * holding.spare
        if any(path.exists() for path in holding.paths):
            counted[holding.lock] = counted.get(holding.lock, 0) + taken
    if not dry and (trimmed := survey.trim_logs(home)):
        done.freed.append(Entry("logs", "*.log", trimmed, "only their ends are kept"))
    return done


def discard(home: Path, name: str, *, dry: bool = False) -> Entry:
    """Deletes one run with its refs, whatever it holds."""
    named = [run for run in runs.found(home) if name and run.id.startswith(name.lower())]
    if len(named) != 1:
        problem = "More than one run here starts with" if named else "This home holds no run"
        raise SignoffError(f"{problem} {name!r}. `signoff clean --dry-run` lists them.")
    run = named[0]
    with disk.alone(run.folder) as alone:
        if not alone:
            raise SignoffError(f"Run {run.id} is at work. First: signoff stop {run.id}")
        taken = size(run.paths)
        if not dry:
            run.forget()
            _delete(run.paths)
    return Entry("run", run.id, taken, "you discarded it")


class Restored(Struct, frozen=True):
    run: str
    checkout: str | None
    refs: tuple[str, ...]
    """All that it has there now."""
    new: tuple[str, ...]
    is_lent: bool
    """Its record is in another machine's database."""
    problem: str | None = None


def restore(home: Path) -> list[Restored]:
    """Puts the work of each run that is not at work into its repository, where that lacks it."""
    restored = []
    for run in (run for run in runs.found(home) if run.has_store and not (run.rest and run.rest.visited)):
        try:
            with disk.alone(run.folder) as alone:
                new = tuple(run.restore()) if alone else ()
            refs = run.repository.text("for-each-ref", "--format=%(refname)", run.ref, f"{run.ref}-*").split()
            restored.append(Restored(run.id, str(run.store.checkout.root), tuple(refs), new, run.is_lent))
        except _FAULTS as error:
            restored.append(Restored(run.id, None, (), (), run.is_lent, f"{error}. Its files are in {run.folder}"))
    return restored


def _try(holding: Holding, delete: bool) -> str | None:
    """Why it cannot go, if so."""
    lock = holding.lock
    try:
        with disk.alone(lock) if lock else contextlib.nullcontext(True) as alone:
            # A run may have gone on, and come to rest again, since the survey.
            if not alone or (holding.kind == "run" and lock and changed(lock) != holding.used):
                return "in use"
            if why := holding.needed():
                return why
            if delete:
                times = lock.stat() if lock else None
                holding.prepare()
                _delete(holding.paths)
                if lock and times and lock.exists():  # This was no use of it.
                    os.utime(lock, ns=(times.st_atime_ns, times.st_mtime_ns))
    except _FAULTS as error:
        return str(error)
    return None


def _delete(paths: tuple[Path, ...]) -> None:
    """A folder is renamed first, so that a kill leaves nothing half there."""
    for path in paths:
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
            continue
        if path.suffix != survey.GONE and path.parent.name != "trash":
            with contextlib.suppress(OSError):  # A full disk may have no room for a name.
                path = path.rename(path.with_name(f"{os.urandom(4).hex()}{survey.GONE}"))
        with contextlib.suppress(FileNotFoundError):  # Another process may be at it too.
            remove(path)


def _span(seconds: float) -> str:
    unit = next((unit for unit, length in _UNITS.items() if seconds >= length), "second")
    count = max(0, round(seconds / _UNITS[unit]))
    return f"{count} {unit}{'s' * (count != 1)}"

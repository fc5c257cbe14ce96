"""One thing that Signoff keeps on disk, and the rule that says when it goes."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

DAY = 86400
_SPARED = 3600
"""What was used this recently is not taken to make room, for it would be made again at once."""


class Holding(NamedTuple):
    kind: str
    name: str
    paths: tuple[Path, ...]
    used: float
    days: float | None
    """How long it is kept after its last use. None is for good."""
    lock: Path | None = None
    """The folder that its users are `disk.using`."""
    spare: bool = False
    """It can be made again, so it gives way when room is short."""
    needed: Callable[[], str | None] = lambda: None
    """Why it must stay, however old."""
    prepare: Callable[[], None] = lambda: None
    """Called before it is deleted. An error keeps it."""


def is_due(holding: Holding, now: float, excess: int) -> bool:
    """`excess` is how many bytes must go, beyond what is old."""
    idle = max(0, now - holding.used)
    return holding.days is not None and (
        idle >= holding.days * DAY or (holding.spare and excess > 0 and idle > _SPARED)
    )


def size(paths: Iterable[Path]) -> int:
    """As `du` counts. Files may come and go meanwhile."""
    total, waiting = 0, list(map(str, paths))
    while waiting:
        with contextlib.suppress(OSError):
            facts = os.lstat(path := waiting.pop())
            total += facts.st_blocks * 512
            if stat.S_ISDIR(facts.st_mode):
                waiting += [f"{path}/{name}" for name in os.listdir(path)]
    return total


def changed(path: Path) -> float:
    with contextlib.suppress(OSError):
        return path.lstat().st_mtime
    return 0

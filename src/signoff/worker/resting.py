"""What a run's folder says about itself while no job uses it, so that retention and repair need no hub."""

import contextlib
from pathlib import Path

import msgspec

from signoff import atomic

POSITION = "position"
"""In an agent's copy: the commits by which the hub may refer to its files. The last has those files."""
PARKED = ".parked"
"""The ending of the file that keeps a deleted copy's position."""
ELSEWHERE = "elsewhere"
"""A link to the folder with the run's `copies`, where that is not the run's own."""
FORGOTTEN = ".forgotten"
"""The ending of an empty file in place of a run's folder, until the hub has forgotten the run too."""
GONE = "Run {} was cleaned away, so nothing can follow on it. Start a new run."
_FILE = "rest.json"


class Rest(msgspec.Struct, frozen=True):
    work: dict[str, str] = {}
    """The commit that each ref in the user's repository was to get."""
    visited: bool = False
    """The run has ended on another machine, which has all its work."""


def read(folder: Path) -> Rest | None:
    """None for a run that has not come to rest here."""
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((folder / _FILE).read_bytes(), type=Rest)
    return None


def write(folder: Path, rest: Rest) -> None:
    with contextlib.suppress(OSError):  # A run without the record is only kept longer.
        atomic.write(folder / _FILE, msgspec.json.encode(rest))


def end(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)


def is_forgotten(folder: Path) -> bool:
    return folder.with_suffix(FORGOTTEN).exists() and not (folder / "store").exists()

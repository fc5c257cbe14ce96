"""Whether a folder can be written, and whether anybody uses it. Neither question needs room on the disk."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from signoff.errors import SignoffError

FULL = (errno.ENOSPC, errno.EDQUOT)
READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)
_ROOM = 2 << 20
_LOW = 1 << 30


class Full(SignoffError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The disk that holds {folder} is full. Make room; `signoff clean` frees what Signoff can.")


def obstacle(folder: Path) -> int | None:
    """The number of the error that a small write meets. Only a write knows of quotas, inodes and root's reserve."""
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=next(filter(os.path.exists, (folder, *folder.parents))), buffering=0) as file:
            return errno.ENOSPC if file.write(bytes(_ROOM)) < _ROOM else None
    except OSError as error:
        return error.errno


def is_low(folder: Path) -> bool:
    """Far quicker than `obstacle`."""
    with contextlib.suppress(OSError):
        facts = os.statvfs(folder)
        return facts.f_bavail * facts.f_frsize < _LOW
    return False


def require_room(*folders: Path) -> None:
    for folder in folders:
        if obstacle(folder) in FULL:
            raise Full(folder)


def require_writable(home: Path) -> None:
    if (number := obstacle(home)) in FULL:
        raise Full(home)
    if number:
        raise SignoffError(f"Cannot write to {home} ({os.strerror(number)}). Set SIGNOFF_HOME to a writable folder.")


@contextlib.contextmanager
def using(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps retention out of it meanwhile. Its time of change then tells its last use."""
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder, fcntl.LOCK_SH) as handle:
            if handle is not None:
                try:
                    _stamp(handle)
                    yield
                finally:
                    _stamp(handle)
                return


@contextlib.contextmanager
def alone(folder: Path) -> Iterator[bool]:
    """Whether nobody is `using` the folder. If so, whoever wants to waits until the block ends."""
    with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as handle:
        yield handle is not None


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[int | None]:
    with contextlib.ExitStack() as stack:
        held = None
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
            fcntl.flock(handle, how)
            if os.path.samestat(os.fstat(handle), folder.stat()):  # The last holder may have deleted it.
                held = handle
        yield held


def _stamp(handle: int) -> None:
    with contextlib.suppress(OSError):
        os.utime(handle)

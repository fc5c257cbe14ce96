"""Tells builds of one version apart, as installs from a git URL or an edited checkout are."""

import os
import zlib
from collections.abc import Iterator
from functools import cache

from signoff import __version__


@cache
def name() -> str:
    """The version, and a checksum of the code."""
    package = os.path.dirname(__file__)
    try:
        # An installer lists each file's hash here. Only the lines for scripts and bytecode differ between installs.
        with open(f"{package}-{__version__}.dist-info/RECORD", "rb") as record:
            lines = [line for line in record if line.startswith(b"signoff/") and b"__pycache__" not in line]
    except OSError:
        lines = list(_stamps(package))
    return f"{__version__}-{zlib.crc32(b''.join(sorted(lines))):08x}"


def _stamps(folder: str) -> Iterator[bytes]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                status = entry.stat(follow_symlinks=False)
                yield f"{entry.name!a} {status.st_size} {status.st_mtime_ns}".encode()
            elif entry.name != "__pycache__":
                yield from _stamps(entry.path)

"""Tells builds of one version apart, as installs from a git URL or an edited checkout are."""

import os
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b

from signoff import __version__


@cache
def name() -> str:
    """The version, and a checksum of the code."""
    package = os.path.dirname(__file__)
    try:
        # An installer lists each file's hash here.
        with open(f"{package}-{__version__}.dist-info/RECORD", "rb") as record:
            files = record.read()
    except OSError:
        files = b"".join(sorted(_stamps(package)))
    return f"{__version__}-{blake2b(files, digest_size=6).hexdigest()}"


def _stamps(folder: str) -> Iterator[bytes]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                status = entry.stat(follow_symlinks=False)
                yield f"{entry.name!a} {status.st_size} {status.st_mtime_ns}".encode()
            elif entry.name != "__pycache__":
                yield from _stamps(entry.path)

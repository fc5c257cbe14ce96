"""The folder that holds all of Signoff's state."""

import contextlib
import os
import sys
from pathlib import Path

from signoff import atomic, disk
from signoff.errors import SignoffError

FORMAT = 1
"""Raise it with any change to what a home holds that the last release would misread."""


def home() -> Path:
    """`SIGNOFF_HOME`, or the platform's data folder. It is made on first use, for its owner only.

    On a full or read-only disk it may be absent, since some commands do without.
    """
    folder = Path(os.environ.get("SIGNOFF_HOME") or default_home()).expanduser().resolve()
    try:
        if not (written := _format(folder)):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            atomic.write(folder / "format", b"%d\n" % FORMAT)
    except OSError as error:
        if error.errno in (*disk.FULL, *disk.READ_ONLY):
            return folder
        raise SignoffError(f"Cannot use {folder} ({error.strerror}). Set SIGNOFF_HOME to a writable folder.") from None
    if written > FORMAT:
        raise SignoffError(
            f"A newer Signoff wrote {folder}: it has format {written}, and this release knows {FORMAT}. "
            "Upgrade Signoff, or set SIGNOFF_HOME to another folder."
        )
    return folder


def default_home() -> Path:
    # Not platformdirs, whose import would be a tenth of the time of `signoff gate`.
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return Path(os.environ.get("XDG_DATA_HOME", "").strip() or os.path.expanduser(usual), "signoff")


def _format(folder: Path) -> int:
    with contextlib.suppress(FileNotFoundError, ValueError):
        return int((folder / "format").read_bytes())
    return 0

"""The folder that holds all of Signoff's state."""

import os
import sys
from pathlib import Path

from signoff.errors import SignoffError


def home() -> Path:
    """`SIGNOFF_HOME`, or the platform's data folder. It is made on first use, for its owner only."""
    folder = Path(os.environ.get("SIGNOFF_HOME") or default_home()).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SignoffError(f"Cannot use {folder} ({error.strerror}). Set SIGNOFF_HOME to a writable folder.") from None
    return folder


def default_home() -> Path:
    # Not platformdirs, whose import would be a tenth of the time of `signoff gate`.
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return Path(os.environ.get("XDG_DATA_HOME", "").strip() or os.path.expanduser(usual), "signoff")

"""The folder that holds all of Signoff's state."""

import os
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
    from platformdirs import user_data_path

    return user_data_path("signoff", appauthor=False)

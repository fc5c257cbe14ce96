"""How Signoff starts itself."""

import os
import sys
from pathlib import Path


def module(name: str) -> list[str]:
    """Neither the current folder nor PYTHONPATH is searched, since either may lie in the tree that is being judged."""
    searched = (Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry)
    is_only_way = Path(__file__).resolve().parents[2] in searched  # As after `pip install --target`.
    return [sys.executable, "-Pm" if is_only_way else "-EPm", name]

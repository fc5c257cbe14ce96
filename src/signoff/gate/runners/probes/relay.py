"""Runs a compiled runner, so that its probe can read what it prints."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable

sys.path.append(os.path.join(os.path.dirname(__file__), "python"))
import signoff_record as shared


def run(argv: list[str], follow: Callable[[Iterable[str], shared.Record], str], *, stderr: bool) -> None:
    """`follow` passes the output on, and returns why the runner stopped early, if it did."""
    record = shared.begin(argv[0])
    shared.withdraw()
    errors = subprocess.STDOUT if stderr else None
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors, encoding="utf-8", errors="replace") as process:
        record.end(follow(process.stdout or (), record))
    sys.exit(process.returncode)

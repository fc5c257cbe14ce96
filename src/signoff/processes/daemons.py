"""The background processes of a home: the hub, its local worker, and retention. Each holds a lock while it lives."""

import contextlib
import fcntl
import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from signoff.processes import python

Name = Literal["hub", "worker", "retention"]
_SWEEP_INTERVAL = 3600
_FOR_GIT = ("PATH", "HOME", "XDG_CONFIG_HOME", "LANG")


def claim(home: Path, name: Name) -> int | None:
    """The locked file's descriptor, or None while that process lives. What its last holder wrote is erased."""
    lock = os.open(home / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    os.ftruncate(lock, 0)
    return lock


def is_running(home: Path, name: Name) -> bool:
    if (lock := claim(home, name)) is not None:
        os.close(lock)
    return lock is None


def ensure(home: Path, name: Name, env: Mapping[str, str] = os.environ) -> bool:
    """Starts the process unless it lives, and says whether it did. The lock is handed over, so no two ever start."""
    if (lock := claim(home, name)) is None:
        return False
    try:
        with open(home / f"{name}.log", "ab") as log:
            # The shell exits at once, so the process is nobody's child and survives its terminal.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", *python.module(f"signoff.{name}"), str(lock)],
                cwd=home,
                env={**env, "SIGNOFF_HOME": str(home)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
                check=True,
            )
    finally:
        os.close(lock)
    return True


def sweep(home: Path) -> None:
    """Starts retention, unless its lock says that it ran within the hour. A new home has nothing to sweep."""
    with contextlib.suppress(OSError):
        if not (stamp := home / "retention.lock").exists():
            stamp.touch(0o600)
        elif abs(time.time() - stamp.stat().st_mtime) > _SWEEP_INTERVAL:
            stamp.touch()
            ensure(home, "retention", {name: os.environ[name] for name in _FOR_GIT if name in os.environ})

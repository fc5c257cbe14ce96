"""The Landlock back end: it needs nothing but a Linux kernel of 6.2 or later."""

import functools
import sys
from pathlib import Path

from msgspec import structs

from signoff import processes
from signoff.processes import Command
from signoff.sandbox.policy import Policy

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_TRUNCATE, _TCP, _SCOPES, _SOCKETS, _UDP = 3, 4, 6, 9, 10  # The first ABI version that can restrict each.


@functools.cache
def abi() -> int:
    if sys.platform != "linux":
        return 0
    from signoff.sandbox import landlock_exec

    return landlock_exec.abi()


def unusable() -> str | None:
    return None if abi() >= _TRUNCATE else "it needs Linux 6.2 or later, with Landlock enabled"


def limits() -> list[str]:
    gaps = {
        "names, though not contents, in hidden folders can be listed": True,
        "modes and times of your files can be changed": True,
        "/dev/shm and your terminals' devices are shared": True,
        "/tmp is read-only; TMPDIR names a private folder": True,
        "Unix sockets outside, such as Docker's, can be reached": abi() < _SOCKETS,
        "your other processes can be signalled": abi() < _SCOPES,
        "`network = false` stops TCP only": _TCP <= abi() < _UDP,
        "`network = false` is refused": abi() < _TCP,
    }
    return [gap for gap, applies in gaps.items() if applies]


def wrap(command: Command, policy: Policy) -> Command:
    # Root owns the disks' device files, and could read any file from them.
    policy = structs.replace(policy, hidden=(*policy.hidden, Path("/dev")))
    writable = [*policy.writable(), *(f"/dev/{name}" for name in _DEVICES)]
    rules = [
        "files",
        *([] if policy.network else ["offline"]),
        *(f"r{path}" for path in policy.readable()),
        *(f"w{path}" for path in writable),
        *(f"s{path}" for path in policy.sockets),
    ]
    return command._replace(argv=[*_launcher(), *rules, "--", *command.argv])


def scopes_only() -> list[str]:
    """A prefix that closes abstract sockets (X11, D-Bus), which namespaces leave open while the network is shared."""
    return [*_launcher(), "--"]


def _launcher() -> list[str]:
    return processes.launcher(Path(__file__).with_name("landlock_exec.py"))

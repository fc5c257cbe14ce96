"""The bubblewrap back end: its own view of files, processes and `/tmp`."""

import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

from signoff.processes import Command
from signoff.sandbox import landlock
from signoff.sandbox.policy import Policy

_BASE = (
    *("--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_IN_TMP = re.compile(r"(?<![\w/.-])/tmp/[^/:\s\"']+")


@functools.cache
def _program() -> str:
    return shutil.which("bwrap") or ""


@functools.cache
def unusable() -> str | None:
    if not _program():
        return "`bwrap` is not installed"
    trial = subprocess.run([_program(), *_BASE, "/bin/sh", "-c", ":"], capture_output=True, text=True, timeout=20)
    return (trial.stderr.strip() or "`bwrap` fails") if trial.returncode else None


def limits() -> list[str]:
    gaps = ["Unix sockets outside /run, /tmp and the hidden folders can be reached"]
    return gaps if landlock.abi() >= 6 else [*gaps, "abstract Unix sockets (X11, D-Bus) can be reached"]


def wrap(command: Command, policy: Policy) -> Command:
    argv = [*landlock.scopes_only(), *command.argv]
    # /run holds the sockets of Docker, D-Bus and systemd, and on some systems the resolver's file and all programs.
    hidden = [Path("/run"), *policy.hidden]
    kept = [Path("/etc/resolv.conf").resolve(), Path("/run/current-system"), Path(sys.base_prefix).resolve()]
    # Programs and data that the command is told to find in the real /tmp must not vanish behind the private one.
    told = " ".join([*argv, *command.env.values(), *map(str, kept)])
    named = [path for path in map(Path, set(_IN_TMP.findall(told))) if not _covered(path, hidden)]
    needed = [path for path in kept if _covered(path, hidden)]

    mounts: dict[Path, tuple[str, ...]] = {Path("/tmp"): ("--bind", str(policy.temporary))}
    mounts |= {path: ("--tmpfs",) if path.is_dir() else ("--ro-bind", "/dev/null") for path in hidden if path.exists()}
    mounts |= {path: ("--ro-bind-try", str(path)) for path in (*named, *needed, *policy.read, *policy.sockets)}
    mounts |= {path: ("--bind-try", str(path)) for path in (policy.temporary, *policy.write)}
    options = [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
    offline = [] if policy.network else ["--unshare-net"]
    return command._replace(argv=[_program(), *_BASE, *offline, *options, "--chdir", str(command.cwd), "--", *argv])


def _covered(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)

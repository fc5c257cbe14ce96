"""The bubblewrap back end: its own view of files, processes and `/tmp`."""

import functools
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from signoff.processes import Command
from signoff.sandbox import landlock
from signoff.sandbox.policy import Policy

_BASE = (
    *("--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# The first part of a path into /tmp: one with a space in it counts only where the path starts a word or a list's item.
_IN_TMP = re.compile(r"(?<![\w/.-])/tmp/[^/:\s\"'\0]+(?=/)|(?<=[\0:])/tmp/[^/:\0]+")
# These hold the sockets of programs that run commands for their callers.
_OF_THE_DESKTOP = re.compile(r"/tmp/(\.\w+-unix|tmux-|ssh-|dbus-|emacs|nvim|vscode-|kitty|\.\.?$)")


@functools.cache
def _program() -> str:
    return shutil.which("bwrap") or ""


@functools.cache
def _scoped() -> tuple[list[str], list[str]]:
    """Bubblewrap's own command, and what precedes the user's. Landlock comes first, where the keeper applies it at no
    cost, unless it would take the rights of a set-uid `bwrap`."""
    if os.stat(_program()).st_mode & stat.S_ISUID:
        return [_program()], landlock.scopes_only()
    return [*landlock.scopes_only(), _program()], []


@functools.cache
def unusable() -> str | None:
    if not _program():
        return "`bwrap` is not installed"
    try:
        trial = subprocess.run(
            [*_scoped()[0], *_BASE, "/bin/sh", "-c", ":"], capture_output=True, text=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (trial.stderr.strip() or "`bwrap` fails") if trial.returncode else None


def limits() -> list[str]:
    gaps = ["Unix sockets outside /run, /tmp and the hidden folders can be reached"]
    return gaps if landlock.abi() >= 6 else [*gaps, "abstract Unix sockets (X11, D-Bus) can be reached"]


def wrap(command: Command, policy: Policy) -> Command:
    before, within = _scoped()
    # `env` exits 127 for a missing program, where bubblewrap would exit 1.
    argv = [*(within or ["/usr/bin/env"]), *command.argv]
    # /run holds the sockets of Docker, D-Bus and systemd, and on some systems the resolver's file and all programs.
    hidden = [path for path in map(str, ("/run", *policy.hidden)) if os.path.exists(path)]
    kept = [os.path.realpath("/etc/resolv.conf"), "/run/current-system", os.path.realpath(sys.base_prefix)]
    # Programs and data that the command is told to find in the real /tmp must not vanish behind the private one.
    told = "\0".join(["", *argv, *command.env.values(), *kept])
    named = [path for path in set(_IN_TMP.findall(told)) if not (_OF_THE_DESKTOP.match(path) or os.path.islink(path))]
    # Each mount costs time, and what is in sight anyway needs none.
    shown = [path for path in map(str, (*kept, *policy.read, *policy.sockets)) if _covered(path, ["/tmp", *hidden])]

    mounts: dict[str, tuple[str, ...]] = {"/tmp": ("--bind", str(policy.temporary))}
    mounts |= {"/var/tmp": ("--tmpfs",)} if _is_free("/var/tmp", told, policy) else {}
    mounts |= {path: ("--ro-bind-try", path) for path in named if not _covered(path, hidden)}
    mounts |= {path: ("--tmpfs",) if os.path.isdir(path) else ("--ro-bind", "/dev/null") for path in hidden}
    mounts |= {path: ("--ro-bind-try", path) for path in shown}
    mounts |= {path: ("--dev-bind-try", path) for path in map(str, (policy.temporary, *policy.write))}
    _clear_the_way(policy.temporary, mounts)
    options = [word for path in sorted(mounts) for word in (*mounts[path], path)]
    offline = [] if policy.network else ["--unshare-net"]
    return command._replace(argv=[*before, *_BASE, *offline, *options, "--chdir", str(command.cwd), "--", *argv])


def _is_free(folder: str, told: str, policy: Policy) -> bool:
    """Whether a private folder may take this one's place: nothing that the command needs lies there."""
    needed = "\0".join([told, *map(str, policy.read)])
    return os.path.isdir(folder) and not os.path.islink(folder) and f"{folder}/" not in needed


def _clear_the_way(temporary: Path, mounts: Iterable[str]) -> None:
    """Bubblewrap makes its mount points with the user's rights, and would follow a link left in the private /tmp."""
    for mount in (mount for mount in mounts if mount.startswith("/tmp/")):
        path = str(temporary)
        for part in mount.split("/")[2:]:
            if os.path.islink(path := f"{path}/{part}"):
                os.unlink(path)
            if not os.path.isdir(path):
                break


def _covered(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)

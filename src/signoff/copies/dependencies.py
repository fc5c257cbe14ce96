"""Makes a fresh copy ready to run its checks."""

import os
import shlex
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from signoff import git, processes
from signoff.copies import node, python
from signoff.copies.copy import Copy
from signoff.errors import SignoffError
from signoff.git import staging
from signoff.sandbox import Sandbox

TIMEOUT = 1800
_ECOSYSTEMS = (python, node)
MANIFESTS = tuple(pattern for ecosystem in _ECOSYSTEMS for pattern in ecosystem.MANIFESTS)
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")


class SetupFailed(SignoffError):
    """An installer or the set-up command failed, which says nothing about the tests."""


def prepare(
    copy: Copy, sandbox: Sandbox, setup: str | Sequence[str] | None, cancel: threading.Event | None = None
) -> Sandbox:
    """Brings in what git does not carry, runs `setup` or else the installers, and returns `enter`'s sandbox."""
    _bring(copy, _included(copy))
    commands: list[tuple[str, Sequence[str]]] = []
    for ecosystem in _ECOSYSTEMS:
        plan = ecosystem.plan(copy, sandbox.env)
        _bring(copy, plan.bring)
        commands += plan.commands
    if setup:
        commands = [(".", ["/bin/sh", "-c", setup] if isinstance(setup, str) else setup)]
    sandbox = enter(copy, sandbox)
    for folder, argv in commands:
        _install(copy, sandbox, folder, argv, cancel)
    if commands:
        copy.disown_changes()
    return sandbox


def enter(copy: Copy, sandbox: Sandbox) -> Sandbox:
    """`sandbox` with the copy writable, and with the copy in the checkout's place on every search path."""
    checkout = copy.store.checkout
    env = {
        name: os.pathsep.join(python.remap(entry, copy) for entry in sandbox.env[name].split(os.pathsep))
        for name in _SEARCH_PATHS
        if name in sandbox.env
    }
    read = [copy.store.objects, checkout.common_dir / "objects"]
    if interpreter := python.interpreter(copy):
        venv = copy.root / ".venv"
        env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{env.get('PATH', os.defpath)}"}
        read += map(Path, (interpreter.prefix, interpreter.base_prefix, *interpreter.sites))
    return sandbox.changed(write=[copy.root], read=read, env=env)


def _included(copy: Copy) -> list[str]:
    """What `.worktreeinclude` names, `.env` files that git does not ignore, and the files of submodules."""
    checkout = copy.store.checkout
    names = []
    if (rules := checkout.root / ".worktreeinclude").is_file():
        names += checkout.names("ls-files", "-z", "--others", "--ignored", "--directory", f"--exclude-from={rules}")
    if secrets := list(GitIgnoreSpec.from_lines(staging.SECRET_FILES).match_files(copy.store.origin.ignored)):
        ignored = checkout.names("check-ignore", "-z", "--stdin", input=git.nul_joined(secrets), ok=(0, 1))
        names += [name for name in secrets if name not in ignored]
    if (checkout.root / ".gitmodules").is_file():
        own = set(checkout.names("ls-files", "-z"))
        names += [name for name in checkout.names("ls-files", "-z", "--recurse-submodules") if name not in own]
    # A copied virtual environment would still point at the checkout; `python` layers one instead. Git also lists
    # a folder whose content all matches, beside that content.
    parents = {name.rstrip("/").rpartition("/")[0] + "/" for name in names}
    return [name for name in names if name not in parents and not (checkout.root / name / "pyvenv.cfg").exists()]


def _bring(copy: Copy, names: Sequence[str]) -> None:
    copy.store.provide(names)
    for name in (name.rstrip("/") for name in names):
        source = copy.store.checkout.root / name
        if os.path.lexists(source) and (target := copy.vacancy(name)):
            # `cp` is several times faster than shutil on a node_modules, and clones blocks where it can.
            done = subprocess.run(["cp", "-RPp", source, target], capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise SetupFailed(f"Cannot bring {name} into the copy: {done.stderr.strip()[:500]}")


def _install(copy: Copy, sandbox: Sandbox, folder: str, argv: Sequence[str], cancel: threading.Event | None) -> None:
    with open(copy.folder / "setup.log", "w+b") as log:
        ended = processes.run(sandbox.command(argv, copy.root / folder), log, TIMEOUT, cancel)
        log.seek(max(0, log.seek(0, os.SEEK_END) - 3000))
        output = log.read().decode(errors="replace").strip()
    if ended.code or ended.cut_short:
        advice = sandbox.denial(output) or "Mend that, or name a command that works as `setup` in signoff.toml."
        how = ended.cut_short or f"exit status {ended.code}"
        raise SetupFailed(f"Set-up failed ({how}), so no check ran: {shlex.join(argv)}\n{output}\n{advice}")

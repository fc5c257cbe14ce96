"""Makes a fresh copy ready to run its checks."""

import os
import shlex
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from signoff import processes
from signoff.copies import belongings, interpreters, node, paths, python
from signoff.copies.copy import Copy
from signoff.copies.plan import SetupFailed as SetupFailed
from signoff.copies.private import Private
from signoff.sandbox import Sandbox
from signoff.text import last_words

TIMEOUT = 1800
_ECOSYSTEMS = (python, node)
MANIFESTS = tuple(pattern for ecosystem in _ECOSYSTEMS for pattern in ecosystem.MANIFESTS)
Idle = Callable[[str, str], bool]
"""Whether no check needs an ecosystem's project in a folder."""


def prepare(
    copy: Copy,
    sandbox: Sandbox,
    setup: str | Sequence[str] | None,
    cancel: threading.Event | None = None,
    idle: Idle | None = None,
) -> Sandbox:
    """Brings in what git does not carry, runs `setup` or else the installers, and returns `enter`'s sandbox."""
    files = copy.files()
    plans = [ecosystem.plan(copy, sandbox.env, files) for ecosystem in _ECOSYSTEMS]
    copy.store.private = Private(copy.store)  # The user may have changed them since the last copy.
    names = [*copy.store.private.included, *(name for plan in plans for name in plan.bring)]
    copy.store.provide(names)
    belongings.bring(copy, [*belongings.of_submodules(copy), *names])
    if setup:
        commands = [(".", ["/bin/sh", "-c", setup] if isinstance(setup, str) else setup)]
    else:
        commands = [
            (folder, argv)
            for ecosystem, plan in zip(_ECOSYSTEMS, plans, strict=True)
            for folder, argv in plan.commands
            if not (idle and idle(ecosystem.ECOSYSTEM, os.path.normpath(folder)))
        ]
    sandbox = enter(copy, sandbox)
    for folder, argv in commands:
        _install(copy, sandbox, folder, argv, cancel)
    if commands:
        copy.disown_changes()
    return sandbox


def enter(copy: Copy, sandbox: Sandbox) -> Sandbox:
    """`sandbox` with the copy writable, and with the copy in the checkout's place on every search path."""
    env = paths.searched(sandbox.env, paths.origins(copy), copy.root)
    read = [copy.store.objects, copy.store.checkout.common_dir / "objects"]
    for interpreter in interpreters.known(copy.store):
        if not interpreter.folder:
            venv = copy.root / ".venv"
            env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{env.get('PATH', os.defpath)}"}
        read += map(Path, (interpreter.prefix, interpreter.base_prefix, *interpreter.sites))
    if sandbox.policy:
        env |= node.adopt_store(copy, sandbox.env["HOME"])
    return sandbox.changed(write=[copy.root], read=read, env=env).knowing(copy.store.private.secrets)


def _install(copy: Copy, sandbox: Sandbox, folder: str, argv: Sequence[str], cancel: threading.Event | None) -> None:
    with open(copy.folder / "setup.log", "w+b") as log:
        ended = processes.run(sandbox.command(argv, copy.root / folder), sandbox.mask().over(log), TIMEOUT, cancel)
        output = last_words(log, 3000)
    if ended.code or ended.cut_short:
        advice = sandbox.denial(output) or "Mend that, or name a command that works as `setup` in signoff.toml."
        how = ended.cut_short or f"exit status {ended.code}"
        raise SetupFailed(f"Set-up failed ({how}), so no check ran: {shlex.join(argv)}\n{output}\n{advice}")

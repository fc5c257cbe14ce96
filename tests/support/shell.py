"""Shell commands in a sandbox, and what a folder holds."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from signoff import processes
from signoff.sandbox import Sandbox


class Ran(NamedTuple):
    code: int
    output: str


def sh(command: str, cwd: Path, box: Sandbox | None = None, **env) -> Ran:
    box = box or Sandbox({"PATH": "/usr/local/bin:/usr/bin:/bin"})
    with tempfile.TemporaryFile() as log:
        ended = processes.run(
            box.command(["/bin/sh", "-ec", command], cwd, {k: str(v) for k, v in env.items()}), log, 150
        )
        log.seek(0)
        return Ran(ended.code, log.read().decode(errors="replace").strip())


def ok(command: str, cwd: Path, box: Sandbox | None = None, **env) -> str:
    ran = sh(command, cwd, box, **env)
    assert ran.code == 0, ran.output
    return ran.output


def seen(root: Path) -> dict:
    """Each file's bytes and whether it is executable, and each link's target. `.git` is left out."""
    return {
        str(path.relative_to(root)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in root.rglob("*")
        if ".git" not in path.relative_to(root).parts and (path.is_symlink() or path.is_file())
    }

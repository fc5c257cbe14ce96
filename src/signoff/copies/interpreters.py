"""Finds the Python that the user runs the project with."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

import msgspec

from signoff import atomic
from signoff.copies.store import Store
from signoff.errors import SignoffError

_OWN = (".venv", "venv", "env", ".env")
_PROBE = """import sys
sys.path = [p for p in sys.path if p]
import os, sysconfig
sites = [p for p in sys.path if p.endswith(("site-packages", "dist-packages")) and os.path.isdir(p)]
print("\\0".join(["", os.path.realpath(sys.executable), "%d.%d.%d" % sys.version_info[:3], sys.prefix, sys.base_prefix,
                 sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")] + sites + [""]))"""


class Interpreter(msgspec.Struct, frozen=True):
    program: str
    version: str
    prefix: str
    base_prefix: str
    stdlib: str
    scripts: str
    sites: tuple[str, ...]
    own: bool = False
    """Whether it is the project's own environment, in the checkout."""
    folder: str = ""
    """The project's: empty for the root, or ending in a slash."""


def known(store: Store) -> list[Interpreter]:
    """What `find` has found for this store."""
    return [_recorded(file) for file in store.folder.glob("python-*.json")]


def has_own(store: Store, folder: str) -> bool:
    return any(os.path.exists(store.checkout.root / folder / name / "pyvenv.cfg") for name in _OWN)


def find(store: Store, env: Mapping[str, str], folder: str) -> Interpreter | None:
    record = store.folder / f"python-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}.json"
    if record.exists():
        return _recorded(record)
    root, path = store.checkout.root / folder, env.get("PATH")
    own = [root / name for name in _OWN]
    active = [Path(env[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name)]
    places = [prefix / "bin" for prefix in (*own, *active)]
    if runner := shutil.which("pytest", path=path):
        places.append(Path(runner).resolve().parent)
    candidates = [*(shutil.which(place / "python") for place in places), shutil.which("python3", path=path)]
    if not (program := next(filter(None, candidates), None)):
        return None
    place = root if root.is_dir() else store.checkout.root  # A mirror has no files, and a change may add a project.
    found = msgspec.structs.replace(_probe(program, place, env), own=Path(program).parents[1] in own, folder=folder)
    atomic.write(record, json.dumps(msgspec.structs.asdict(found)).encode())
    return found


def _recorded(file: Path) -> Interpreter:
    return msgspec.convert(json.loads(file.read_bytes()), Interpreter)


def _probe(program: str, root: Path, env: Mapping[str, str]) -> Interpreter:
    # In the checkout, not the copy: a version manager reads its files there, and no agent wrote them.
    try:
        done = subprocess.run(
            [program, "-B", "-c", _PROBE], cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SignoffError(f"The project's Python, {program}, does not start: {error}") from None
    if done.returncode or b"\0" not in done.stdout:
        complaint = done.stderr.decode(errors="replace").strip()[-500:]
        raise SignoffError(f"The project's Python, {program}, does not start: {complaint}")
    real, version, prefix, base_prefix, stdlib, scripts, *sites = os.fsdecode(done.stdout).split("\0")[1:-1]
    return Interpreter(real, version, prefix, base_prefix, stdlib, scripts, tuple(sites))

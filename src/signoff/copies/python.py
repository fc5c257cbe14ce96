"""A `.venv` for a copy, layered on the user's environment: their packages read-only, the copy's own code first."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import msgspec

from signoff.copies import requirements
from signoff.copies.copy import Copy
from signoff.copies.plan import Plan, changed
from signoff.errors import SignoffError

_INSTALLERS = {
    "uv.lock": ("uv", "sync", "--frozen", "--all-packages"),
    "poetry.lock": ("poetry", "install", "--no-interaction"),
}
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", *_INSTALLERS)
_TOOLS = ("pip", "pip3", "pytest", "py.test", "coverage", "mypy", "pyright", "tox", "nox", "flake8", "pylint")
_BUILT_IN_PLACE = re.compile(r"(\.so|\.pyd|/_version\.py|\.egg-info/)$")
_PROBE = """import sys
sys.path = [p for p in sys.path if p]
import os, sysconfig
sites = [p for p in sys.path if p.endswith(("site-packages", "dist-packages")) and os.path.isdir(p)]
print("\\n".join([os.path.realpath(sys.executable), "%d.%d.%d" % sys.version_info[:3], sys.prefix, sys.base_prefix,
                 sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")] + sites))"""


class Interpreter(msgspec.Struct, frozen=True):
    program: str
    version: str
    prefix: str
    base_prefix: str
    stdlib: str
    scripts: str
    sites: tuple[str, ...]


def plan(copy: Copy, env: Mapping[str, str]) -> Plan:
    sources = copy.git.names("ls-files", "-z", "*.py", "pyproject.toml")
    if not sources or not (venv := copy.vacancy(".venv")) or not (found := interpreter(copy) or _probe(copy, env)):
        return Plan()
    checkout = copy.store.checkout.root
    built = [name for name in copy.store.origin.ignored if _BUILT_IN_PLACE.search(name)]
    own_environment = Path(found.prefix).is_relative_to(checkout)
    if not own_environment or changed(copy, MANIFESTS):
        for lockfile, argv in _INSTALLERS.items():
            if (copy.root / lockfile).exists() and shutil.which(argv[0], path=env.get("PATH")):
                if argv[0] != "uv":  # Poetry installs into the environment that is active.
                    _layer(copy, venv, found)
                return Plan(built, [(".", argv)])
    _layer(copy, venv, found)
    if own_environment and not changed(copy, MANIFESTS):
        return Plan(built)
    missing = requirements.missing(copy, found.sites, found.version)
    return Plan(built, [(".", [str(venv / "bin/pip"), "install", "--quiet", *missing])] if missing else [])


def interpreter(copy: Copy) -> Interpreter | None:
    """The user's Python, once `plan` has found that the project needs it."""
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((copy.store.folder / "python.json").read_bytes(), type=Interpreter)
    return None


def remap(text: str, copy: Copy, keep: str | None = None) -> str:
    """`text` with each path into the checkout, but for those under `keep`, led into the copy instead."""
    kept = f"(?!{re.escape(keep)}(?![\\w.-]))" if keep else ""
    return re.sub(rf"{kept}{re.escape(str(copy.store.checkout.root))}(?![\w.-])", lambda _: str(copy.root), text)


def _probe(copy: Copy, env: Mapping[str, str]) -> Interpreter | None:
    root, path = copy.store.checkout.root, env.get("PATH")
    folders = [root / ".venv/bin", root / "venv/bin", root / "env/bin"]
    if runner := shutil.which("pytest", path=path):
        folders.append(Path(runner).resolve().parent)
    candidates = [*(shutil.which(folder / "python") for folder in folders), shutil.which("python3", path=path)]
    if not (program := next(filter(None, candidates), None)):
        return None
    # In the checkout, not the copy: a version manager reads its files there, and no agent wrote them.
    done = subprocess.run([program, "-c", _PROBE], cwd=root, env=env, capture_output=True, text=True, timeout=60)
    if done.returncode:
        raise SignoffError(f"The project's Python, {program}, does not start: {done.stderr.strip()[-500:]}")
    program, version, prefix, base_prefix, stdlib, scripts, *sites = done.stdout.splitlines()
    found = Interpreter(program, version, prefix, base_prefix, stdlib, scripts, tuple(sites))
    (copy.store.folder / "python.json").write_bytes(msgspec.json.encode(found))
    return found


def _layer(copy: Copy, venv: Path, below: Interpreter) -> None:
    minor = below.version.rpartition(".")[0]
    site, scripts = venv / f"lib/python{minor}/site-packages", venv / "bin"
    site.mkdir(parents=True)
    scripts.mkdir()
    config = f"home = {Path(below.program).parent}\ninclude-system-site-packages = false\nversion = {below.version}\n"
    (venv / "pyvenv.cfg").write_text(config)
    for name in ("python", "python3", f"python{minor}"):
        (scripts / name).symlink_to(below.program)
    (scripts / "activate").write_text(f"export VIRTUAL_ENV={shlex.quote(str(venv))}\nPATH=$VIRTUAL_ENV/bin:$PATH\n")

    projects = {copy.root} if any(copy.read(name) for name in ("pyproject.toml", "setup.py")) else set()
    for folder in map(Path, below.sites):
        for name in os.listdir(folder):
            if name.endswith(".pth") or (name.startswith(("__editable__", "_editable")) and name.endswith(".py")):
                text = re.sub(r"(?m)^\./", lambda _: f"{folder}/", (folder / name).read_text(errors="replace"))  # noqa: B023
                (site / name).write_text(remap(text, copy, keep=below.prefix))
        for record in folder.glob("*.dist-info/direct_url.json"):
            if found := re.search(r'"file://([^"]+)"', record.read_text()):
                projects.add(Path(remap(unquote(found[1]), copy)))
    # An installed build of the project, editable or not, must never stand in for the copy's code.
    first = [p / "src" if (p / "src").is_dir() else p for p in sorted(projects) if p.is_relative_to(copy.root)]
    (site / "0-signoff.pth").write_text("".join(f"{path}\n" for path in (*first, *below.sites)))
    _link_tools(scripts, below)


def _link_tools(scripts: Path, below: Interpreter) -> None:
    """The user's tools, run by the layer's Python. Outside a virtual environment only the usual ones are looked for."""

    def wrap(name: str, program: Path) -> None:
        (scripts / name).write_text(f'#!/bin/sh\nexec {shlex.join([str(scripts / "python"), str(program)])} "$@"\n')
        (scripts / name).chmod(0o755)

    theirs = Path(below.scripts)
    for name in os.listdir(theirs) if below.prefix != below.base_prefix else _TOOLS:
        if os.access(theirs / name, os.X_OK) and (theirs / name).is_file() and not (scripts / name).exists():
            with open(theirs / name, "rb") as file:
                opening = file.read(300)
            if opening.startswith(b"#!") and b"python" in opening:
                wrap(name, theirs / name)
            else:
                (scripts / name).symlink_to(theirs / name)
    # An environment made by uv has no pip, and the next one on the PATH would try to write the user's.
    wheels = [*Path(below.stdlib).glob("ensurepip/_bundled/pip-*.whl"), *Path("/usr/share").glob("python-wheels/pip-*")]
    for name in ("pip", "pip3"):
        if wheels and not (scripts / name).exists():
            wrap(name, wheels[0] / "pip")

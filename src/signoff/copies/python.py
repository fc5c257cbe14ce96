"""Python dependencies for a copy: a layer on the user's environment, and an installer for what that lacks."""

import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from signoff.config import layout
from signoff.copies import interpreters, layer, requirements
from signoff.copies.copy import Copy
from signoff.copies.plan import Plan, changed
from signoff.errors import SignoffError

ECOSYSTEM = "python"
MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "*requirements*.txt",
    "requirements/*",
    "uv.lock",
    "poetry.lock",
)
_SIGNS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini")
_LOCKS = ("uv.lock", "poetry.lock")
_TEST_FILE = re.compile(r"/(test[^/]*|[^/]*_test)\.py$")
_BUILT_IN_PLACE = re.compile(r"(\.so|\.pyd|/_{0,2}version_{0,2}\.py|\.egg-info/)$")


def plan(copy: Copy, env: Mapping[str, str], files: Collection[str]) -> Plan:
    marked = {name[: name.rfind("/") + 1] for name in files if name.rpartition("/")[2] in _SIGNS}
    if not (marked or any(name.endswith(".py") for name in files)):
        return Plan()
    folders = ["", *(folder for folder in sorted(marked) if folder and interpreters.has_own(copy.store, folder))]
    bare = _bare(copy, files, marked.difference(folders))
    # With one environment at the root, a Makefile there finds the packages too. Lockfiles and rivals need their own.
    apart = [f for f in bare if bare[1:] or any(f + name in files for name in _LOCKS)] if "" not in marked else []
    folders += [f for f in apart if _is_package(f, files) and not interpreters.has_own(copy.store, "")]
    installers = [(folder or ".", _installer(copy, env, files, folder, folder in marked)) for folder in folders]
    installers += [(folder, _into_root(copy, env, folder)) for folder in bare if folder not in folders]
    built = [name for name in copy.store.origin.ignored if _BUILT_IN_PLACE.search(name)]
    return Plan(built, [(folder, argv) for folder, argv in installers if argv])


def _bare(copy: Copy, files: Collection[str], marked: Collection[str]) -> list[str]:
    """The projects with tests below the root, for which neither the user nor the root's manifests provide."""
    tests = [name for name in files if marked and _TEST_FILE.search(name)]
    found = [f for f in sorted(marked) if layout.is_project(f[:-1]) and any(name.startswith(f) for name in tests)]
    if not found or "uv.lock" in files or requirements.declared(copy.read).name:
        return []
    return [folder for folder in found if not any(folder.startswith(other) for other in found if other != folder)]


def _is_package(folder: str, files: Collection[str]) -> bool:
    """With only a list of requirements, its tests run from the root."""
    return any(folder + name in files for name in _SIGNS if name != "requirements.txt")


def _into_root(copy: Copy, env: Mapping[str, str], folder: str) -> list[str]:
    found, altered = interpreters.find(copy.store, env, ""), changed(copy, MANIFESTS)
    if not found or (not altered if found.own else not copy.store.delivers):
        return []
    return _pip(copy.root / ".venv", requirements.declared(lambda name: copy.read(folder + name)), found, altered, env)


def _installer(copy: Copy, env: Mapping[str, str], files: Collection[str], folder: str, is_project: bool) -> list[str]:
    """Makes the folder's `.venv`, or leaves that to uv, and returns the command that completes it, if one must."""
    if not (venv := copy.vacancy(f"{folder}.venv")):
        return []
    try:
        found = interpreters.find(copy.store, env, folder)
    except SignoffError:
        if is_project:
            raise
        found = None  # A stray script does not make another language's checks depend on Python.
    if not found:
        return []
    project, altered = requirements.declared(lambda name: copy.read(folder + name)), changed(copy, MANIFESTS)
    if found.own and not altered:
        layer.build(copy, venv, found, project, files)
        return []
    if f"{folder}uv.lock" in files and shutil.which("uv", path=env.get("PATH")):
        # Not `--frozen`, which would pass over a dependency that the change declares without locking it.
        extras = [f"--extra={name}" for name in project.extras]
        same = [f"--python={found.program}"] if found.own else []
        return ["uv", "sync", *([] if altered else ["--frozen"]), "--all-packages", *extras, *same]
    layer.build(copy, venv, found, project, files)
    if f"{folder}poetry.lock" in files and shutil.which("poetry", path=env.get("PATH")):
        return ["/usr/bin/env", f"VIRTUAL_ENV={venv}", "poetry", "install", "--no-interaction"]
    # A trial repeats checks that have just run with the tools on the PATH.
    return _pip(venv, project, found, altered, env) if found.own or copy.store.delivers else []


def _pip(
    venv: Path, project: requirements.Declared, found: interpreters.Interpreter, altered: bool, env: Mapping[str, str]
) -> list[str]:
    wanted = requirements.missing(project, found, altered, env.get("PATH"))
    return [str(venv / "bin/pip"), "install", "--quiet", *wanted] if wanted else []

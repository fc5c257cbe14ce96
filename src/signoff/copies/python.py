"""Python dependencies for a copy: a layer on the user's environment, and an installer for what that lacks."""

import re
import shutil
from collections.abc import Collection, Mapping

from signoff.copies import interpreters, layer, requirements
from signoff.copies.copy import Copy
from signoff.copies.plan import Plan, changed
from signoff.errors import SignoffError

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
_BUILT_IN_PLACE = re.compile(r"(\.so|\.pyd|/_{0,2}version_{0,2}\.py|\.egg-info/)$")


def plan(copy: Copy, env: Mapping[str, str], files: Collection[str]) -> Plan:
    marked = {name[: name.rfind("/") + 1] for name in files if name.rpartition("/")[2] in _SIGNS}
    if not (marked or any(name.endswith(".py") for name in files)):
        return Plan()
    # Below the root, a project for which the user has made no environment shares the root's, or is an example.
    folders = ["", *(folder for folder in sorted(marked) if folder and interpreters.has_own(copy.store, folder))]
    installers = [(folder or ".", _installer(copy, env, files, folder, folder in marked)) for folder in folders]
    built = [name for name in copy.store.origin.ignored if _BUILT_IN_PLACE.search(name)]
    return Plan(built, [(folder, argv) for folder, argv in installers if argv])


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
    wanted = requirements.missing(project, found, altered)
    return [str(venv / "bin/pip"), "install", "--quiet", *wanted] if wanted else []

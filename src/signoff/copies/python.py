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
    is_project = any(name in files for name in _SIGNS)
    if not (is_project or any(name.endswith(".py") for name in files)) or not (venv := copy.vacancy(".venv")):
        return Plan()
    try:
        found = interpreters.find(copy.store, env)
    except SignoffError:
        if is_project:
            raise
        found = None  # A stray script does not make another language's checks depend on Python.
    if not found:
        return Plan()
    built = [name for name in copy.store.origin.ignored if _BUILT_IN_PLACE.search(name)]
    project, altered = requirements.declared(copy), changed(copy, MANIFESTS)
    if found.own and not altered:
        layer.build(copy, venv, found, project, files)
        return Plan(built)
    if "uv.lock" in files and shutil.which("uv", path=env.get("PATH")):
        # Not `--frozen`, which would pass over a dependency that the change declares without locking it.
        extras = [f"--extra={name}" for name in project.extras]
        same = [f"--python={found.program}"] if found.own else []
        return Plan(
            built, [(".", ["uv", "sync", *([] if altered else ["--frozen"]), "--all-packages", *extras, *same])]
        )
    layer.build(copy, venv, found, project, files)
    if "poetry.lock" in files and shutil.which("poetry", path=env.get("PATH")):
        return Plan(built, [(".", ["poetry", "install", "--no-interaction"])])  # It installs into the active layer.
    wanted = requirements.missing(project, found, altered)
    return Plan(built, [(".", [str(venv / "bin/pip"), "install", "--quiet", *wanted])] if wanted else [])

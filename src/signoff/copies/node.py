"""`node_modules` for a copy: the user's own while the manifests are unchanged, otherwise a fresh install."""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from signoff import atomic
from signoff.copies.copy import Copy
from signoff.copies.plan import Plan, changed

ECOSYSTEM = "package"
_INSTALLERS = {
    "pnpm-lock.yaml": ("pnpm", "install", "--frozen-lockfile"),
    "yarn.lock": ("yarn", "install", "--frozen-lockfile"),
    "bun.lock": ("bun", "install", "--frozen-lockfile"),
    "bun.lockb": ("bun", "install", "--frozen-lockfile"),
    "npm-shrinkwrap.json": ("npm", "ci"),
    "package-lock.json": ("npm", "ci"),
}
_PNPM_RECORD = "node_modules/.modules.yaml"
_STORE = re.compile(r"""(storeDir"?: )(?:>-\n +)?.*(?:\n  +[^\s"].*)*?/(v\d+)["']?(?=,?$)""", re.M)
MANIFESTS = ("package.json", "pnpm-workspace.yaml", *_INSTALLERS)


def plan(copy: Copy, env: Mapping[str, str], files: Collection[str]) -> Plan:
    installed = [name for name in copy.store.origin.ignored if PurePosixPath(name).name == "node_modules"]
    if installed and not changed(copy, MANIFESTS):
        return Plan(bring=installed)
    # Deeper down, a lockfile that the user has not installed belongs to an example or a fixture.
    locked = [name for name in files if name.partition("/")[2] in _INSTALLERS] if "package.json" not in files else []
    folders = sorted({".", *(str(PurePosixPath(name).parent) for name in (*installed, *locked))})
    commands = [(folder, argv) for folder in folders if (argv := _installer(copy, folder))]
    return Plan(commands=commands)


def adopt_store(copy: Copy, home: str) -> dict[str, str]:
    """Points pnpm at the store in a sandbox's home, and returns the variables for that.

    Left alone it would put a store into the project, and refuse to add to packages that came from the user's.
    """
    if not os.path.lexists(copy.root / "pnpm-lock.yaml"):
        return {}
    store = f"{home}/.local/share/pnpm/store"
    record = copy.read(_PNPM_RECORD).decode(errors="replace")
    moved = _STORE.sub(lambda found: found[1] + json.dumps(f"{store}/{found[2]}", ensure_ascii=False), record)
    if moved != record and not (copy.root / "node_modules").is_symlink():
        atomic.write(copy.root / _PNPM_RECORD, os.fsencode(moved))
    settings = {"store_dir": store, "package_import_method": "clone-or-copy"}  # No hard links into the store.
    return {f"{tool}_config_{name}": value for tool in ("npm", "pnpm") for name, value in settings.items()}


def _installer(copy: Copy, folder: str) -> tuple[str, ...] | None:
    manifest = copy.read(f"{folder}/package.json")
    for lockfile, argv in _INSTALLERS.items():
        if manifest and (copy.root / folder / lockfile).exists():
            return argv
    # A folder below the root with no lockfile of its own is a workspace, which the root's installer serves.
    if (folder == "." or not copy.read("package.json")) and (
        b'ependencies"' in manifest or b'"workspaces"' in manifest
    ):
        return ("npm", "install", "--no-package-lock")
    return None

"""`node_modules` for a copy: the user's own while the manifests are unchanged, otherwise a fresh install."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from signoff.copies.copy import Copy
from signoff.copies.plan import Plan, changed

_INSTALLERS = {
    "pnpm-lock.yaml": ("pnpm", "install", "--frozen-lockfile"),
    "yarn.lock": ("yarn", "install", "--frozen-lockfile"),
    "bun.lock": ("bun", "install", "--frozen-lockfile"),
    "bun.lockb": ("bun", "install", "--frozen-lockfile"),
    "npm-shrinkwrap.json": ("npm", "ci"),
    "package-lock.json": ("npm", "ci"),
}
MANIFESTS = ("package.json", *_INSTALLERS)


def plan(copy: Copy, env: Mapping[str, str]) -> Plan:
    installed = [name for name in copy.store.origin.ignored if PurePosixPath(name).name == "node_modules"]
    if installed and not changed(copy, MANIFESTS):
        return Plan(bring=installed)
    folders = sorted({".", *(str(PurePosixPath(name).parent) for name in installed)})
    commands = [(folder, argv) for folder in folders if (argv := _installer(copy, folder))]
    return Plan(commands=commands)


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

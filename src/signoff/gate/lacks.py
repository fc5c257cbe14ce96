"""Tells a check that failed for want of a tool or of packages from one that found a fault."""

import re
from pathlib import Path

from signoff.config.layout import NODE_LOCKFILES
from signoff.gate.records import ROOT, Check
from signoff.gate.toolchain import Toolchain

_NOT_FOUND = (
    r"(?m)(?<![\w./+-])([\w./+-]+): (?:command )?not found|(?:Failed to spawn: `|[Cc]ommand not found: )([\w.+-]+)"
    r"|^g?make(?:\[\d+\])?: ([\w./+-]+): No such file"
)
_NOT_INSTALLED = (
    r"(?m)^\S*python[\d.]*: No module named (pytest|mypy|ruff|pyright|tox|nox|coverage|flake8|pylint|black)$"
    r"|^error: (?:no such command: `|'cargo-)(clippy|fmt|nextest)|^pyenv: (\S+): command not found"
)
# uv, cargo and go download what a check needs as they run it.
_NOT_FETCHED = (
    r"(?m)^(error:| *×) [Ff]ailed to (download|fetch)\b|^error: failed to get `.*` as a dependency"
    r"|^(go|\S+\.go:\d+:\d+): .*(module lookup disabled by GOPROXY|Get \"https?://\S+\": )"
)


def tool(name: str) -> str:
    return f"{name} is not installed, or not on the PATH. Install the project's tools and dependencies."


def cause(check: Check, root: Path, toolchain: Toolchain, output: str) -> str | None:
    """For a check that failed with no failing test."""
    aside = f'or set `enabled = false` under [checks."{check.id}"] in signoff.toml.'
    if folder := _uninstalled(check, root):
        place = "the repository's root" if folder == ROOT else folder
        return f"Its dependencies are not installed. Run `{check.tools[0]} install` in {place}, {aside}"
    if re.search(_NOT_FETCHED, output):
        return f"Its dependencies cannot be downloaded. Fetch them where the network allows, {aside}"
    if found := re.search(_NOT_INSTALLED, output):
        return tool(found[found.lastindex or 0])
    named = (found[found.lastindex or 0] for found in re.finditer(_NOT_FOUND, output))
    absent = (name for name in named if not toolchain.find(name, check.workspace))
    return next((tool(n) for n in absent if n in check.tools or (n in check.definition and "bin/" in n)), None)


def _uninstalled(check: Check, root: Path) -> str | None:
    """The folder of the lockfile that serves a script of package.json, if it names packages and none is there."""
    if not check.source.endswith("package.json"):
        return None
    for folder in (Path(check.workspace), *Path(check.workspace).parents):
        if any((root / folder / name).exists() for name in ("node_modules", ".pnp.cjs", ".pnp.js")):
            return None
        if locks := [root / folder / name for name in NODE_LOCKFILES if (root / folder / name).is_file()]:
            with open(locks[0], "rb") as lock:
                return str(folder) if re.search(rb"integrity|checksum|sha512-", lock.read(1 << 20)) else None
    return None

"""Signoff's home, and git."""

import asyncio
import re
import shutil
import subprocess
from collections.abc import Mapping

from signoff import disk
from signoff.config.home import home
from signoff.config.user import Settings
from signoff.errors import SignoffError
from signoff.health import Item

_OLDEST_GIT = (2, 38)
_FIX = "Install git {}.{} or later.".format(*_OLDEST_GIT)


async def probe(settings: Settings, env: Mapping[str, str]) -> list[Item]:
    return [_home(), await asyncio.to_thread(_git, env)]


def _home() -> Item:
    facts: dict[str, object] = {"path": str(folder := home())}
    try:
        disk.require_writable(folder)
    except SignoffError as error:
        cause, _, fix = str(error).rpartition(". ")
        return Item("home", "problem", cause, fix, facts)
    return Item("home", "ok", str(folder), facts=facts)


def _git(env: Mapping[str, str]) -> Item:
    if not (program := shutil.which("git", path=env.get("PATH"))):
        return Item("git", "problem", "not on the PATH", _FIX, {"version": None})
    try:
        said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=20).stdout
    except subprocess.TimeoutExpired:
        said = ""
    if not (version := re.search(r"(\d+)\.(\d+)[.\d]*", said)):
        return Item("git", "problem", f"{program} does not tell its version", _FIX, {"version": None})
    if (int(version[1]), int(version[2])) < _OLDEST_GIT:
        return Item("git", "problem", f"{version[0]} is too old", _FIX, {"version": version[0]})
    return Item("git", "ok", version[0], facts={"version": version[0]})

"""The projects whose checks are all disabled, so that a copy need not install their dependencies."""

import contextlib
import re
from collections.abc import Callable, Mapping
from functools import cache

from signoff.config import project
from signoff.gate import discovery
from signoff.gate.records import ROOT, Check
from signoff.gate.snapshot import Change
from signoff.gate.tree import Commit, Tree
from signoff.git import Repository

_LANGUAGES = ("package", "python", "cargo", "go")
"""Their checks need only their own ecosystem's packages. A recipe or a user's command may need any."""
Version = tuple[str | None, Mapping[str, Change]]


def projects(repo: Repository, *versions: Version) -> Callable[[str, str], bool]:
    """Tells whether an ecosystem's project in a folder is idle in all these commits, each with its changes."""

    @cache
    def found(index: int) -> discovery.Discovery:
        with contextlib.closing(Commit(repo, versions[index][0])) as commit:
            tree = Tree(commit, versions[index][1])
            return discovery.discover(tree) if b"enabled" in tree.read(project.FILE) else discovery.Discovery()

    return lambda ecosystem, folder: all(_is_idle(found(n), ecosystem, folder) for n in range(len(versions)))


def _is_idle(found: discovery.Discovery, ecosystem: str, folder: str) -> bool:
    from signoff.gate.discovery.survey import reached

    def may_need(check: Check) -> bool:
        if _ecosystem(check) != ecosystem and _ecosystem(check) in _LANGUAGES:
            return False
        used = reached(check.workspace, lambda workspace: found.workspaces.get(workspace, ()))
        return _is_inside(folder, check.workspace) or any(_is_inside(workspace, folder) for workspace in used)

    had_checks = any(_ecosystem(c) == ecosystem and _is_inside(c.workspace, folder) for c in found.disabled)
    return had_checks and not any(map(may_need, found.checks))


def _ecosystem(check: Check) -> str:
    return "" if check.source == project.FILE else re.split("[@:]", check.id)[0]


def _is_inside(inner: str, outer: str) -> bool:
    return outer == ROOT or f"{inner}/".startswith(f"{outer}/")

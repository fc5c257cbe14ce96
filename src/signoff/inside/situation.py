"""What an agent is told when it asks whether Signoff works here."""

import os
from collections.abc import Callable
from typing import Any

from signoff import __version__, sandbox
from signoff.config import user
from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.records import printable
from signoff.git import Repository
from signoff.inside import confinement, memory


def describe(find: Callable[[], tuple[Repository, str | None]]) -> dict[str, Any]:
    """Of the settings it shows only those that bear on the agent's checks."""
    facts: dict[str, Any] = {"version": __version__}
    problems: list[str] = []
    try:
        settings = user.load()
        facts["settings"] = {"hook": settings.hook, "sandbox": settings.sandbox}
        backend = sandbox.choose(settings.sandbox)
        limits = [*sandbox.backend(backend).limits(), *confinement.limits(backend)]
        facts["sandbox"] = {"backend": backend, "limits": limits}
    except SignoffError as error:
        problems.append(str(error))
    try:
        repo, base = find()
        facts |= {"repository": printable(os.fspath(repo.root)), "base": base}
        facts["hook"] = "has run in this repository" if memory.latest(repo) else "has not run in this repository"
        listing = gate.checks(repo, gate.Options(base))
        facts["checks"] = len(listing.checks)
        problems += [*map(str, listing.diagnostics), *["The repository declares no checks."] * (not listing.checks)]
    except SignoffError as error:
        problems.append(str(error))
    return {"ok": not problems, "problems": list(map(printable, problems)), **facts}

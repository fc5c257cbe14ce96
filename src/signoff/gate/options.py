"""What a caller asks of the gate."""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from signoff.gate.records import CheckResult, Goal
from signoff.git import Repository, unbound

if TYPE_CHECKING:
    from signoff.sandbox import Sandbox


class Options(Struct, frozen=True):
    base: str | None = None
    """A commit's full id is taken as it is. Any other name means where HEAD left it; None, the default branch."""
    sandbox: "Sandbox | None" = None
    """None runs checks with the caller's own rights and the repository's `env`."""
    state: Path | None = None
    """Where receipts and logs are kept; by default, the repository's folder in the home."""
    known_failures: tuple[str, ...] = ()
    """Ids of tests or checks that a person allows to fail."""
    progress: Callable[[CheckResult], None] = lambda _: None
    """Called, on the caller's thread, when a check is `waiting` or `running`, and when it ends."""
    cancel: threading.Event | None = None
    goal: Goal = "verify"
    checks: tuple[str, ...] = ()
    """Ids of checks that are required in addition."""
    everything: bool = False
    """Requires every automatic check of the goal, whatever changed."""
    accepted: tuple[str, ...] = ()
    """Ids of findings that a person or a reviewer has cleared."""
    rerun: bool = False
    """Runs a check again although it failed on this content."""
    jobs: int | None = None
    """How many checks run at once; by default, one for each processor."""
    apart: bool = False
    """Runs checks in a throw-away copy, and keeps their receipts for the working tree."""

    def env(self, repo: Repository) -> Mapping[str, str]:
        return self.sandbox.env if self.sandbox else unbound(repo.env)

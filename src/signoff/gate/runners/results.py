"""What the test runners said about one run of a check."""

from typing import Literal

from msgspec import Struct

Status = Literal["passed", "failed", "skipped"]


class Case(Struct, frozen=True, omit_defaults=True):
    id: str
    """The name that the runner's users know, such as a pytest node id."""
    status: Status
    """An expected failure counts as skipped, since it proves nothing."""
    file: str = ""
    """From the root of the tree; empty where the runner does not say."""
    line: int = 0
    message: str = ""
    group: bool = False
    """A file, package or class that failed to load or was skipped whole, so that its tests are unknown."""


class Results(Struct, frozen=True):
    runners: tuple[str, ...]
    cases: tuple[Case, ...] = ()
    missing: str = ""
    """Why results that were due are absent. Whatever the exit code, such a run is no pass."""

    def ids(self, status: Status) -> tuple[str, ...]:
        return tuple(case.id for case in self.cases if case.status == status)

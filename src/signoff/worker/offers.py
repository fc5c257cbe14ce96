"""What a machine lends to the fleet, and what a job must know to be done away from its checkout."""

from msgspec import Struct

ANY_SANDBOX = "auto"
"""In place of a back end's name: each machine chooses its own."""


class Workspace(Struct, frozen=True, omit_defaults=True):
    path: str
    remote: str = ""
    """Canonical; empty without one."""
    url: str = ""
    """What another machine would clone."""
    git: bool = True


class Offer(Struct, frozen=True, omit_defaults=True):
    agents: tuple[str, ...] = ()
    """Those that started when they were tried."""
    unusable: dict[str, str] = {}
    """Why the other installed ones did not."""
    roots: tuple[str, ...] = ()
    workspaces: tuple[Workspace, ...] = ()
    slots: int | None = None
    """How many jobs it takes at once; None for any number."""
    sandboxed: bool = True


class Trip(Struct, frozen=True, omit_defaults=True):
    """Comes with each job of a run that is not confined to the machine where it started."""

    home: bool
    """Whether the run's checkout is on this machine, or is to be chosen on it."""
    path: str = ""
    """That checkout, where it is known."""
    remote: str = ""
    url: str = ""
    must_clone: bool = False
    """The person named the repository, so a failure to get it ends the run."""
    start: str | None = None
    """The run's first commit, once it has one."""
    ships: bool = False
    """New commits go to the hub before the result does."""


class Manifest(Struct, frozen=True, omit_defaults=True):
    """Describes a git bundle at the hub."""

    commits: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """The commits that it builds on."""
    head: str | None = None
    start: str | None = None
    shallow: tuple[str, ...] = ()
    """Where the sender's history is cut off."""
    problem: str | None = None
    """Why a bundle that was asked for could not be made."""


Stored = tuple[str, Manifest]
"""A bundle's id, and what is in it."""


class Wish(Struct, frozen=True):
    """Asks the machine with the run's checkout for the run's start and these commits."""

    commits: tuple[str, ...]
    has: tuple[str, ...]

"""A project's settings: `signoff.toml` at the root of its repository."""

from typing import Annotated, Literal

from msgspec import Meta

from signoff.config.roles import Role
from signoff.config.toml import Table

FILE = "signoff.toml"

_Command = Annotated[str, Meta(pattern=r"\S")] | Annotated[tuple[str, ...], Meta(min_length=1)]
_Inside = Annotated[str, Meta(pattern=r"^(?!/|(.*/)?\.\.(/|$)).")]
"""A path or pattern that cannot leave the repository."""


class CheckSettings(Table, frozen=True):
    """Adds a check, or alters the discovered one of the same id. A key that is left out keeps what was discovered.

    With `*` in its id and no command, it alters each check that matches.
    """

    command: _Command | None = None
    """Shell text, or a program and its arguments."""
    purpose: Literal["test", "lint", "typecheck", "build", "other"] | None = None
    workspace: _Inside | None = None
    automatic: bool | None = None
    enabled: bool | None = None
    timeout: Annotated[float, Meta(gt=0)] | None = None
    depends: tuple[str, ...] = ()
    inputs: tuple[_Inside, ...] = ()
    """Patterns, from the root, of further files that the check reads: ignored ones, or another workspace's."""
    variables: tuple[str, ...] = ()
    """Further variables of the shell whose values alter the check."""
    junit: tuple[_Inside, ...] = ()
    """Patterns, from the workspace, of the JUnit XML reports that the check writes."""


class Project(Table, frozen=True):
    setup: str | tuple[str, ...] | None = None
    """Prepares the dependencies of a fresh copy: shell text, or a program and its arguments."""
    known_failures: tuple[str, ...] = ()
    """Ids of tests or checks that may fail."""
    checks: dict[str, CheckSettings] = {}
    roles: dict[str, Role] = {}

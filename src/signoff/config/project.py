"""A project's settings: `signoff.toml` at the root of its repository."""

from signoff.config.toml import Table

FILE = "signoff.toml"


class CheckSettings(Table, frozen=True):
    command: str | tuple[str, ...]
    """Shell text, or a program and its arguments."""
    purpose: str = "test"
    timeout: float = 1800


class Project(Table, frozen=True):
    setup: str | tuple[str, ...] | None = None
    """Prepares the dependencies of a fresh copy: shell text, or a program and its arguments."""
    checks: dict[str, CheckSettings] = {}

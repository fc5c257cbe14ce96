"""What a file of tools gives the server."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from msgspec import Struct

Progress = Callable[[str], Awaitable[None]]
"""Tells the caller that a long call is alive, and what it is doing."""


class Arguments(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An unknown argument is refused, so that no caller believes that it had an effect."""


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[Arguments]
    call: Callable[[Any, Progress], Awaitable[dict[str, Any]]]
    """Must not block. A `SignoffError` reaches the agent as the tool's error."""
    read_only: bool = False

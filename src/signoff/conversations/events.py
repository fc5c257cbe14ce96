"""The events of a conversation. Live ACP updates and imported logs both become these.

A turn is a `Prompt`, any number of other events, then `TurnEnded`; a crash may leave it without its end.
Where a log says when a turn began, `TurnBegan` comes before or after the prompt, and a turn may have no prompt.
"""

from typing import Literal

from msgspec import Struct

ToolStatus = Literal["pending", "in_progress", "completed", "failed"]


class _Event(Struct, frozen=True, omit_defaults=True, tag_field="type"):
    pass


class Prompt(_Event, frozen=True, tag="prompt"):
    text: str
    source: Literal["user", "signoff"] = "user"
    steering: bool = False
    """Said during a turn, which goes on."""
    sent: str = ""
    """All that the agent was given, where Signoff added to the person's words."""


class Text(_Event, frozen=True, tag="text"):
    """A piece of the agent's message. Pieces in a row are one message."""

    text: str
    whole: bool = False
    """A message by itself, whatever comes before or after."""


class Thought(_Event, frozen=True, tag="thought"):
    text: str


class ToolCall(_Event, frozen=True, tag="tool"):
    """All that is known of one call so far. A later event with the same `id` replaces it."""

    id: str
    title: str = ""
    kind: str = "other"
    """ACP's kinds: read, edit, delete, move, search, execute, think, fetch, switch_mode, other."""
    status: ToolStatus = "pending"
    paths: tuple[str, ...] = ()
    command: str | None = None
    output: str = ""
    input: str = ""
    """The arguments, as the model wrote them."""
    subagent: bool = False


class Usage(_Event, frozen=True, tag="usage"):
    """Spend since the previous `Usage`. `input` does not include `cached`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    dollars: float | None = None


class TurnEnded(_Event, frozen=True, tag="turn-ended"):
    reason: str
    metered: bool = False
    """Whether the `Usage` events cover the whole turn."""


class Notice(_Event, frozen=True, tag="notice"):
    """Signoff's own words."""

    text: str
    tone: Literal["plain", "good", "bad"] = "plain"


class TurnBegan(_Event, frozen=True, tag="turn-began"):
    pass


class Compacted(_Event, frozen=True, tag="compacted"):
    """The agent replaced its history with a summary."""

    summary: str = ""


class Failed(_Event, frozen=True, tag="failed"):
    """An error of the agent or its provider, not of a tool."""

    text: str


class Configured(_Event, frozen=True, tag="configured"):
    """What holds from here on. None leaves a value as it was."""

    model: str | None = None
    effort: str | None = None
    folder: str | None = None


Event = Prompt | Text | Thought | ToolCall | Usage | TurnEnded | Notice | TurnBegan | Compacted | Failed | Configured

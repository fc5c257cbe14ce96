"""What conversations cost."""

from collections.abc import Iterable

from msgspec import Struct

from signoff.conversations.events import Event, Prompt, TurnEnded, Usage


class Spend(Struct, frozen=True):
    tokens: int | None = None
    """All tokens, cached ones included. None when no agent reported any."""
    cached: int | None = None
    dollars: float | None = None
    unmetered_turns: int = 0
    """Turns whose spend is not, or not wholly, in the figures."""


def spend(events: Iterable[Event]) -> Spend:
    events = list(events)
    usages = [event for event in events if isinstance(event, Usage)]
    prices = [usage.dollars for usage in usages if usage.dollars is not None]
    turns = sum(isinstance(event, Prompt) for event in events)
    metered = sum(isinstance(event, TurnEnded) and event.metered for event in events)
    return Spend(
        tokens=sum(usage.input + usage.output + usage.cached for usage in usages) or None,
        cached=sum(usage.cached for usage in usages) if usages else None,
        dollars=sum(prices) if prices else None,
        unmetered_turns=max(0, turns - metered),
    )

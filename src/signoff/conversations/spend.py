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
    unpriced: bool = False
    """Some conversation used tokens whose cost is not in `dollars`."""


def spend(*conversations: Iterable[Event]) -> Spend:
    each = [list(conversation) for conversation in conversations]
    costs = [{event.dollars for event in own if isinstance(event, Usage)} for own in each]
    events = [event for own in each for event in own]
    usages = [event for event in events if isinstance(event, Usage)]
    prices = [usage.dollars for usage in usages if usage.dollars is not None]
    turns = sum(isinstance(event, Prompt) for event in events)
    metered = sum(isinstance(event, TurnEnded) and event.metered for event in events)
    return Spend(
        tokens=sum(usage.input + usage.output + usage.cached for usage in usages) or None,
        cached=sum(usage.cached for usage in usages) if usages else None,
        dollars=sum(prices) if prices else None,
        unmetered_turns=max(0, turns - metered),
        unpriced={None} in costs,
    )

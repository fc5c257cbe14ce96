"""Conversations: the list and its search, and the parts of one. A turn is named `pPOSITION`, like an item's anchor."""

from bisect import bisect_left, bisect_right

from signoff.config.home import home
from signoff.conversations.outline import body
from signoff.conversations.search import Index
from signoff.conversations.turns import Turn, position
from signoff.errors import SignoffError
from signoff.web.desk import Desk
from signoff.web.pages import Data, Params, number
from signoff.web.shelf import Reading

_WINDOW = 8
"""Turns that are read at a time."""
_FIRST_CARDS = 40
_BODY_LIMIT = 1_000_000


def listing(desk: Desk, params: Params) -> Data:
    words, limit, only = params.get("q", "").strip(), number(params, "limit", 50, 5000), params.get("in") or None
    asked = {"_words": words, "_limit": limit, "_only": only}
    if not words:
        return {"conversations": desk.shelf.conversations.recent(limit), **asked}
    hits = Index(home()).search(words, limit, only) if any(map(str.isalnum, words)) else []
    return {"hits": hits, "indexing": desk.shelf.progress[1], **asked}


def opening(desk: Desk, params: Params) -> Data:
    """Without `at` it needs only the log's end. The rest of the outline follows as an event."""
    reading = desk.shelf.reading(params["name"])
    outline, about = reading.outline, reading.listing
    if params.get("at"):
        shown = window(desk, params)
        cards = outline.page(count=_FIRST_CARDS)
    else:
        cards = outline.newest(_FIRST_CARDS)
        shown = _shown(desk, reading, cards[-_WINDOW:], earlier=len(cards) > _WINDOW, later=False)
    others = desk.shelf.conversations.of_run(about.run) if about.run else []
    return {"conversation": about, "model": outline.model, "damaged": outline.damaged, **shown} | {
        "_cards": cards,
        "_others": others,
    }


def window(desk: Desk, params: Params) -> Data:
    """The turns around the item `at`, those `before` or `after` a position, or else the newest."""
    reading, count = desk.shelf.reading(params["name"]), number(params, "count", _WINDOW, 500)
    reading.outline.refresh()
    turns = reading.outline.turns
    if params.get("at"):
        start = max(0, _place(turns, params["at"]) - 1)
        end = start + count
    elif "after" in params:
        start = bisect_right(turns, number(params, "after", 0), key=_position)
        end = start + count
    else:
        end = bisect_left(turns, number(params, "before", 1 << 62), key=_position)
        start = max(0, end - count)
    return _shown(desk, reading, turns[start:end], earlier=start > 0, later=end < len(turns))


def turn(desk: Desk, params: Params) -> Data:
    reading = desk.shelf.reading(params["name"])
    reading.outline.refresh()
    if not (turns := reading.outline.turns):
        raise SignoffError("The conversation has no turns.")
    return {"turn": turns[_place(turns, params["at"])], "_id": reading.listing.id}


def item(desk: Desk, params: Params) -> Data:
    found = body(desk.shelf.reading(params["name"]).outline.source, params["anchor"])
    return {"text": found.text, "input": found.input, "_limit": _BODY_LIMIT}


def _shown(desk: Desk, reading: Reading, turns: list[Turn], *, earlier: bool, later: bool) -> Data:
    desk.shelf.entitle(reading, turns)
    return {
        "turns": turns,
        "texts": reading.texts(turns),
        "titles": {turn.position: title for turn in turns if (title := reading.titles.get(turn.position))},
        "earlier": turns[0].position if turns and earlier else None,
        "later": turns[-1].position if turns and later else None,
        "_id": reading.listing.id,
        "_own": bool(reading.listing.run),
    }


def _place(turns: list[Turn], anchor: str) -> int:
    if (at := position(anchor)) is None:
        raise SignoffError(f"{anchor!r} is not the anchor of a turn or an item.")
    return max(0, bisect_right(turns, at, key=_position) - 1)


def _position(turn: Turn) -> int:
    return turn.position

"""A conversation by turns: all of them, the newest, what was added since, and any item's body."""

import threading
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator, Sequence

from signoff.conversations.sources import Source, Version
from signoff.conversations.turns import Body, Fold, Item, Turn, position
from signoff.errors import SignoffError

POLL = 0.03


class Outline:
    """Holds previews only, and is empty until the first `refresh`. Threads may share it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._lock = threading.Lock()
        self._version: Version | None = None
        self._fold, self._cursor = Fold(), source.cursor()
        self._read = self._cursor
        """The cursor that gave the turns last asked for."""
        self.rewrites = 0
        """How often the log was replaced or cut short, which voids the turns and anchors given out before."""

    @property
    def turns(self) -> list[Turn]:
        return self._fold.turns

    @property
    def damaged(self) -> int:
        return self._read.damaged

    @property
    def unknown(self) -> int:
        return self._read.unknown

    @property
    def model(self) -> str | None:
        return self._fold.model

    @property
    def effort(self) -> str | None:
        return self._fold.effort

    @property
    def speaking(self) -> Item | None:
        """The message that is still arriving."""
        return self._fold.speaking

    def refresh(self) -> list[Turn]:
        """Reads on from where it stopped. Returns the turns that are new or may have changed."""
        with self._lock:
            version = self.source.version()
            if version == self._version:
                return []
            if self._version and not version.continues(self._version):
                self._fold, self._cursor = Fold(), self.source.cursor()
                self.rewrites += 1
            settled, add = max(0, len(self.turns) - 1), self._fold.add
            for entry in self._cursor.entries():
                add(*entry)
            self._version, self._read = version, self._cursor
            return self.turns[settled:]

    async def follow(self, since: int = 1) -> AsyncIterator[list[Turn]]:
        """The turns from number `since` on, then those of each change. Many followers may share an outline."""
        import asyncio

        seen, rewrites = None, self.rewrites
        while True:
            await asyncio.to_thread(self.refresh)
            if self._version != seen:
                start = max(0, since - 1) if rewrites == self.rewrites else 0
                seen, rewrites, since = self._version, self.rewrites, len(self.turns)
                yield self.turns[start:]
            await asyncio.sleep(POLL)

    def page(self, before: int | None = None, count: int = 50) -> list[Turn]:
        """Up to `count` turns with a number below `before`, or else the newest; in event order."""
        end = len(self.turns) if before is None else max(0, min(before - 1, len(self.turns)))
        return self.turns[max(0, end - count) : end]

    def turn_of(self, anchor: str) -> Turn | None:
        place = bisect_right(self.turns, position(anchor) or 0, key=lambda turn: turn.position)
        holds = (turn for turn in self.turns[max(0, place - 2) : place] if anchor in _anchors(turn))
        return next(holds, None)

    def newest(self, count: int) -> list[Turn]:
        """The last turns, from the end of the log alone, so as quick for any size. They may have no number."""
        share = 1 + count // 20
        while not self._version and (start := self.source.near_end(share)):
            fold, cursor = Fold(first=None), self.source.cursor(start)
            for entry in cursor.entries():
                fold.add(*entry)
            if len(fold.turns) > count + 1:  # The first ones may have begun earlier.
                self._fold.model, self._fold.effort = fold.model, fold.effort
                self._read = cursor
                return fold.turns[-count:]
            share *= 4
        self.refresh()
        return self.page(count=count)


def body(source: Source, anchor: str) -> Body:
    """Reads only the item's own records, so it needs no outline."""
    start, fold = position(anchor), Fold(bodies=True)
    assert fold.bodies is not None
    item = None
    for entry in source.cursor(start, bodies=True).entries() if start is not None else ():
        fold.add(*entry)
        item = item or next((row for turn in fold.turns for row in turn.rows() if row.anchor == anchor), None)
        awaited = item and (item is fold.speaking or item.status in ("pending", "in_progress"))
        if not awaited or len(fold.turns) > 1:
            break
    fold.flush()
    if anchor not in fold.bodies:
        raise SignoffError(f"The conversation has no item {anchor!r}.")
    return fold.bodies[anchor]


def bodies(source: Source, turns: Sequence[Turn]) -> dict[str, Body]:
    """The bodies of the items of some consecutive turns, by anchor."""
    found: dict[str, Body] = {}
    for turn, its in whole_turns(source, turns[0].position) if turns else ():
        found |= its
        if turn.position >= turns[-1].position:
            break
    return found


def whole_turns(source: Source, start: int = 0, first: int = 1) -> Iterator[tuple[Turn, dict[str, Body]]]:
    """Each turn from a turn's position on, with its bodies; one at a time is in memory."""
    fold = Fold(first, bodies=True)

    def take() -> tuple[Turn, dict[str, Body]]:
        assert fold.bodies is not None
        turn = fold.turns.pop(0)
        return turn, {row.anchor: fold.bodies.pop(row.anchor) for row in turn.rows()}

    for entry in source.cursor(start, bodies=True).entries():
        fold.add(*entry)
        while len(fold.turns) > 1:
            yield take()
    fold.flush()
    if fold.turns:
        yield take()


def _anchors(turn: Turn) -> set[str]:
    return {item.anchor for item in (*turn.items, *turn.rows())}

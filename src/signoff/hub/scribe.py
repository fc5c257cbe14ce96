"""Gathers the events of all workers, and stores them together."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from signoff.hub.journal import Delivery, Journal

_MOST_EVENTS = 200
"""In one transaction, unless one worker sent more. A cancel waits for at most one."""
_PAUSE_PER_DELIVERY = 0.0008
"""A worker sends again once it is acknowledged. This keeps a large fleet to few, full frames."""
_LONGEST_YIELD = 0.05


class Scribe:
    def __init__(self, journal: Journal, notify: Callable[[str], None]) -> None:
        self._journal, self._notify = journal, notify
        self._queue: asyncio.Queue[tuple[Delivery, asyncio.Future[None]]] = asyncio.Queue()
        self._urgent, self._clear = 0, asyncio.Event()

    @contextlib.contextmanager
    def yielding(self) -> Iterator[None]:
        """Events wait a moment for what is done within this, which would otherwise queue behind them at each write."""
        self._urgent += 1
        self._clear.clear()
        try:
            yield
        finally:
            self._urgent -= 1
            if not self._urgent:
                self._clear.set()

    async def store(self, delivery: Delivery) -> None:
        stored = asyncio.Future[None]()
        self._queue.put_nowait((delivery, stored))
        await stored

    async def work(self) -> None:
        while True:
            taken = [await self._queue.get()]
            if self._urgent:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._clear.wait(), _LONGEST_YIELD)
            count = len(taken[0][0].news)
            while count < _MOST_EVENTS and not self._queue.empty():
                taken.append(self._queue.get_nowait())
                count += len(taken[-1][0].news)
            try:
                await asyncio.to_thread(self._journal.add, [delivery for delivery, _ in taken])
            except Exception as error:  # A full disk, say. Nothing is acknowledged, so the workers send it again.
                for _, stored in taken:
                    stored.set_exception(error)
                continue
            for delivery, stored in taken:
                stored.set_result(None)
                for run in {happened.run for _, happened in delivery.news}:
                    self._notify(run)
            if taken[1:]:
                await asyncio.sleep(len(taken) * _PAUSE_PER_DELIVERY)

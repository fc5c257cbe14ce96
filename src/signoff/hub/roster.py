"""The machines that the hub knows, and the lines to those that are connected."""

import asyncio
import time
from collections import Counter
from typing import Any

import msgspec
import sqlalchemy as sa

from signoff.hub import database
from signoff.hub.tables import machines
from signoff.plans.scheduling import Machine, Presence
from signoff.worker.jobs import Assignment
from signoff.worker.messages import MISSED_BEATS, ToWorker
from signoff.worker.offers import Offer

_LONGEST_BEAT = 10


class Line:
    """The way to one connected worker."""

    def __init__(self, name: str, own: bool, spool: str) -> None:
        self.name, self.own, self.spool = name, own, spool
        self.outbox: asyncio.Queue[ToWorker] = asyncio.Queue()
        self.sent: dict[str, Assignment] = {}
        self.probed = asyncio.Event()
        self.closed = asyncio.Future[str | None]()
        """Its result, if any, is why the worker must not come back."""

    async def wait_for(self, answer: asyncio.Future[Any], seconds: float) -> None:
        """Until it is there, or the line has closed, or the time is up."""
        await asyncio.wait([answer, self.closed], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    def close(self, refusal: str | None = None) -> None:
        if not self.closed.done():
            self.closed.set_result(refusal)


class Roster:
    def __init__(self, engine: sa.Engine, name: str, lease: float) -> None:
        """`name` is the hub's own machine."""
        self._engine, self._name, self._lease = engine, name, lease
        self.beat = min(_LONGEST_BEAT, lease / (5 * MISSED_BEATS))
        self.lines: dict[str, Line] = {}
        self.loads: Counter[str] = Counter()
        with engine.connect() as db:
            stored = {
                row.name: (msgspec.json.decode(row.offer, type=Offer), row.own) for row in db.execute(machines.select())
            }
        self._offers: dict[str, tuple[Offer, bool]] = {name: (Offer(), True), **stored}
        # Nobody loses a lease for the time in which there was no hub to reach.
        self.heard = dict.fromkeys(self._offers, time.monotonic())

    def machines(self) -> dict[str, Machine]:
        return {
            name: Machine(name, self.presence(name), offer, self.loads[name], own)
            for name, (offer, own) in self._offers.items()
        }

    def presence(self, name: str) -> Presence:
        if name in self.lines:
            return "connected"
        has_lease = name in self.heard and time.monotonic() - self.heard[name] < self._lease
        return "away" if has_lease or name == self._name else "gone"

    def lease(self, name: str) -> float | None:
        return None if name == self._name else self._lease

    def note(self, line: Line, offer: Offer) -> None:
        if self._offers.get(line.name) != (offer, line.own):
            self._offers[line.name] = offer, line.own
            with self._engine.begin() as db:
                database.put(db, machines, {"name": line.name, "own": line.own, "offer": database.json_text(offer)})

    def drop(self, line: Line, refusal: str | None = None) -> None:
        line.close(refusal)
        if self.lines.get(line.name) is line:
            del self.lines[line.name]

    def drop_silent(self) -> None:
        limit = time.monotonic() - self.beat * MISSED_BEATS
        for line in [line for name, line in self.lines.items() if self.heard[name] < limit]:
            self.drop(line)

    def expel(self, name: str) -> None:
        if line := self.lines.get(name):
            self.drop(line, "This worker's token was revoked.")
        self._offers.pop(name, None)
        self.heard.pop(name, None)

    @property
    def is_fleet(self) -> bool:
        return len(self._offers) > 1

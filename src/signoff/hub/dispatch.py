"""Gives each assignment to a machine, and takes it back when that machine's lease runs out."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping

import msgspec
import sqlalchemy as sa
from msgspec import structs

from signoff import sandbox
from signoff.hub import database
from signoff.hub.roster import Line, Roster
from signoff.hub.shells import Shells
from signoff.hub.tables import placements
from signoff.plans import scheduling
from signoff.plans.inputs import Input, Lost
from signoff.plans.records import Run
from signoff.plans.scheduling import Machine, Need, Nowhere, Placement
from signoff.worker import subjects
from signoff.worker.jobs import Assignment, Cancelled, Fault, Prepare, Settle
from signoff.worker.messages import Assign, Finished, Forget, Hello, Welcome
from signoff.worker.offers import Trip

_DECODER = msgspec.json.Decoder(Placement)


class Dispatch:
    def __init__(self, engine: sa.Engine, fleet: Roster, shells: Shells, busy: Mapping[str, Run]) -> None:
        self._engine, self._fleet, self._shells, self._busy = engine, fleet, shells, busy
        self._history: dict[str, dict[str, Placement]] = {}
        """Of the busy runs. What stays on the starter's machine as a matter of course is not in it, nor stored."""
        self._open: dict[str, dict[str, Placement]] = {}
        self.waiting: dict[str, None] = {}
        """The runs with a job that has no machine yet, oldest first."""
        self._due: dict[str, tuple[str, Input]] = {}
        self._stirred = asyncio.Event()
        for run in busy.values():
            history = self._history[run.id] = self.history(run.id)
            self._open[run.id] = {a.id: history[a.id] for a in run.assignments if a.id in history}
            fleet.loads.update(placement.machine for placement in self._open[run.id].values())
            self.waiting[run.id] = None

    def history(self, run: str) -> dict[str, Placement]:
        if run in self._history:
            return self._history[run]
        query = sa.select(placements.c.body).where(placements.c.run == run).order_by(placements.c.number)
        with self._engine.connect() as db:
            return {one.assignment: one for one in map(_DECODER.decode, db.scalars(query))}

    def holder(self, run: str, assignment: str) -> str | None:
        """The machine whose open assignment this is."""
        placement = self._open.get(run, {}).get(assignment)
        return placement.machine if placement and not placement.lost else None

    def home(self, run: Run) -> str:
        return scheduling.home(run.spec.where, list(self.history(run.id).values()))

    def follow(self, run: Run) -> None:
        """Brings the workers in line with a run that has changed."""
        if run.id not in self._history:
            self._history[run.id], self._open[run.id] = self.history(run.id), {}
        ended = self._open[run.id].keys() - {assignment.id for assignment in run.assignments}
        for placement in map(self._open[run.id].pop, ended):
            self._fleet.loads[placement.machine] -= 1
            if line := self._fleet.lines.get(placement.machine):
                line.sent.pop(placement.assignment, None)
        self._place(run)
        self._send(run)
        if run.settled:
            del self._open[run.id]
            visited = {placement.machine for placement in self._history.pop(run.id).values()}
            for name in visited & self._fleet.lines.keys() if run.state in ("done", "failed") else ():
                self._fleet.lines[name].outbox.put_nowait(Forget(run.id))
        if ended:
            self.retry()

    def retry(self) -> None:
        for run in [self._busy[name] for name in self.waiting]:
            self._place(run)
            self._send(run)

    def connect(self, line: Line, hello: Hello, hubs: tuple[str, ...]) -> None:
        if earlier := self._fleet.lines.get(line.name):
            self._fleet.drop(earlier)
        self._fleet.lines[line.name], self._fleet.heard[line.name] = line, time.monotonic()
        self._fleet.note(line, hello.offer)
        for name in list(self.waiting):
            self._place(self._busy[name])
        held = (name for run, own in self._open.items() for name in own if self.holder(run, name) == line.name)
        line.outbox.put_nowait(Welcome(tuple(held), self._fleet.beat, hubs, self._fleet.lease(line.name)))
        for run in self._busy.values():
            self._send(run)

    def trip(self, run: Run, machine: str, *, is_home: bool) -> Trip:
        where = run.spec.where
        at_start = machine == where.starter and where.home is None
        return Trip(
            home=is_home,
            path=run.spec.checkout if at_start else where.path if machine == where.home else "",
            remote="" if at_start else where.remote,
            url=where.url,
            must_clone=where.home == "",
            start=run.origin.start if run.origin else None,
            ships=not at_start,
        )

    async def keep(self, submit: Callable[[str, str, Input], Awaitable[None]]) -> None:
        """Watches the leases, and hands in the results that no worker will."""
        swept = 0.0
        while True:
            if time.monotonic() - swept >= self._fleet.beat / 2:
                swept = time.monotonic()
                self._sweep()
            self._stirred.clear()
            for key, (run, input) in list(self._due.items()):
                await submit(key, run, input)
                del self._due[key]
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), min(1, self._fleet.beat / 2))

    def _sweep(self) -> None:
        self._fleet.drop_silent()
        for placement in [placement for own in self._open.values() for placement in own.values()]:
            if placement.lost or self._fleet.presence(placement.machine) == "gone":
                self._record(structs.replace(placement, lost=True))
                self._hand_in(placement.run, placement.assignment, Lost(placement.assignment, placement.machine))
        self.retry()

    def _place(self, run: Run) -> None:
        waits = False
        for assignment in run.assignments:
            if assignment.id not in self._open[run.id] and f"{assignment.id}-void" not in self._due:
                waits |= not self._place_one(run, assignment)
        if waits:
            self.waiting[run.id] = None
        else:
            self.waiting.pop(run.id, None)

    def _place_one(self, run: Run, assignment: Assignment) -> bool:
        job, history, machines = assignment.job, self._history[run.id], self._machines(run)
        need = Need(run.spec.where, job, run.spec.agent, run.spec.sandbox != sandbox.NONE, bool(run.branch))
        is_local = scheduling.stays_local(need, machines)
        if assignment.cancelled and not is_local:  # It was never sent, so nothing runs.
            self._hand_in(run.id, assignment.id, Finished(run.id, assignment.id, Cancelled()))
        elif isinstance(chosen := scheduling.choose(need, machines, list(history.values())), Nowhere):
            self._hand_in(run.id, assignment.id, Finished(run.id, assignment.id, Fault("setup", chosen.reason)))
        elif chosen is None:
            return False
        else:
            is_home = isinstance(job, Prepare | Settle) and not run.spec.where.fixed_home
            names = subjects.seat(job), subjects.conversation(job)
            self._open[run.id][assignment.id] = Placement(assignment.id, run.id, chosen, len(history), *names, is_home)
            self._fleet.loads[chosen] += 1
            if not is_local:
                self._record(self._open[run.id][assignment.id])
        return True

    def _machines(self, run: Run) -> dict[str, Machine]:
        """A lead that waits for its teammates lends them its slot, or on a full machine they would never start."""
        machines = self._fleet.machines()
        for name in {self.holder(run.id, wait.assignment) or "" for wait in run.waits} & machines.keys():
            machines[name] = structs.replace(machines[name], load=machines[name].load - 1)
        return machines

    def _record(self, placement: Placement) -> None:
        history = self._history[placement.run]
        placement = placement if placement.assignment in history else structs.replace(placement, number=len(history))
        self._open[placement.run][placement.assignment] = history[placement.assignment] = placement
        with self._engine.begin() as db:
            row = {"run": placement.run, "number": placement.number, "body": database.json_text(placement)}
            database.put(db, placements, row)

    def _send(self, run: Run) -> None:
        for assignment in run.assignments:
            line = self._fleet.lines.get(self.holder(run.id, assignment.id) or "")
            if line and line.sent.get(assignment.id) != assignment:
                line.sent[assignment.id] = assignment
                line.outbox.put_nowait(self._order(run, assignment, line))

    def _order(self, run: Run, assignment: Assignment, line: Line) -> Assign:
        job, is_starter = assignment.job, line.own and line.name == run.spec.where.starter
        harmless = assignment.cancelled or (isinstance(job, Settle) and not job.pull_request)
        env = self._shells.get(run.id, secrets=not harmless) if is_starter else None
        trip = self.trip(run, line.name, is_home=self.home(run) == line.name) if self._history[run.id] else None
        return Assign(assignment, env, trip, visiting=not is_starter)

    def _hand_in(self, run: str, assignment: str, input: Input) -> None:
        self._due[f"{assignment}-void"] = run, input
        self._stirred.set()

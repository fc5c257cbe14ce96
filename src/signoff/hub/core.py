"""The hub's live state: what each transition sets in motion."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Any

import sqlalchemy as sa
from msgspec import structs

from signoff import models
from signoff.agents import catalog
from signoff.config import user
from signoff.config.home import home
from signoff.conversations.events import Notice
from signoff.hub import leadership, notifying, pruning, workflows
from signoff.hub.credentials import Credentials
from signoff.hub.depot import Depot
from signoff.hub.dispatch import Dispatch
from signoff.hub.journal import Journal
from signoff.hub.roster import Line, Roster
from signoff.hub.runs import Runs
from signoff.hub.scribe import Scribe
from signoff.hub.shells import Shells
from signoff.plans import loop, showing
from signoff.plans.inputs import Command, Input, Refused, Resume, Say, Start, Tick
from signoff.plans.records import PERSON, Run
from signoff.plans.spec import Spec
from signoff.plans.view import RunView
from signoff.worker import resting
from signoff.worker.messages import Forget, Hello

_ALARM_GRACE = 2
_WAITING = Notice("Waiting for a machine that is full or out of reach. See: signoff agents")


class Hub:
    def __init__(self, engine: sa.Engine, name: str, url: str, lease: float, leaving: asyncio.Event) -> None:
        """`name` is its machine's, and `url` is where workers reach it."""
        self.engine, self.name, self.url, self.leaving = engine, name, url, leaving
        self.journal, self.shells, self.credentials = Journal(engine), Shells(engine), Credentials(engine)
        self.runs, self.scribe = Runs(engine, self.journal), Scribe(self.journal, self.notify)
        self.busy = {run.id: run for run in self.runs.busy()}
        self.fleet, self.depot = Roster(engine, name, lease), Depot(engine)
        self.dispatch = Dispatch(engine, self.fleet, self.shells, self.busy)
        self.arrival = asyncio.Condition()
        """Notified when a worker connects."""
        self.transitions = 0
        self.observers: list[Callable[[Run], None]] = []
        """Each is given every run as it changes."""
        self.used = time.monotonic()
        self.announcing = 0
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._watchers: dict[str, set[asyncio.Event]] = {}

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        """What must run beside the server."""
        return [self.scribe.work(), self.dispatch.keep(self._hand_in), self._set_alarms(), pruning.keep(self)]

    async def start(self, key: str, spec: Spec, env: Mapping[str, str]) -> Run:
        name = key[:8]
        await self._remember(name, spec, env)
        await workflows.submit(key, name, PERSON, Start(spec))
        return self.runs.find(name)

    async def command(self, key: str, run: Run, command: Command, env: Mapping[str, str]) -> Run:
        if run.settled and resting.is_forgotten(home() / "runs" / run.id):
            raise Refused(resting.GONE.format(run.id))
        # Resuming is how a person brings a key that was missing; other commands leave a live environment alone.
        if run.id not in self.shells.live or (run.settled and isinstance(command, Resume | Say)):
            await self._remember(run.id, run.spec, env)
        with self.scribe.yielding():
            await workflows.submit(key, run.id, PERSON, command)
        return self.runs.find(run.id)

    async def transition(self, key: str, name: str, actor: str, input: Input) -> Run:
        async with self.lock(name):
            run = await asyncio.to_thread(self.runs.advance, key, name, actor, input, time.time(), self.busy.get(name))
            self.busy[name], self.used = run, time.monotonic()
            self.transitions += 1
            was_waiting = name in self.dispatch.waiting
            self.dispatch.follow(run)
            for observer in self.observers:
                observer(run)
            if self.fleet.is_fleet and name in self.dispatch.waiting and not was_waiting:
                await asyncio.to_thread(self._tell, name, _WAITING)
            if run.settled:
                del self.busy[name]
                if run.state == "done" and self.fleet.is_fleet:  # The machine with the checkout has it all now.
                    await asyncio.to_thread(self.depot.clear, name)
                if run.state != "paused":
                    self.shells.live.pop(name, None)
        self.notify(name)
        return run

    def lock(self, run: str) -> asyncio.Lock:
        """Held around each change of that run."""
        return self._locks.setdefault(run, asyncio.Lock())

    async def announce(self, name: str) -> None:
        self.announcing += 1
        try:
            await asyncio.to_thread(notifying.send, user.load().notify, self.view(self.runs.find(name)))
        finally:
            self.announcing -= 1

    def view(self, run: Run) -> RunView:
        shown = showing.view(run, self.journal.spend(run.id), time.time())
        if not (placed := self.dispatch.history(run.id)):
            return shown
        names = tuple(dict.fromkeys(placement.machine for placement in placed.values()))
        elsewhere = None if run.spec.where.home is None else self.dispatch.home(run)
        moves = tuple(move for move in shown.next if not (elsewhere and move.startswith("signoff apply ")))
        return structs.replace(shown, machines=names, machine=elsewhere, next=moves)

    async def connect(self, line: Line, hello: Hello) -> None:
        if line.own:
            self.shells.live = {**hello.environments, **self.shells.live}
        self.dispatch.connect(line, hello, leadership.public_urls(self.engine))
        for name in self.runs.ended(hello.runs) if hello.runs else ():
            line.outbox.put_nowait(Forget(name))
        async with self.arrival:
            self.arrival.notify_all()

    def notify(self, run: str) -> None:
        for watcher in self._watchers.get(run, ()):
            watcher.set()

    @contextlib.contextmanager
    def watching(self, run: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever the run changes or gains events."""
        watcher = asyncio.Event()
        self._watchers.setdefault(run, set()).add(watcher)
        try:
            yield watcher
        finally:
            self._watchers[run].discard(watcher)
            if not self._watchers[run]:
                del self._watchers[run]

    def _tell(self, run: str, notice: Notice) -> None:
        with self.journal.writing() as db:
            self.journal.add_notices(db, run, time.time(), [notice])

    async def _remember(self, name: str, spec: Spec, env: Mapping[str, str]) -> None:
        settings = user.load()
        names = {
            spec.agent,
            spec.planner or spec.agent,
            *spec.reviewers,
            *spec.ask,
            *(s.agent for s in spec.steps or () if s.agent),
        }
        granted = [*settings.sandbox.variables, *(["GH_TOKEN", "GITHUB_TOKEN"] if spec.pull_request else [])]
        granted += [p for agent in catalog.configured(settings).values() if agent.name in names for p in agent.secrets]
        granted += [model.key for name in names if (model := models.find(name, settings)) and model.key]
        await asyncio.to_thread(self.shells.remember, name, env, granted)

    async def _hand_in(self, key: str, run: str, input: Input) -> None:
        with contextlib.suppress(Refused):
            await workflows.submit(key, run, "hub", input)

    async def _set_alarms(self) -> None:
        """A database that was moved has the runs, but not the workflows that were to wake them."""
        for run in list(self.busy.values()):
            if wake := loop.wake_time(run):
                await self._hand_in(f"{run.id}-rouse-{wake}", run.id, Tick())
        late: set[tuple[str, float]] = set()
        while True:  # An alarm that met an error never rings again.
            await asyncio.sleep(_ALARM_GRACE)
            wakes = {(name, wake) for name, run in self.busy.items() if (wake := loop.wake_time(run))}
            rung, late = late, {(name, wake) for name, wake in wakes if wake + _ALARM_GRACE < time.time()}
            for name, wake in late - rung:
                await self._hand_in(f"{name}-late-{wake}", name, Tick())

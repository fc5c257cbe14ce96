"""The hub's live state: what each transition sets in motion."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Iterator, Mapping

import sqlalchemy as sa

from signoff import models
from signoff.agents import catalog
from signoff.config import user
from signoff.hub import notifying, workflows
from signoff.hub.journal import Journal
from signoff.hub.runs import Runs
from signoff.hub.shells import Shells
from signoff.plans import view
from signoff.plans.inputs import Command, Input, Resume, Say, Start
from signoff.plans.records import PERSON, Run, Spec
from signoff.worker.jobs import Assignment, Settle
from signoff.worker.messages import Assign, ToWorker


class Line:
    """The way to one connected worker."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[ToWorker] = asyncio.Queue()
        self.sent: dict[str, tuple[Assignment, ...]] = {}


class Hub:
    def __init__(self, engine: sa.Engine) -> None:
        self.journal, self.shells = Journal(engine), Shells(engine)
        self.runs = Runs(engine, self.journal)
        self.busy = {run.id: run for run in self.runs.busy()}
        self.line: Line | None = None
        self.connected = asyncio.Event()
        self.leaving = asyncio.Event()
        self.used = time.monotonic()
        self.announcing = 0
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._watchers: dict[str, set[asyncio.Event]] = {}

    async def start(self, key: str, spec: Spec, env: Mapping[str, str]) -> Run:
        name = key[:8]
        await self._remember(name, spec, env)
        await workflows.submit(key, name, PERSON, Start(spec))
        return self.runs.find(name)

    async def command(self, key: str, run: Run, command: Command, env: Mapping[str, str]) -> Run:
        # Resuming is how a person brings a key that was missing; other commands leave a live environment alone.
        if run.id not in self.shells.live or (run.settled and isinstance(command, Resume | Say)):
            await self._remember(run.id, run.spec, env)
        await workflows.submit(key, run.id, PERSON, command)
        return self.runs.find(run.id)

    async def transition(self, key: str, name: str, actor: str, input: Input) -> Run:
        async with self._locks.setdefault(name, asyncio.Lock()):
            run = await asyncio.to_thread(self.runs.advance, key, name, actor, input, time.time(), self.busy.get(name))
            self.busy[name], self.used = run, time.monotonic()
            self._dispatch(run)
            if run.settled:
                del self.busy[name]
                if run.state != "paused":
                    self.shells.live.pop(name, None)
        self.notify(name)
        return run

    async def announce(self, name: str) -> None:
        self.announcing += 1
        try:
            await asyncio.to_thread(notifying.send, user.load().notify, self.view(self.runs.find(name)))
        finally:
            self.announcing -= 1

    def view(self, run: Run) -> view.RunView:
        return view.view(run, self.journal.spend(run.id), time.time())

    def connect(self, line: Line, environments: Mapping[str, dict[str, str]]) -> None:
        self.shells.live = {**environments, **self.shells.live}
        self.line = line
        self.connected.set()
        for run in self.busy.values():
            self._dispatch(run)

    def disconnect(self, line: Line) -> None:
        if self.line is line:
            self.line = None
            self.connected.clear()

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

    def _dispatch(self, run: Run) -> None:
        if not self.line:
            return
        for assignment in run.assignments:
            if assignment not in self.line.sent.get(run.id, ()):
                job = assignment.job
                harmless = assignment.cancelled or (isinstance(job, Settle) and not job.pull_request)
                env = self.shells.get(run.id, secrets=not harmless)
                self.line.outbox.put_nowait(Assign(assignment, env))
        self.line.sent[run.id] = run.assignments
        if not run.assignments:
            del self.line.sent[run.id]

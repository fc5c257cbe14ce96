"""What the app holds in memory: the shell that opened it, its token, and the runs as they stand."""

import asyncio
import contextlib
import hashlib
import secrets
import time
from pathlib import Path

import msgspec

from signoff import git
from signoff.errors import SignoffError
from signoff.gate.records import CheckResult
from signoff.hub.core import Hub
from signoff.plans import showing
from signoff.plans.records import Run
from signoff.plans.view import RunView
from signoff.web.shelf import Shelf

ANY_RUN = ""
"""Watched like a run's id."""
_RUNS = 1000
_FAILURE_STAYS = 24 * 3600


class Standing(msgspec.Struct, frozen=True):
    """A run, with what a person needs in order to decide on it."""

    run: RunView
    waiting: dict[str, tuple[CheckResult, ...]]
    """The steps that wait for the person's judgement, each with its receipts."""
    seen: dict[str, str]
    """Names what an approval would approve: for each of those steps, and under "" for the run."""
    settled: float | None

    @classmethod
    def of(cls, run: Run, shown: RunView | None = None) -> "Standing":
        steps = [step for step in run.steps if step.phase == "person"]
        waiting = {step.id: step.gate.checks if step.gate else () for step in steps}
        commits = {step.id: str(step.commit) for step in steps}
        subject = run.requests, run.hold, run.head, run.planning, commits
        seen = {**commits, "": hashlib.sha256(msgspec.json.encode(subject)).hexdigest()[:16]}
        return cls(shown or showing.view(run, None, time.time()), waiting, seen, run.settled)

    @property
    def needs_person(self) -> bool:
        if self.run.status == "failed":
            return time.time() - (self.settled or 0) < _FAILURE_STAYS
        return self.run.status == "paused" or (self.run.status == "running" and bool(self.waiting))


class Desk:
    def __init__(self, hub: Hub) -> None:
        self.hub, self.token = hub, secrets.token_urlsafe()
        self.env: dict[str, str] = {}
        self.folder, self.checkout = Path.home(), ""
        """Where the app was opened, and the checkout that holds it, if any."""
        self.shelf = Shelf(hub.engine)
        self._runs: dict[str, Run] = {}
        self._standings: dict[str, tuple[Run, Standing]] = {}

    async def adopt(self, env: dict[str, str], folder: Path) -> None:
        self.env, self.folder, self.checkout = env, folder, ""
        with contextlib.suppress(SignoffError):
            self.checkout = str((await asyncio.to_thread(git.find, folder, env)).root)
        if self._note not in self.hub.observers:
            self.hub.observers.append(self._note)
            stored = await asyncio.to_thread(self.hub.runs.recent, _RUNS)
            self._runs = {run.id: run for run in stored} | self._runs
        await self.shelf.adopt(env)

    def find(self, name: str) -> Run:
        return self._runs.get(name) or self.hub.runs.find(name)

    def standings(self) -> list[Standing]:
        """Newest first."""
        return [self._standing(run) for run in sorted(self._runs.values(), key=lambda run: -run.started)]

    def _standing(self, run: Run) -> Standing:
        known = self._standings.get(run.id)
        if not known or known[0] is not run:
            known = self._standings[run.id] = run, Standing.of(run)
        return known[1]

    def _note(self, run: Run) -> None:
        self._runs[run.id] = run
        self.hub.notify(ANY_RUN)

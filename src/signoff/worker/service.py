"""Carries out assignments, each once, and reports how they ended."""

import asyncio
import contextlib
import logging
import os
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from signoff import disk
from signoff.config.home import home as home_folder
from signoff.conversations.events import Notice
from signoff.errors import SignoffError
from signoff.processes import daemons
from signoff.sandbox import secrets
from signoff.sandbox.masking import Mask
from signoff.text import encodable
from signoff.worker import authoring, checking, delivery, judging, planning, subjects, travel
from signoff.worker.depot import Depot, Door
from signoff.worker.duty import Duty
from signoff.worker.hosting import Host
from signoff.worker.inventory import Inventory
from signoff.worker.jobs import (
    Assignment,
    Cancelled,
    Fault,
    Merge,
    Plan,
    Prepare,
    Result,
    Review,
    Settle,
    Turn,
    Turned,
    Unanswered,
    Unfit,
    Verify,
)
from signoff.worker.messages import (
    MISSED_BEATS,
    Assign,
    Beat,
    Errand,
    Finished,
    Forget,
    Hello,
    Probe,
    ToWorker,
    Welcome,
)
from signoff.worker.offers import Trip
from signoff.worker.premises import Premises
from signoff.worker.spool import Spool
from signoff.worker.workshop import Workshop

_ENVIRONMENT_LOST = "The keys from the shell that started this run were kept only in memory, and are gone."
_THREADS = 512  # A check holds one for as long as it runs.


class Worker:
    def __init__(
        self, home: Path, premises: Premises, name: str | None = None, slots: int | None = None, sandboxed: bool = True
    ) -> None:
        """`name` is None for a hub's own worker."""
        self._home, self._name = home, name
        self.spool, self.door = Spool(home / "spool.db"), Door()
        self.inventory = Inventory(home, premises, slots, sandboxed)
        self._host = Host(home, premises, name, sandboxed)
        self._duties: dict[str, tuple[Duty, asyncio.Task[None]]] = {}
        self._disowned: dict[str, asyncio.Task[None]] = {}
        self._chores: set[asyncio.Task[None]] = set()
        self._shells: set[str] = set()
        self._closing = threading.Event()
        self._term: float | None = None
        self._expiry: asyncio.TimerHandle | None = None

    async def live(self, serving: Coroutine[Any, Any, None]) -> None:
        """Until `serving` ends or a signal comes. Then ends every process, and the hub assigns the same jobs again."""
        loop, task = asyncio.get_running_loop(), asyncio.create_task(serving)
        loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        self.spawn(_sweep())
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, task.cancel)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await task
        finally:
            self._closing.set()
            for duty, attending in self._duties.values():
                duty.cancel_threads.set()
                attending.cancel()
            await asyncio.gather(*(shop.dismiss() for shop in self._host.shops.values()))

    def hello(self) -> Hello:
        environments = {run: dict(shop.env) for run, shop in self._host.shops.items() if run in self._shells}
        return Hello(self.spool.name, self.inventory.offer, self._host.runs(), environments, self._name)

    def obey(self, frame: ToWorker) -> None:
        match frame:
            case Assign(assignment) if not self.spool.has_result(assignment.id):
                if assignment.id not in self._duties:
                    duty = Duty(assignment, self.spool)
                    self._duties[assignment.id] = duty, asyncio.create_task(self._attend(frame, duty))
                self._duties[assignment.id][0].update(assignment)
            case Beat():
                self._renew_lease()
            case Welcome(assignments, beat, lease=lease):
                # The hub counts from our last word, and may have gone on talking for a few beats after it.
                self._term = lease and lease - (MISSED_BEATS + 1) * beat
                self._renew_lease()
                for name in self._duties.keys() - assignments:
                    duty, self._disowned[name] = self._duties[name]
                    duty.cancel()
            case Errand():
                self.spawn(asyncio.to_thread(self._host.run_errand, frame, Depot(self.door, frame.id, self._closing)))
            case Probe(env):
                self.spawn(self.inventory.answer_probe(os.environ if env is None or self._name else env))
            case Forget(run):
                self.spawn(self._forget(run))

    def spawn(self, chore: Coroutine[Any, Any, None]) -> None:
        self._chores.add(task := asyncio.create_task(chore))
        task.add_done_callback(self._chores.discard)

    def _renew_lease(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(self._term, self._give_up) if self._term else None

    def _give_up(self) -> None:
        """The hub is about to take the jobs back, and could not stop them. What it still wants, it assigns again."""
        for duty, _ in self._duties.values():
            if not isinstance(duty.job, Settle):  # That only saves work, and would not be assigned again.
                duty.cancel()

    async def _forget(self, run: str) -> None:
        await self._outwait_disowned()
        if not any(duty.run == run for duty, _ in self._duties.values()):
            await self._host.forget(run)

    async def _outwait_disowned(self) -> None:
        """They may still be using a copy or a conversation."""
        if others := set(self._disowned.values()) - {asyncio.current_task()}:
            await asyncio.wait(others)

    async def _attend(self, order: Assign, duty: Duty) -> None:
        assignment, site = order.assignment, order.assignment.site
        result: Result = Fault("environment", _ENVIRONMENT_LOST)
        if order.env is not None or order.visiting:
            self._shells |= set() if order.env is None else {site.run}
            try:
                if duty.id not in self._disowned:
                    await self._outwait_disowned()
                shop = self._host.shop(site, order.env)
                await shop.occupy(is_rebuilt=bool(order.trip))
                if not isinstance(assignment.job, Settle) and disk.is_low(self._home):
                    disk.require_room(self._home)
                if order.trip:
                    result = await self._carry_out_away(assignment, order.trip, shop, duty)
                elif self._name:
                    raise SignoffError("The hub did not say which workspace is meant.")
                else:
                    result = await self._carry_out(assignment, shop, duty)
            except (SignoffError, OSError) as error:
                result = Fault("setup", f"On {self._name}: " * bool(self._name) + encodable(str(error)))
            except Exception as error:
                logging.exception("Assignment %s", assignment.id)
                log = f"the log of {self._name}" if self._name else self._home / "worker.log"
                result = Fault("setup", f"Signoff failed ({error!a}). The details are in {log}.")
        if isinstance(result, Fault | Unfit | Unanswered) and disk.obstacle(self._home) in disk.FULL:
            # Whatever a tool made of it, that is the cause.
            result = Fault("setup", f"On {self._name}: " * bool(self._name) + str(disk.Full(self._home)))
        if isinstance(result, Fault):
            result = Mask(secrets.in_variables(order.env or os.environ))(result)
        if duty.cancelled.is_set() and not isinstance(result, Turned):  # A turn's result holds its work.
            result = Cancelled()
        self._note_sign_in(assignment, result)
        self.spool.add(Finished(site.run, assignment.id, result))
        del self._duties[assignment.id]
        self._disowned.pop(assignment.id, None)
        # A run from elsewhere may never come back, and has no agent alive here between its jobs.
        is_idle = order.trip and order.trip.ships and all(other.run != site.run for other, _ in self._duties.values())
        if (is_idle or isinstance(assignment.job, Settle)) and site.run in self._host.shops:
            self._host.shops[site.run].vacate()

    def _note_sign_in(self, assignment: Assignment, result: Result) -> None:
        match result, subjects.agent(assignment.job):
            case Turned("signed-out", text=why) | Unanswered("signed-out", why), str(agent):
                self.inventory.sign_out(agent, why)
            case Turned("finished"), str(agent):
                self.inventory.sign_in(agent)

    async def _carry_out_away(self, assignment: Assignment, trip: Trip, shop: Workshop, duty: Duty) -> Result:
        """For a run that more than one machine may work on."""
        job, named = assignment.job, subjects.commits(assignment.job)
        if isinstance(job, Settle) and not named:  # There is nothing to deliver, so no clone is tried again for it.
            return await self._carry_out(assignment, shop, duty)
        is_new = not (shop.folder / "store").exists()

        def tell(text: str) -> None:
            duty.tell_from_thread(Notice(text))

        await asyncio.to_thread(
            self._host.arrive, shop, trip, named, Depot(self.door, duty.id, duty.cancel_threads), tell
        )
        if is_new and self._name:
            duty.tell(Notice(f"On {self._name}, with {shop.store.checkout.root}"))
        if is_new and trip.remote:
            await self.inventory.scan()  # It may have been cloned.
        try:
            result = await self._carry_out(assignment, shop, duty)
        finally:
            # The run may settle on another machine, and by then none of its processes may be left here.
            if trip.ships and (conversation := shop.conversations.get(subjects.conversation(job))):
                await conversation.close()
        if trip.ships and (commit := subjects.made(job, result)) and (named or (trip.home and trip.must_clone)):
            known = named or travel.pushed(shop.store)
            await asyncio.to_thread(travel.send, shop.store, [commit], known, Depot(self.door, duty.id, self._closing))
        return result

    async def _carry_out(self, assignment: Assignment, shop: Workshop, duty: Duty) -> Result:
        for copy in assignment.retired:
            await shop.dismiss(copy)
            await asyncio.to_thread(shop.clean, copy)
        match job := assignment.job:
            case Prepare():
                return await asyncio.to_thread(checking.prepare, job, shop, duty)
            case Plan():
                return await planning.plan(job, shop, duty)
            case Turn():
                return await authoring.turn(job, shop, duty)
            case Verify():
                return await asyncio.to_thread(checking.verify, job, shop, duty, duty.cancel_threads)
            case Review():
                return await judging.review(job, shop, duty)
            case Merge():
                return await asyncio.to_thread(authoring.merge, job, shop)
            case Settle():
                try:
                    await shop.dismiss()
                    return await asyncio.to_thread(delivery.settle, job, shop)
                finally:
                    shop.vacate()
                    self._host.shops.pop(shop.site.run, None)
                    self._shells.discard(shop.site.run)


async def _sweep() -> None:
    while True:
        with contextlib.suppress(SignoffError):
            await asyncio.to_thread(daemons.sweep, home_folder())
        await asyncio.sleep(600)

"""Carries out assignments, each once, and reports how they ended."""

import asyncio
import logging
from pathlib import Path

from signoff.errors import SignoffError
from signoff.worker import authoring, checking, delivery, judging, planning
from signoff.worker.duty import Duty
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
    Verify,
)
from signoff.worker.messages import Finished
from signoff.worker.spool import Spool
from signoff.worker.workshop import Workshop

_ENVIRONMENT_LOST = "The keys from the shell that started this run were kept only in memory, and are gone."


class Worker:
    def __init__(self, home: Path) -> None:
        self._home = home
        self.spool = Spool(home / "spool.db")
        self._shops: dict[str, Workshop] = {}
        self._duties: dict[str, tuple[Duty, asyncio.Task[None]]] = {}

    def environments(self) -> dict[str, dict[str, str]]:
        return {run: dict(shop.env) for run, shop in self._shops.items()}

    def take(self, assignment: Assignment, env: dict[str, str] | None) -> None:
        if self.spool.has_result(assignment.id):
            return
        if assignment.id not in self._duties:
            duty = Duty(assignment, self.spool)
            self._duties[assignment.id] = duty, asyncio.create_task(self._attend(assignment, env, duty))
        self._duties[assignment.id][0].update(assignment)

    async def close(self) -> None:
        """Ends every process and reports nothing, so the hub assigns the same jobs again."""
        for duty, task in self._duties.values():
            duty.cancel_threads.set()
            task.cancel()
        await asyncio.gather(*(shop.dismiss() for shop in self._shops.values()))

    async def _attend(self, assignment: Assignment, env: dict[str, str] | None, duty: Duty) -> None:
        site = assignment.site
        result: Result = Fault("environment", _ENVIRONMENT_LOST)
        if env is not None:
            if site.run not in self._shops:
                self._shops[site.run] = Workshop(self._home, site, env)
            try:
                result = await self._carry_out(assignment, self._shops[site.run], duty)
            except (SignoffError, OSError) as error:
                result = Fault("setup", str(error).encode(errors="replace").decode())
            except Exception as error:
                logging.exception("Assignment %s", assignment.id)
                result = Fault("setup", f"Signoff failed ({error!a}). The details are in {self._home / 'worker.log'}.")
        if duty.cancelled.is_set() and not isinstance(result, Turned):  # A turn's result holds its work.
            result = Cancelled()
        self.spool.add(Finished(site.run, assignment.id, result))
        del self._duties[assignment.id]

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
                    del self._shops[shop.site.run]

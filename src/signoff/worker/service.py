"""Carries out assignments, each once, and reports how they ended."""

import asyncio
import logging
from pathlib import Path

from signoff.errors import SignoffError
from signoff.worker import checking, delivery
from signoff.worker.conversation import Conversation
from signoff.worker.duty import Duty
from signoff.worker.jobs import Assignment, Cancelled, Fault, Job, Prepare, Result, Settle, Turn, Verify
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
        await asyncio.gather(*(self._dismiss(shop) for shop in self._shops.values()))

    async def _attend(self, assignment: Assignment, env: dict[str, str] | None, duty: Duty) -> None:
        site, job = assignment.site, assignment.job
        result: Result = Fault("environment", _ENVIRONMENT_LOST)
        if env is not None:
            if site.run not in self._shops:
                self._shops[site.run] = Workshop(self._home, site, env)
            try:
                result = await self._carry_out(job, self._shops[site.run], duty)
            except (SignoffError, OSError) as error:
                result = Fault("setup", str(error).encode(errors="replace").decode())
            except Exception as error:
                logging.exception("Assignment %s", assignment.id)
                result = Fault("setup", f"Signoff failed ({error!a}). The details are in {self._home / 'worker.log'}.")
        # A check that was cut short has no verdict; a turn's result holds its work.
        if duty.cancelled.is_set() and (isinstance(result, Fault) or isinstance(job, Prepare | Verify)):
            result = Cancelled()
        self.spool.add(Finished(site.run, assignment.id, result))
        del self._duties[assignment.id]

    async def _carry_out(self, job: Job, shop: Workshop, duty: Duty) -> Result:
        match job:
            case Prepare():
                return await asyncio.to_thread(checking.prepare, job, shop, duty)
            case Verify():
                return await asyncio.to_thread(checking.verify, job, shop, duty)
            case Turn():
                if job.conversation not in shop.conversations:
                    shop.conversations[job.conversation] = Conversation(job.conversation, shop)
                return await shop.conversations[job.conversation].turn(job, duty)
            case Settle():
                try:
                    await self._dismiss(shop)
                    return await asyncio.to_thread(delivery.settle, job, shop)
                finally:
                    del self._shops[shop.site.run]

    async def _dismiss(self, shop: Workshop) -> None:
        await asyncio.gather(*(conversation.close() for conversation in shop.conversations.values()))

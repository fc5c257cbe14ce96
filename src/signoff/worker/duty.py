"""One assignment while it is being carried out."""

import asyncio
import secrets
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from msgspec import structs

from signoff.config.user import Price
from signoff.conversations.events import Event, ToolCall, Usage
from signoff.worker.calls import Call
from signoff.worker.jobs import Assignment, Request
from signoff.worker.messages import Asked, Called, Happened, Restarted, Spent
from signoff.worker.spool import Spool

T = TypeVar("T")


class Duty:
    def __init__(self, assignment: Assignment, spool: Spool) -> None:
        self.id, self.run, self.job = assignment.id, assignment.site.run, assignment.job
        self.cancelled = asyncio.Event()
        self.cancel_threads = threading.Event()
        self._spool, self._loop = spool, asyncio.get_running_loop()
        self._questions: dict[str, asyncio.Future[Any]] = {}

    def update(self, assignment: Assignment) -> None:
        if assignment.cancelled:
            self.cancel()
        for name, answer in (assignment.answers | assignment.replies).items():
            if (question := self._questions.pop(name, None)) and not question.done():
                question.set_result(answer)

    def cancel(self) -> None:
        self.cancelled.set()
        self.cancel_threads.set()

    def tell(self, event: Event, conversation: str | None = None) -> None:
        """Adds an event to a conversation, by default the run's own."""
        self._spool.add(Happened(self.run, conversation or self.run, time.time(), event, self.id))

    def tell_from_thread(self, event: Event) -> None:
        self._loop.call_soon_threadsafe(self.tell, event)

    async def unless_cancelled(self, work: Coroutine[Any, Any, T]) -> T | None:
        task, cancelled = asyncio.create_task(work), asyncio.create_task(self.cancelled.wait())
        try:
            await asyncio.wait([task, cancelled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            cancelled.cancel()
            if task.cancel():
                await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    def spend(self, usage: Usage, price: Price | None, conversation: str) -> None:
        if price and usage.dollars is None:
            cached = usage.cached * (price.input if price.cached is None else price.cached)
            usage = structs.replace(
                usage, dollars=(usage.input * price.input + usage.output * price.output + cached) / 1e6
            )
        self.tell(usage, conversation)
        self._spool.add(Spent(self.run, usage.input + usage.output + usage.cached, usage.dollars, self.id))

    async def call(self, call: Call) -> str:
        name = secrets.token_hex(8)
        reply = self._questions[name] = asyncio.Future[str]()
        self._spool.add(Called(self.run, self.id, name, call))

        async def replied() -> str:
            return await reply

        return await self.unless_cancelled(replied()) or "Your turn is being ended."

    def void_requests(self) -> None:
        self._spool.add(Restarted(self.run, self.id))

    async def ask(self, call: ToolCall) -> bool:
        request = Request(
            secrets.token_hex(4), self.id, call.title, call.command or ", ".join(call.paths) or call.input[:2000]
        )
        question = self._questions[request.id] = asyncio.Future[bool]()
        self._spool.add(Asked(self.run, request))
        return await question

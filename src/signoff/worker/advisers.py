"""Those who answer and change nothing: a read-only agent, or a model behind its API."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from signoff import models
from signoff.agents.tools import Tool
from signoff.config import user
from signoff.config.user import ModelSettings
from signoff.conversations.events import Prompt, Text, TurnEnded, Usage
from signoff.copies.copy import remove
from signoff.worker.conversation import Conversation, Seat
from signoff.worker.duty import Duty
from signoff.worker.jobs import Unanswered
from signoff.worker.workshop import Workshop

_TIMEOUT, _TRIES, _LONGEST_WAIT = 600, 3, 30
Ask = Callable[[str, str], Awaitable[str]]
"""Takes a question, and a complaint about the last answer to it, if there was one."""


class NoAnswer(Exception):
    def __init__(self, result: Unanswered) -> None:
        self.result = result


@contextlib.asynccontextmanager
async def adviser(name: str, channel: str, commit: str, tool: Tool, shop: Workshop, duty: Duty) -> AsyncIterator[Ask]:
    """An agent gets a copy of `commit` and `tool`; both are gone afterwards."""
    if model := models.find(channel, user.load()):
        yield lambda question, complaint: _ask_model(name, model, f"{question}\n\n{complaint}".strip(), shop, duty)
        return
    conversation = Conversation(name, shop, Seat(channel, None, shop.copy(name), read_only=True))
    conversation.tools = [tool]

    async def ask(question: str, complaint: str) -> str:
        ending, text = await conversation.prompt("", complaint or question, duty)
        if ending not in ("finished", "blocked", "restructure"):
            raise NoAnswer(Unanswered(ending, text))
        return text

    shop.conversations[name] = conversation
    try:
        await asyncio.to_thread(shop.make_copy, name, commit, duty.cancel_threads)
        yield ask
    finally:
        await conversation.close()
        del shop.conversations[name]
        await asyncio.to_thread(remove, conversation.seat.copy.folder)


async def _ask_model(name: str, model: ModelSettings, prompt: str, shop: Workshop, duty: Duty) -> str:
    async def trying() -> models.Answer:
        for left in reversed(range(_TRIES)):
            try:
                return await models.ask(model, prompt, shop.env, timeout=_TIMEOUT)
            except models.ModelFailed as failure:
                wait = 1 if failure.wait is None else failure.wait
                if not (left and failure.retryable and wait <= _LONGEST_WAIT):
                    raise NoAnswer(Unanswered("limit" if failure.status == 429 else "crashed", str(failure))) from None
                await asyncio.sleep(wait)
        raise AssertionError

    duty.tell(Prompt(prompt, "signoff"), name)
    if not (answer := await duty.unless_cancelled(trying())):
        raise NoAnswer(Unanswered("cancelled", ""))
    metered = bool(answer.input or answer.output)
    for event in (Text(answer.text), Usage(answer.input, answer.output, answer.cached), TurnEnded("end_turn", metered)):
        duty.tell(event, name)
    return answer.text

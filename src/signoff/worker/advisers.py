"""Those who answer and change nothing: a read-only agent, or a model behind its API."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

from msgspec import structs

from signoff import models
from signoff.agents.tools import Tool
from signoff.config import user
from signoff.config.roles import Role
from signoff.config.user import ModelSettings
from signoff.conversations.events import Prompt, Text, TurnEnded, Usage
from signoff.copies.copy import discard
from signoff.sandbox import secrets
from signoff.sandbox.masking import Mask
from signoff.worker import guidance, toolkit
from signoff.worker.conversation import Conversation, Seat
from signoff.worker.duty import Duty
from signoff.worker.jobs import Unanswered
from signoff.worker.workshop import Workshop

_TIMEOUT, _TRIES, _LONGEST_WAIT = 600, 3, 30


class NoAnswer(Exception):
    def __init__(self, result: Unanswered) -> None:
        self.result = result


class Adviser(NamedTuple):
    ask: Callable[[str, str], Awaitable[str]]
    """Takes a question, and a complaint about the last answer to it, if there was one."""
    conversation: Conversation | None = None
    """None for a model."""


@contextlib.asynccontextmanager
async def adviser(
    name: str, channel: str, role: Role, commit: str, tool: Tool, shop: Workshop, duty: Duty
) -> AsyncIterator[Adviser]:
    """An agent gets a copy of `commit` and `tool`; both are gone afterwards."""
    if model := models.find(channel, user.load()):
        yield Adviser(
            lambda question, complaint: _ask_model(name, model, f"{question}\n\n{complaint}".strip(), shop, duty)
        )
        return
    seat = Seat(
        channel, role.model if role.agent == channel else None, shop.copy(name), structs.replace(role, shape="scout")
    )
    conversation = Conversation(name, shop, seat)
    conversation.tools = [tool, toolkit.run_checks(conversation, shop)]

    async def ask(question: str, complaint: str) -> str:
        ending, text = await conversation.prompt("", complaint or question, duty)
        if ending != "finished":
            raise NoAnswer(Unanswered("crashed" if ending in ("blocked", "restructure") else ending, text))
        return text

    shop.conversations[name] = conversation
    try:
        await asyncio.to_thread(shop.make_copy, name, commit, duty.cancel_threads)
        await asyncio.to_thread(guidance.restore, shop, seat.copy, commit)
        yield Adviser(ask, conversation)
    finally:
        await conversation.close()
        del shop.conversations[name]
        await asyncio.to_thread(discard, seat.copy.folder)


async def _ask_model(name: str, model: ModelSettings, prompt: str, shop: Workshop, duty: Duty) -> str:
    async def trying() -> models.Answer:
        for left in reversed(range(_TRIES)):
            try:
                return await models.ask(model, prompt, shop.env, timeout=_TIMEOUT)
            except models.ModelFailed as failure:
                wait = 1 if failure.wait is None else failure.wait
                if not (left and failure.retryable and wait <= _LONGEST_WAIT):
                    said = Mask(secrets.in_variables(shop.env))(str(failure))
                    raise NoAnswer(Unanswered("limit" if failure.is_limit else "crashed", said, wait)) from None
                await asyncio.sleep(wait)
        raise AssertionError

    duty.tell(Prompt(prompt, "signoff"), name)
    if not (answer := await duty.unless_cancelled(trying())):
        raise NoAnswer(Unanswered("cancelled", ""))
    duty.tell(Text(answer.text), name)
    if metered := bool(answer.input or answer.output):
        duty.spend(Usage(answer.input, answer.output, answer.cached), model.price, name)
    duty.tell(TurnEnded("end_turn", metered), name)
    return answer.text

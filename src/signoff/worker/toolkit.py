"""The tools that Signoff gives to agents in a run."""

import asyncio
import inspect
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from signoff.agents.tools import Tool
from signoff.conversations.events import ToolCall
from signoff.errors import SignoffError
from signoff.worker import calls, checking, grounds
from signoff.worker.calls import Account, Grounds
from signoff.worker.conversation import Conversation
from signoff.worker.jobs import Party, Verified, Verify
from signoff.worker.workshop import Workshop

RECORDED = "Recorded. End your turn now."


class _Blocked(msgspec.Struct):
    reason: Annotated[calls.Text, Meta(description="What stops you, and what a person could do.")]


class _Restructure(msgspec.Struct):
    reason: Annotated[calls.Text, Meta(description="What is wrong with the task, and what should be done.")]
    evidence: Annotated[calls.Text, Meta(description="The files, lines or output that show it.")]


class _Report(msgspec.Struct):
    text: Annotated[calls.Text, Meta(description="What you found or did.")]
    answer: Annotated[str | None, Meta(description="If you were asked a question: the answer, in a few words.")] = None
    files: Annotated[tuple[str, ...], Meta(description="What it rests on, as PATH or PATH:LINE.")] = ()


class _Nothing(msgspec.Struct):
    pass


def for_author(conversation: Conversation, shop: Workshop, party: Party) -> list[Tool]:
    async def blocked(arguments: _Blocked) -> str:
        conversation.declare("blocked", arguments.reason)
        return RECORDED

    async def restructure(arguments: _Restructure) -> str:
        conversation.declare("restructure", f"{arguments.reason}\nEvidence: {arguments.evidence}")
        return RECORDED

    async def report(arguments: _Report) -> str:
        backing = await assess(conversation, shop, arguments.text, arguments.files)
        return await conversation.duty.call(Account(arguments.text, arguments.answer, backing))

    tools = [Tool("blocked", "Stop honestly: say that you cannot finish, and why.", _Blocked, blocked)]
    if party == "member":
        tools.append(Tool("report", "Report. It counts only if you read the files, or ran a check.", _Report, report))
    else:
        tools.append(
            Tool("restructure", "Report that the plan is wrong, or the work there already.", _Restructure, restructure)
        )
    offered = calls.LEAD_CALLS if party == "lead" else calls.MEMBER_CALLS if party == "member" else ()
    return [*tools, run_checks(conversation, shop), *(_relayed(kind, conversation) for kind in offered)]


def run_checks(conversation: Conversation, shop: Workshop) -> Tool:
    one_at_a_time = asyncio.Lock()

    async def call(_: _Nothing) -> str:
        copy, duty = conversation.seat.copy, conversation.duty
        async with one_at_a_time:
            commit = (
                await asyncio.to_thread(copy.save, "Work in progress\n") if conversation.seat.role.writes else copy.head
            )
            try:
                job = Verify(commit, shop.store.origin.start, everything=True)
                result = await conversation.beside(lambda stop: checking.verify(job, shop, duty, stop))
            except SignoffError as error:
                return str(error)
        if not isinstance(result, Verified):
            return result.message
        if any(check.receipt and check.status != "cancelled" for check in result.report.checks):
            conversation.witness(ToolCall(f"checks-{commit}", "the checks", grounds.CHECKS_RUN, "completed"))
        return "\n".join(
            [result.report.verdict, *(f"{c.id}: {c.status}" for c in result.report.checks), result.report.digest()]
        )

    return Tool("run_checks", "Have Signoff run the repository's checks on a clean copy of your files.", _Nothing, call)


async def assess(
    conversation: Conversation, shop: Workshop, text: str, cited: tuple[str, ...] = (), base: str | None = None
) -> Grounds:
    """What changed is measured from `base`, by default the run's start."""

    def assessing() -> Grounds:
        copy, start = conversation.seat.copy, shop.store.origin.start
        changed = copy.git.names("diff-tree", "-r", "-z", "--name-only", base or start, copy.head)
        declared = [check.command for check in shop.project.checks.values() if check.command]
        commands = [command if isinstance(command, str) else " ".join(command) for command in declared]
        return grounds.assess(text, cited, changed, conversation.calls(), copy, commands)

    await conversation.caught_up()
    return await asyncio.to_thread(assessing)


def _relayed(kind: Any, conversation: Conversation) -> Tool:
    """A tool that the hub answers. Its arguments are the call's fields, without the tag."""
    fields = [(f.name, f.type) if f.required else (f.name, f.type, f.default) for f in msgspec.structs.fields(kind)]

    async def call(arguments: msgspec.Struct) -> str:
        return await conversation.duty.call(kind(*msgspec.structs.astuple(arguments)))

    name = kind.__struct_config__.tag
    return Tool(name, " ".join((inspect.getdoc(kind) or "").split()), msgspec.defstruct(name, fields), call)

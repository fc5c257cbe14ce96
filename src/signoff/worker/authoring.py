"""The jobs that make commits: an agent's turn, and a merge."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta

from signoff.agents.tools import Tool
from signoff.copies.copy import Copy
from signoff.git import trees
from signoff.worker import guidance
from signoff.worker.conversation import Conversation, Seat
from signoff.worker.duty import Duty
from signoff.worker.jobs import Merge, Merged, Turn, Turned
from signoff.worker.workshop import Workshop

_RECORDED = "Recorded. End your turn now."


class _Blocked(msgspec.Struct):
    reason: Annotated[str, Meta(min_length=1, description="What stops you, and what a person could do.")]


class _Restructure(msgspec.Struct):
    reason: Annotated[str, Meta(min_length=1, description="What is wrong with the task, and what should be done.")]
    evidence: Annotated[str, Meta(min_length=1, description="The files, lines or output that show it.")]


async def turn(job: Turn, shop: Workshop, duty: Duty) -> Turned:
    if job.conversation not in shop.conversations:
        made = Conversation(job.conversation, shop, Seat(job.agent, job.model, shop.copy(job.copy)))
        made.tools = _tools(made)
        shop.conversations[job.conversation] = made
    conversation = shop.conversations[job.conversation]
    copy = await asyncio.to_thread(shop.bring_to, job.copy, job.commit, duty.cancel_threads)
    briefing = job.briefing + await asyncio.to_thread(guidance.lessons_for, shop, job.topic)
    ending, text = await conversation.prompt(briefing, job.prompt, duty)
    return Turned(ending, await asyncio.to_thread(_commit, job, shop, copy), text[-8000:])


def merge(job: Merge, shop: Workshop) -> Merged:
    tree, conflicts = trees.merge(shop.store.git, job.onto, job.commit)
    if tree == shop.store.git.resolve(f"{job.onto}^{{tree}}") and not conflicts:
        return Merged(job.onto)
    printable = tuple(name.encode(errors="replace").decode() for name in conflicts)
    return Merged(shop.store.commit(tree, [job.onto], job.message), printable)


def _commit(job: Turn, shop: Workshop, copy: Copy) -> str:
    """However many attempts it takes, a step is one commit."""
    before = copy.head
    commit = copy.save(job.message)
    if not (before == job.base == job.commit):
        tree, *known = copy.git.text("rev-parse", *(f"{c}^{{tree}}" for c in (commit, job.base, job.commit))).split()
        same = dict(zip(reversed(known), (job.commit, job.base), strict=True))
        commit = same.get(tree) or shop.store.commit(tree, [job.base], job.message)
    shop.note_position(copy, job.commit, commit)
    return commit


def _tools(conversation: Conversation) -> list[Tool]:
    async def blocked(arguments: _Blocked) -> str:
        conversation.declare("blocked", arguments.reason)
        return _RECORDED

    async def restructure(arguments: _Restructure) -> str:
        conversation.declare("restructure", f"{arguments.reason}\nEvidence: {arguments.evidence}")
        return _RECORDED

    return [
        Tool("blocked", "Stop honestly: tell the person that you cannot finish, and why.", _Blocked, blocked),
        Tool(
            "restructure",
            "Report that the plan is wrong, or that the work is there already.",
            _Restructure,
            restructure,
        ),
    ]

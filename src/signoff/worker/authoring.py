"""The jobs that make commits: an agent's turn, and a merge."""

import asyncio

from signoff import sandbox
from signoff.copies.copy import Copy
from signoff.git import trees
from signoff.text import encodable
from signoff.worker import guidance, toolkit
from signoff.worker.calls import Account
from signoff.worker.conversation import Conversation, Seat
from signoff.worker.duty import Duty
from signoff.worker.jobs import Merge, Merged, Turn, Turned
from signoff.worker.workshop import Workshop


async def turn(job: Turn, shop: Workshop, duty: Duty) -> Turned:
    conversation = await _conversation(job, shop)
    copy = await asyncio.to_thread(shop.bring_to, job.copy, job.commit, duty.cancel_threads)
    briefing = job.briefing + await asyncio.to_thread(guidance.lessons_for, shop, job.topic)
    ending, text = await conversation.prompt(briefing, job.prompt, duty, job.words)
    if not job.role.writes and shop.site.sandbox == sandbox.NONE:  # Or its next turn would deliver what it wrote.
        await asyncio.to_thread(copy.move_to, job.commit)
    commit = await asyncio.to_thread(_commit, job, shop, copy) if job.role.writes else job.commit
    speaks = job.party == "member" and ending == "finished" and text
    account = Account(text[-50_000:], None, await toolkit.assess(conversation, shop, text)) if speaks else None
    return Turned(ending, commit, text[-8000:], account)


async def _conversation(job: Turn, shop: Workshop) -> Conversation:
    known = shop.conversations.get(job.conversation)
    if known and known.seat.role == job.role:
        return known
    await shop.dismiss(job.copy)  # A sandbox is fixed when its program starts.
    made = Conversation(job.conversation, shop, Seat(job.agent, job.model, shop.copy(job.copy), job.role))
    made.tools = toolkit.for_author(made, shop, job.party)
    shop.conversations[job.conversation] = made
    return made


def merge(job: Merge, shop: Workshop) -> Merged:
    tree, conflicts = trees.merge(shop.store.git, job.onto, job.commit)
    if tree == shop.store.git.resolve(f"{job.onto}^{{tree}}") and not conflicts:
        return Merged(job.onto)
    printable = tuple(encodable(name) for name in conflicts)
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

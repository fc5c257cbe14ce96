"""Takes in a worker's news, in order. It counts only as far as it concerns that worker's own assignments."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence

from msgspec import structs

from signoff.conversations.events import Notice
from signoff.hub import workflows
from signoff.hub.core import Hub
from signoff.hub.journal import Delivery
from signoff.hub.roster import Line
from signoff.plans.inputs import Refused
from signoff.plans.scheduling import Placement
from signoff.worker import subjects
from signoff.worker.jobs import Fault
from signoff.worker.messages import Finished, Happened, News, Spent


async def store(hub: Hub, line: Line, numbered: Sequence[tuple[int, News]]) -> None:
    spool = f"{line.name}-{line.spool}"
    placed = {run: hub.dispatch.history(run) if run.isalnum() else {} for run in {news.run for _, news in numbered}}
    events: list[tuple[int, Happened]] = []
    for number, sent in numbered:
        news = _admitted(line, sent, placed[sent.run].get(sent.assignment))
        if not news:
            logging.warning("Dropped news from %s about %a, which is not its own", line.name, sent.assignment)
        elif isinstance(news, Happened):
            events.append((number, news))
        else:
            if events:
                await hub.scribe.store(Delivery(spool, events))
                events = []
            if isinstance(news, Finished) and sent.assignment in placed[sent.run]:
                news = await _backed(hub, line, news)
            with contextlib.suppress(Refused):
                await workflows.submit(f"{news.run}-{spool}-{number}", news.run, line.name, news)
    if events:
        await hub.scribe.store(Delivery(spool, events))


def _admitted(line: Line, news: News, placement: Placement | None) -> News | None:
    if not placement:
        return news if line.own else None  # Only a hub's own worker gets assignments of which there is no record.
    if placement.machine != line.name:
        return None
    if isinstance(news, Happened) and not (
        news.conversation and news.conversation in (news.run, placement.conversation)
    ):
        return None
    if not placement.lost:
        return news
    if isinstance(news, Finished):
        refusal = Notice(f"{line.name} is back. Its late result is refused, for the job was taken from it.")
        return Happened(news.run, news.run, time.time(), refusal)
    if isinstance(news, Happened) and news.conversation != news.run:  # Another attempt goes on in that conversation.
        return structs.replace(news, conversation=f"{news.conversation}-lost{placement.number}")
    return news if isinstance(news, Happened | Spent) else None


async def _backed(hub: Hub, line: Line, news: Finished) -> Finished:
    """A new commit counts only once it is at the hub, since its machine may vanish."""
    run = hub.busy.get(news.run)
    job = next((a.job for a in run.assignments if a.id == news.assignment), None) if run else None
    if not (run and job and subjects.commits(job) and hub.dispatch.trip(run, line.name, is_home=False).ships):
        return news
    if (commit := subjects.made(job, news.result)) and not await asyncio.to_thread(hub.depot.has, run.id, commit):
        return structs.replace(news, result=Fault("setup", f"{line.name} names a commit that it did not send."))
    return news

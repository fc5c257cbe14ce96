"""The life of a worker that lends its machine to a hub elsewhere."""

import asyncio
import contextlib
import hashlib
import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path

from signoff import atomic
from signoff.worker import link
from signoff.worker.address import Endpoint
from signoff.worker.messages import Welcome
from signoff.worker.service import Worker

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5


async def serve(worker: Worker, hubs: Sequence[Endpoint], token: str, folder: Path, say: Callable[[str], None]) -> None:
    """Follows whichever hub is in charge, until one refuses it."""
    learnt, pause = folder / "hubs", _FIRST_PAUSE
    # What was learnt under another token is of a fleet that this machine has left, and must not be sent this one.
    heading = hashlib.sha256(token.encode()).hexdigest()[:8]
    complaints: dict[Endpoint, str] = {}

    def welcomed(welcome: Welcome) -> None:
        nonlocal pause
        pause = _FIRST_PAUSE
        complaints.clear()
        # A hub's plain URL is its own loopback. Here, that could be any program, and it would be sent the token.
        urls = (url for url in welcome.hubs if url.startswith("https:"))
        with contextlib.suppress(OSError):  # On a full disk, the link is how the hub hears of it.
            atomic.write(learnt, "\n".join([heading, *urls]).encode())
        say(f"Connected to {worker.door.endpoint.place}.")

    inventory = worker.inventory
    await asyncio.gather(inventory.scan(), inventory.probe(os.environ, everything=True))
    say(f"Agents: {', '.join(inventory.offer.agents) or 'none'}. Workspaces: {len(inventory.offer.workspaces)}.")
    for name, why in inventory.offer.unusable.items():
        say(f"{name} is not offered. {why}")
    worker.spawn(inventory.keep_fresh(os.environ))
    while True:
        others: list[Endpoint] = []
        with contextlib.suppress(OSError):
            words = learnt.read_text().split()
            others += map(Endpoint.parse, words[1:] if words[:1] == [heading] else ())
        for hub in dict.fromkeys([*hubs, *others]):
            try:
                await link.serve(worker, hub, token, welcomed)
            except link.BROKEN as error:
                if complaints.get(hub) != (why := str(error) or "it is silent"):
                    complaints[hub] = why
                    say(f"No link to {hub.place} ({why}). The work goes on; trying again.")
        await asyncio.sleep(pause * random.uniform(0.5, 1))  # A fleet should not return all at once.
        pause = min(pause * 1.5, _LONGEST_PAUSE)

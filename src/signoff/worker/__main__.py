"""The local worker of a home. It is also the hub's watchdog, as the hub is its."""

import asyncio
import contextlib
import os
import sys
from pathlib import Path

from signoff.processes import daemons
from signoff.worker import address, link
from signoff.worker.address import Endpoint
from signoff.worker.premises import Premises
from signoff.worker.service import Worker

_FALSE_STARTS = 5


async def main(home: Path, lock: int) -> None:
    os.write(lock, str(os.getpid()).encode())
    worker = Worker(home, Premises([home / "clones"]))
    await worker.live(_serve(worker, home, lock))


async def _serve(worker: Worker, home: Path, lock: int) -> None:
    false_starts = 0
    await worker.inventory.scan()
    while os.fstat(lock).st_nlink and false_starts < _FALSE_STARTS:  # Until the home is deleted.
        false_starts += daemons.ensure(home, "hub", {**os.environ, address.RESTARTED: "1"})
        if (hub := address.read(home)) and hub.url:
            false_starts = 0
            with contextlib.suppress(link.Refused, *link.BROKEN):
                await link.serve(worker, Endpoint.parse(hub.url), hub.worker_token)
                return
        await asyncio.sleep(0.2 if hub and hub.leader else 0.02)


if __name__ == "__main__":
    asyncio.run(main(Path(os.environ["SIGNOFF_HOME"]), int(sys.argv[1])))

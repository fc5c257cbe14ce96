"""The local worker of a home. It is also the hub's watchdog, as the hub is its."""

import asyncio
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from signoff.processes import daemons
from signoff.worker import address, link
from signoff.worker.service import Worker

_THREADS = 512  # A check holds one for as long as it runs.
_FALSE_STARTS = 5


async def main(home: Path, lock: int) -> None:
    os.write(lock, str(os.getpid()).encode())
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    worker = Worker(home)
    serving = asyncio.create_task(_serve(worker, home, lock))
    loop.add_signal_handler(signal.SIGTERM, serving.cancel)
    try:
        await serving
    finally:
        await worker.close()


async def _serve(worker: Worker, home: Path, lock: int) -> None:
    false_starts = 0
    while os.fstat(lock).st_nlink and false_starts < _FALSE_STARTS:  # Until the home is deleted.
        false_starts += daemons.ensure(home, "hub")
        if hub := address.read(home):
            false_starts = 0
            if await link.serve(worker, f"ws://{hub.host}:{hub.port}", hub.worker_token):
                return
        await asyncio.sleep(0.02)


if __name__ == "__main__":
    asyncio.run(main(Path(os.environ["SIGNOFF_HOME"]), int(sys.argv[1])))

"""Keeps a running agent's sign-in in step with the user's: `courier.py QUEUE (REAL HOME NAME LEDGER)...`.

It is a process of its own, so that a token which was refreshed as the worker died still reaches the user. It prints a
line when the agent may start, and leaves when it reads one.
"""

import asyncio
import contextlib
import fcntl
import functools
import os
import select
import sys
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from signoff.agents.grants import STALE
from signoff.agents.sign_in import SignInFile
from signoff.errors import SignoffError
from signoff.processes import python

INTERVAL = 0.1
_QUEUE_LIMIT = 15
_GLANCE = 10
_AFTERLIFE = 5
"""Longer than an agent outlives a worker that was killed."""


@contextlib.asynccontextmanager
async def running(files: Sequence[SignInFile], queue: Path) -> AsyncIterator[None]:
    if not files:
        yield
        return
    argv = [*python.module(__name__), str(queue), *(word for file in files for word in file.words)]
    pipe = asyncio.subprocess.PIPE
    courier = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe, start_new_session=True)
    try:
        if not (courier.stdout and await courier.stdout.readline()):
            raise SignoffError(f"Cannot keep the sign-in {files[0].words[0]} in step with the sandbox.")
        yield
    finally:
        await courier.communicate(b"\n")


async def refresh_early(file: SignInFile, queue: Path) -> None:
    """For as long as a turn lasts. Agents at work would all refresh at the same time, so one does it before then."""
    while True:
        with contextlib.suppress(OSError), open(queue, "ab") as lock:
            if file.is_due():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                await asyncio.to_thread(file.hasten)
                seen = file.outside()
                while file.is_due() and file.outside() == seen:
                    await asyncio.sleep(INTERVAL)
        await asyncio.sleep(_GLANCE)


@functools.cache  # Once, not ten times a second.
def _complain(message: str) -> None:
    print(message, file=sys.stderr)


def _carry(files: Sequence[SignInFile]) -> None:
    for file in files:
        try:
            file.exchange(running=True)
        except OSError as error:
            _complain(f"Cannot keep the sign-in {file.words[0]} in step: {error.strerror}")


def _is_stale(files: Sequence[SignInFile]) -> bool:
    return files[0].expires() < time.time() + STALE


def _queue(files: Sequence[SignInFile], lock: int) -> bool:
    """A refresh token works once. So of the agents that start on a stale sign-in, one goes first and refreshes it."""
    deadline = time.monotonic() + _QUEUE_LIMIT
    while _is_stale(files) and time.monotonic() < deadline:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if select.select([0], [], [], INTERVAL)[0]:
            break
    return False


def main() -> None:
    queue, *paths = map(Path, sys.argv[1:])
    files = [SignInFile(*paths[start : start + 4]) for start in range(0, len(paths), 4)]
    lock = os.open(queue, os.O_RDWR | os.O_CREAT, 0o600)
    first = _queue(files, lock)
    _carry(files)
    os.write(1, b"\n")
    while not select.select([0], [], [], INTERVAL)[0]:
        _carry(files)
        if first and not _is_stale(files):  # Held on, it would leave the next queue with nobody to go first.
            fcntl.flock(lock, fcntl.LOCK_UN)
            first = False
    deadline = time.monotonic() + (0 if os.read(0, 1) else _AFTERLIFE)
    while time.monotonic() < deadline:
        _carry(files)
        time.sleep(INTERVAL)
    _carry(files)


if __name__ == "__main__":
    main()

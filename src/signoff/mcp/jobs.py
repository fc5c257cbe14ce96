"""Work that outlasts a call. A job belongs to the server that started it, and so to that server's one caller."""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from signoff import inside
from signoff.errors import SignoffError
from signoff.gate.records import CheckResult, listed
from signoff.gate.state import Claim
from signoff.mcp.tool import Progress

_PULSE = 2.0
_KEPT = 100
_THREADS = ThreadPoolExecutor(32)
"""Not the loop's own few, for which the quick tools would then wait."""
_AFTER_RESTART = {
    "running": (
        "lost",
        "A restart cut this job off. Call task_run again; the checks that had ended keep their receipts.",
    ),
    "finished": ("finished", "It ended before a restart. Call verification_gate for the result."),
    "cancelled": ("cancelled", "Call task_run to start again."),
}


class Job:
    def __init__(self, id: str, request: Hashable, work: Callable[["Job"], dict[str, Any]]) -> None:
        self.id, self.request = id, request
        self.cancel = threading.Event()
        self.is_cut_off = False
        self._statuses: dict[str, str] = {}
        self._started = time.monotonic()
        self.result = asyncio.wrap_future(_THREADS.submit(self._run, work))

    def note(self, check: CheckResult) -> None:
        self._statuses[check.id] = check.status

    async def collect(self, seconds: float, progress: Progress) -> dict[str, Any]:
        """The end of the wait, or of the call, leaves the job as it is."""
        deadline = time.monotonic() + seconds
        while not self.result.done() and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait([self.result], timeout=min(left, _PULSE))
            if not self.result.done():
                await progress(f"Running: {listed(self._under_way()) or 'the examination'}")
        if self.result.done():
            return {"job": self.id, **self.result.result()}
        return {
            "job": self.id,
            "status": "running",
            "seconds": round(time.monotonic() - self._started, 1),
            "running": self._under_way(),
            "failed_so_far": [id for id, status in dict(self._statuses).items() if status == "failed"],
            "next": "Call task_collect with this job. Do not edit files meanwhile, or its receipts will not count.",
        }

    def _under_way(self) -> list[str]:
        return [id for id, status in dict(self._statuses).items() if status in ("running", "waiting")]

    def _run(self, work: Callable[["Job"], dict[str, Any]]) -> dict[str, Any]:
        try:
            found = work(self)
        finally:
            status = "cancelled" if self.cancel.is_set() else "finished"
            if not self.is_cut_off:
                _record(self.id, status)
        return {"status": status} | (found if status == "finished" else {"next": _AFTER_RESTART[status][1]})


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._owner = secrets.token_hex(4)
        self._alive: Claim | None = None

    def start(self, request: Hashable, work: Callable[[Job], dict[str, Any]]) -> Job:
        """A request that is being worked on already gets that job."""
        for job in self._jobs.values():
            if job.request == request and not (job.result.done() or job.cancel.is_set()):
                return job
        for id in [id for id, job in self._jobs.items() if job.result.done()][:-_KEPT]:
            del self._jobs[id]
        if not self._alive:
            with inside.notes() as notes:
                self._alive = notes.claim(self._owner)
        _record(id := f"{self._owner}-{secrets.token_hex(6)}", "running")
        self._jobs[id] = Job(id, request, work)
        return self._jobs[id]

    async def collect(self, id: str, seconds: float, progress: Progress, cancel: bool = False) -> dict[str, Any]:
        if job := self._jobs.get(id):
            if cancel:
                job.cancel.set()
            return await job.collect(seconds, progress)
        with inside.notes() as notes:
            # Its server's lock is free only when that server is gone.
            if (last := notes.get(f"job:{id}", str)) and (claim := notes.claim(id.partition("-")[0])):
                claim.release()
                status, action = _AFTER_RESTART[last]
                return {"job": id, "status": status, "next": action}
        raise SignoffError(f"You have no job {id!r}. Only the caller that started a job can collect or cancel it.")

    async def close(self) -> None:
        for job in self._jobs.values():
            job.is_cut_off = not job.cancel.is_set()
            job.cancel.set()
        await asyncio.gather(*(job.result for job in self._jobs.values()), return_exceptions=True)
        if self._alive:
            self._alive.release()


def _record(id: str, status: str) -> None:
    with inside.notes() as notes:
        notes.put({f"job:{id}": status})

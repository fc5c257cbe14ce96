"""Loads one hub with 200 simulated workers, beside a bare WebSocket-to-SQLite loop: `fleet.py [POSTGRESQL_URL]`.

The workers speak the real link but run no agent. They share one process, whose own delays count against the hub.
"""

import asyncio
import contextlib
import itertools
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil
from measuring import record
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fleet import Fleet, api

from signoff import __version__
from signoff.hub.setup import DATABASE
from signoff.worker import messages

WORKERS, RATE, SECONDS, FULL_BATCH = 200, 10_000, 30, 50
OFFERED = 10_200
COMMIT = "c" * 40
EVENT = {"type": "text", "text": "A piece of a message, about as long as those that agents stream. "}
encode, decode = msgspec.json.encode, msgspec.json.decode


class Simulated:
    """Streams events during a turn, and answers any other job at once."""

    rate = 0.0
    """Events a second for each; infinite for as many as the hub takes."""
    acknowledged = 0

    def __init__(self, name):
        self.name, self.run, self.turn = name, "", None
        self.numbers, self.news, self.unanswered = itertools.count(1), [], 0
        self.stirred, self.idle, self.seen, self.ended = asyncio.Event(), asyncio.Event(), {}, set()
        self.streamed = time.monotonic()
        self.unheard = self.others = 0
        """News other than events: not acknowledged yet, and in the batch under way."""

    async def work(self, url, token):
        headers = {"Authorization": f"Bearer {token}", messages.VERSION_HEADER: __version__}
        async with connect(url, additional_headers=headers, compression=None, proxy=None, open_timeout=60) as link:
            await link.send(encode({"type": "hello", "spool": "1", "name": self.name, "offer": {"agents": ["sim"]}}))
            self.idle.set()
            sending = asyncio.create_task(self.send(link))
            try:
                async for frame in link:
                    self.hear(decode(frame))
            finally:
                sending.cancel()

    def hear(self, frame):
        if frame["type"] == "acknowledge":
            Simulated.acknowledged += self.unanswered
            self.unheard -= self.others
            self.idle.set()
        elif frame["type"] == "assign" and (assignment := frame["assignment"])["id"] not in self.ended:
            name, kind = assignment["id"], assignment["job"]["type"]
            for awaited in (*assignment.get("answers", ()), *[name] * assignment.get("cancelled", 0)):
                self.seen.setdefault(awaited, time.perf_counter())
            if kind == "prepare":
                self.finish(assignment, type="prepared", head=COMMIT, start=COMMIT, report={"verdict": "passed"})
            elif kind == "settle":
                self.finish(assignment, type="settled")
            elif assignment.get("cancelled"):
                self.finish(assignment, type="turned", ending="cancelled", commit=COMMIT)
            elif not self.turn:
                self.stream(assignment)

    def stream(self, turn):
        self.turn, self.run = turn, turn["site"]["run"]
        about = {"run": self.run, "assignment": turn["id"], "conversation": turn["job"]["conversation"]}
        self.event = msgspec.Raw(encode({"type": "happened", **about, "at": time.time(), "event": EVENT}))
        self.stirred.set()

    def finish(self, assignment, **result):
        self.turn = None
        self.ended.add(assignment["id"])
        self.tell(type="finished", run=assignment["site"]["run"], assignment=assignment["id"], result=result)

    def tell(self, **news):
        self.news.append(news)
        self.unheard += 1
        self.stirred.set()

    async def send(self, link):
        beaten = time.monotonic()
        while await self.idle.wait():
            if not self.news and (due := self.due()):
                self.news = [self.event] * due
            if self.news:
                batch, self.news = [(next(self.numbers), one) for one in self.news], []
                self.unanswered = sum(isinstance(one, msgspec.Raw) for _, one in batch)
                self.others = len(batch) - self.unanswered
                self.idle.clear()
                await link.send(encode({"type": "batch", "news": batch}))
                continue
            if time.monotonic() - beaten > 9:
                beaten = time.monotonic()
                await link.send(encode({"type": "beat"}))
            self.stirred.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1 / self.rate if self.rate else 1):
                    await self.stirred.wait()

    def due(self):
        """What an agent would have said since the last batch."""
        now = time.monotonic()
        if self.rate in (0, float("inf")):
            self.streamed = now
            return FULL_BATCH if self.rate and self.turn else 0
        count = int((now - self.streamed) * self.rate) if self.turn else 0
        self.streamed += count / self.rate
        return count


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.005)


async def throughput(rate, during, process):
    Simulated.rate = rate / WORKERS
    await asyncio.sleep(2)
    before, began, used = Simulated.acknowledged, time.monotonic(), sum(process.cpu_times()[:2])
    await during()
    seconds = time.monotonic() - began
    load = (sum(process.cpu_times()[:2]) - used) / seconds
    return (Simulated.acknowledged - before) / seconds, load * 100


async def measure_hub(fleet):
    def call(path, **body):
        began = time.perf_counter()
        status, answer = api(fleet.hub, path, {"key": os.urandom(16).hex(), "env": {}, **body})
        assert status == 200, answer
        return began, answer

    async def command(worker, **fields):
        return (await asyncio.to_thread(call, f"/api/runs/{worker.run}", command=fields))[0]

    async def steer():
        deadline = time.monotonic() + SECONDS
        for worker in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.cycle(workers)):
            await until(lambda worker=worker: worker.turn)
            request, turn = os.urandom(4).hex(), worker.turn["id"]
            worker.tell(
                type="asked", run=worker.run, request={"id": request, "assignment": turn, "title": "", "detail": ""}
            )
            asked.append((worker, request, turn))
            if len(asked) > 10:
                worker, request, turn = asked.pop(0)
                await until(lambda worker=worker: not worker.unheard)
                for kind, key, fields in (("approve", request, {"request": request}), ("stop", turn, {})):
                    began = await command(worker, type=kind, **fields)
                    await until(lambda worker=worker, key=key: key in worker.seen)
                    delays[kind].append((worker.seen[key] - began) * 1000)
                await command(worker, type="resume")
            await asyncio.sleep(0.03)

    hub, workers, tasks = psutil.Process(fleet.serve().pid), [Simulated(f"w{n}") for n in range(WORKERS)], []
    delays, asked = {"approve": [], "stop": []}, []
    for worker in workers:
        token = (await asyncio.to_thread(call, "/api/tokens/create", name=worker.name))[1]["token"]
        tasks.append(asyncio.create_task(worker.work(fleet.urls[0].replace("http", "ws") + messages.PATH, token)))
        await worker.idle.wait()
        where = {"home": worker.name, "path": "/", "private": True}
        spec = {"goal": "Talk", "checkout": "/", "agent": "sim", "sandbox": "auto", "where": where}
        await asyncio.to_thread(call, "/api/runs", spec=spec)
    await until(lambda: all(worker.turn for worker in workers))

    # A little over the target is offered, since what is on its way when the clock stops does not count.
    rate, load = await throughput(OFFERED, steer, hub)
    record(
        "durable events while steering", rate, "a second", least=RATE, beside=f"of {OFFERED:,}; {load:.0f}% of a core"
    )
    for kind, found in delays.items():
        cuts = statistics.quantiles(found, n=100, method="inclusive")
        record(f"{kind} delivered, p99", cuts[98], "ms", most=50, beside=f"median {cuts[49]:.1f} ms, of {len(found)}")
    record("durable events, flat out", (await throughput(float("inf"), lambda: asyncio.sleep(10), hub))[0], "a second")
    peak = next(line for line in Path(f"/proc/{hub.pid}/status").read_text().splitlines() if "VmHWM" in line)
    record("the hub's peak memory", int(peak.split()[1]) * 1024 / 1e6, "MB", most=300)

    Simulated.rate = 0
    await until(lambda: all(worker.turn and worker.idle.is_set() for worker in workers))
    for worker in workers:
        worker.finish(worker.turn, type="turned", ending="blocked", commit=COMMIT)
    while any(
        run["status"] != "paused" for run in (await asyncio.to_thread(api, fleet.hub, "/api/runs?limit=999"))[1]["runs"]
    ):
        await asyncio.sleep(1)
    _, idle = await throughput(0, lambda: asyncio.sleep(20), hub)
    record(f"idle, with {WORKERS} paused runs and their workers", idle, "% of a core", most=3)
    stored = next(
        line for line in api(fleet.hub, "/metrics")[1].splitlines() if line.startswith("signoff_events_total")
    )
    assert float(stored.split()[1]) >= Simulated.acknowledged
    for task in tasks:
        task.cancel()


async def measure_bare(folder):
    with subprocess.Popen([sys.executable, __file__, "--bare", folder], stdout=subprocess.PIPE, text=True) as server:
        url, workers = f"ws://127.0.0.1:{server.stdout.readline().strip()}", [Simulated("") for _ in range(WORKERS)]
        for number, worker in enumerate(workers):
            worker.stream({"id": "", "site": {"run": f"{number:08}"}, "job": {"conversation": f"{number:08}-step1"}})
        tasks = [asyncio.create_task(worker.work(url, "")) for worker in workers]
        rate, _ = await throughput(float("inf"), lambda: asyncio.sleep(10), psutil.Process(server.pid))
        record("a bare WebSocket-to-SQLite loop, flat out", rate, "a second")
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        server.kill()


async def bare(folder):
    """The limit: each frame is decoded, committed to one table with one key, and acknowledged."""
    db = sqlite3.connect(Path(folder, "bare.db"))
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    db.execute("CREATE TABLE events (conversation, seq, body, PRIMARY KEY (conversation, seq))")

    async def take(link):
        async for frame in link:
            if news := decode(frame).get("news"):
                with db:
                    rows = [(one["conversation"], number, encode(one["event"])) for number, one in news]
                    db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
                await link.send(encode({"type": "acknowledge", "through": news[-1][0]}))

    async with serve(take, "127.0.0.1", 0, compression=None, backlog=WORKERS) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()


def main():
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(Fleet(Path(folder))) as fleet:
            fleet.hub.env |= {DATABASE: sys.argv[1]} if sys.argv[1:] else {}
            asyncio.run(measure_hub(fleet))
        asyncio.run(measure_bare(folder))


if __name__ == "__main__":
    asyncio.run(bare(sys.argv[2])) if sys.argv[1:2] == ["--bare"] else main()

"""A seeded campaign of faults against a working fleet: `faults.py [--faults 208] [--seed 1] [--sqlite]`.

Two hubs share PostgreSQL, and two workers reach them over TLS through relays. Plans run all the while, on a scripted
agent. Each fault comes once events flow again. A trigger in each worker's spool keeps what the hub acknowledged, and at
the end that must be in the database exactly once and in order, and each step must be on its branch exactly once.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import psutil
import sqlalchemy as sa
from measuring import SHARED, record

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fleet import Fleet, started
from support.machine import eventually
from support.postgres import Postgres, free_port
from support.repos import FIX, QUICK_PROJECT
from support.tcp_relay import Relay
from support.verdicts import only

from signoff.hub import database
from signoff.hub.setup import DATABASE
from signoff.worker.address import Endpoint

LEASE, RUNS_AT_ONCE, PATIENCE = 6, 3, 180
STEPS = [{"id": "a", "title": "Make a"}, {"id": "b", "title": "Make b"}]
STEPS.append({"id": "c", "title": "Make c", "depends_on": ["a", "b"]})
CHATTER = [action for number in range(30) for action in ({"say": f"<{number}>"}, {"sh": "sleep 0.03"})]
TURNS = {only(f"Make {name}"): [[*CHATTER, {"write": {name: name}}, *[FIX] * (name == "c")]] for name in "abc"}
WITNESS = """
CREATE TABLE acknowledged (number INTEGER PRIMARY KEY, body BLOB);
CREATE TRIGGER witness AFTER DELETE ON news BEGIN INSERT INTO acknowledged VALUES (old.number, old.body); END;
"""


class Campaign:
    def __init__(self, fleet: Fleet, postgres: Postgres | None, seed: int):
        self.fleet, self.postgres, self.random = fleet, postgres, random.Random(seed)
        self.hubs = {machine: free_port() for machine in [fleet.hub, *([fleet.machine("standby")] if postgres else [])]}
        url = postgres and postgres.database()
        for machine in self.hubs:
            machine.env |= {DATABASE: url} if url else {}
            self.serve(machine)
        self.engine = database.postgres(url) if url else database.sqlite(fleet.hub.state)
        self.workers = [self.lend(name) for name in ("east", "west")]
        for worker in started(*self.workers):
            with contextlib.closing(self.spool(worker)) as spool:
                spool.executescript(WITNESS)
        self.repo = fleet.hub.repo(QUICK_PROJECT)
        (fleet.hub.folder / "plan.json").write_text(json.dumps({"steps": STEPS}))
        self.command, self.resumed, self.feeding = None, Counter(), True

    def serve(self, machine):
        self.fleet.serve("--tls", "--port", str(self.hubs[machine]), machine=machine, lease=LEASE)

    def lend(self, name):
        worker = self.fleet.worker(name, [], when=TURNS)
        hubs = list(map(Endpoint.parse, self.fleet.urls))
        worker.relays = [Relay(hub.port) for hub in hubs]
        worker.hubs = [hub._replace(port=relay.port).url for hub, relay in zip(hubs, worker.relays, strict=True)]
        for relay in worker.relays:
            self.fleet.on_close(relay.close)
        # With a folder in that file's place, it cannot note the hubs' own addresses and go around the relays.
        (worker.machine.state / "workers" / name / "hubs").mkdir(parents=True)
        return worker

    def spool(self, worker):
        return sqlite3.connect(worker.machine.state / "workers" / worker.name / "spool.db", timeout=30)

    def partition(self):
        relays, seconds = self.random.choice(self.workers).relays, self.random.choice([0.1, 0.3, 0.5, 1, 1, LEASE + 1])
        for relay in relays:
            relay.cut()
        time.sleep(seconds)
        for relay in relays:
            relay.mend()

    def half_open_link(self):
        worker, direction = self.random.choice(self.workers), self.random.choice([0, 1, None])
        self.until(lambda: worker.said.splitlines()[-1].startswith("Connected"))
        links = worker.said.count("Connected")
        for relay in worker.relays:
            relay.go_silent(direction)
        self.until(lambda: worker.said.count("Connected") > links)

    def kill_hub(self):
        self.until(self.leader)[1].kill()

    def kill_worker(self):
        worker = self.random.choice(self.workers)
        worker.stop(signal.SIGKILL)
        worker.start().connected(worker.said.count("Connected to") + 1)

    def kill_agent(self):
        def kill_one():
            for process in (process for worker in self.workers for process in worker.processes()):
                with contextlib.suppress(psutil.Error):
                    if "".join(process.cmdline()[2:3]).endswith("scripted_agent.py"):
                        process.kill()
                        return True
            return False

        self.until(kill_one)

    def restart_database(self):
        self.postgres.stop(self.random.choice(["immediate", "fast"]))
        self.postgres.start()

    def fail_over(self):
        """The leading hub's machine dies, with its watchdog. It comes back once the other is in charge."""
        self.until(lambda: all(self.address(hub).get("port") or self.address(hub).get("leader") for hub in self.hubs))
        machine, hub = self.until(self.leader)
        if self.command:  # It would start that hub again.
            self.command.communicate()
        both = [hub, psutil.Process(machine.pid("worker"))]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in both:
                process.send_signal(number)
        eventually(lambda: (self.leader() or [machine])[0] is not machine, PATIENCE)
        self.serve(machine)

    def address(self, machine):
        with contextlib.suppress(ValueError):
            return json.loads((machine.state / "hub.lock").read_text())
        return {}

    def leader(self):
        for machine in self.hubs:
            with contextlib.suppress(psutil.Error):
                if (at := self.address(machine)).get("port") and (
                    hub := psutil.Process(at["pid"])
                ).status() != "zombie":
                    return machine, hub
        return None

    def query(self, text):
        while True:
            with contextlib.suppress(sa.exc.OperationalError), self.engine.connect() as db:
                return db.exec_driver_sql(text).all()
            time.sleep(0.05)

    def runs(self):
        return [json.loads(body) for (body,) in self.query("SELECT body FROM runs")]

    def tend(self):
        """Acts as the person: keeps runs going, and resumes those that the faults have paused."""
        if self.command and self.command.poll() is None:
            return
        unfinished = [run for run in self.runs() if not (run.get("settled") and run.get("state") == "done")]
        if resting := next((run for run in unfinished if run.get("settled")), None):
            self.resumed[resting["hold"]["code"]] += 1
            assert resting["hold"]["code"] == "restarts" or "available" in resting["hold"]["message"], resting["hold"]
            self.command = self.fleet.hub.start("resume", resting["id"], "--detach")
        elif self.feeding and len(unfinished) < RUNS_AT_ONCE:
            options = ("--plan", "../plan.json", "--agent", "scripted", "--on", "east", "--on", "west", "--detach")
            self.command = self.fleet.hub.start("run", "Make all", *options, cwd=self.repo)

    def until(self, condition):
        def tended():
            self.tend()
            return condition() or time.sleep(0.05)

        return eventually(tended, PATIENCE)

    def strike(self, count):
        kinds = [self.partition, self.half_open_link, self.kill_hub, self.kill_worker, self.kill_agent]
        kinds += [self.restart_database, self.fail_over] if self.postgres else []
        # Each kind comes first. Those that start no Python again take far less time, and get three turns.
        faults = ((kinds + [self.partition, self.half_open_link, self.kill_agent] * 2) * count)[:count]
        self.random.shuffle(faults)
        for number, fault in enumerate(faults, 1):
            stored = self.query("SELECT sum(stored) FROM spools")
            self.until(lambda stored=stored: self.query("SELECT sum(stored) FROM spools") != stored)
            time.sleep(self.random.uniform(0, 0.3))
            print(number, fault.__name__, file=sys.stderr, flush=True)
            fault()
        self.feeding = False
        self.until(
            lambda: (
                self.command.poll() is not None
                and all(r.get("settled") and r.get("state") == "done" for r in self.runs())
            )
        )
        return Counter(fault.__name__ for fault in faults)

    def check(self):
        stored = defaultdict(list)
        for run, at, body in self.query("SELECT run, at, body FROM events ORDER BY run, position"):
            stored[run].append((at, json.dumps(json.loads(body))))
        total = 0
        for worker in self.workers:
            with contextlib.closing(self.spool(worker)) as spool:
                eventually(lambda spool=spool: not spool.execute("SELECT * FROM news").fetchall())
                news = [json.loads(body) for (body,) in spool.execute("SELECT body FROM acknowledged ORDER BY number")]
            sent = defaultdict(list)
            for one in (one for one in news if one["type"] == "happened"):
                sent[one["run"]].append((one["at"], json.dumps(one["event"])))
            for run, events in sent.items():
                own = set(events)
                assert [one for one in stored[run] if one in own] == events, f"events of {worker.name} in run {run}"
                total += len(events)
        for run in (runs := self.runs()):
            added = self.repo.git("log", "--format=", "--name-only", f"main..{run['branch']}").split()
            commits = self.repo.git("rev-list", "--count", f"main..{run['branch']}")
            merges = [sum(f"Step {name} is merged" in body for _, body in stored[run["id"]]) for name in "abc"]
            assert (sorted(added), commits, merges) == (["a", "b", "c", "state"], "3", [1, 1, 1]), run["id"]
        assert len(self.repo.git("branch", "--list", "signoff/*").split()) == len(runs)
        assert total and not any(worker.processes() for worker in self.workers)
        taken_back = sum("job is taken back" in body for events in stored.values() for _, body in events)
        return {"acknowledged events": total, "runs": len(runs), "jobs taken back": taken_back, "resumed": self.resumed}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=208)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sqlite", action="store_true", help="one hub, so no fault of the database, and no failover")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    options, began = parser.parse_args(), time.monotonic()
    with contextlib.ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        postgres = None if options.sqlite else stack.enter_context(contextlib.closing(Postgres()))
        campaign = Campaign(stack.enter_context(contextlib.closing(Fleet(folder))), postgres, options.seed)
        faults = campaign.strike(options.faults)
        checked = campaign.check()
        print(json.dumps({"faults": faults, **checked, "seconds": round(time.monotonic() - began)}))
        if SHARED in os.environ:
            beside = f"{checked['acknowledged events']:,} events and {checked['runs']} runs, each checked"
            record("faults with nothing lost, repeated or reordered", faults.total(), "", least=200, beside=beside)


if __name__ == "__main__":
    main()

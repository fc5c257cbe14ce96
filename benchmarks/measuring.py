"""What the benchmarks share: a home to run in, a clock, and the record of figures.

With CLOCK=cpu, whole processes are timed by processor time, for a busy machine; work that overlaps then counts in full.
"""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[1]
SIGNOFF = Path(sys.executable).with_name("signoff")
SHARED = "BENCHMARK_FOLDER"
"""Names a folder that outlasts one benchmark, for the figures and for inputs that are slow to make."""


class Figure(NamedTuple):
    name: str
    value: float
    unit: str = "s"
    most: float | None = None
    least: float | None = None
    beside: str = ""

    @property
    def verdict(self):
        if self.most is None and self.least is None:
            return ""
        return "met" if (self.value >= self.least if self.most is None else self.value <= self.most) else "MISSED"

    def cells(self):
        digits = 3 if self.unit == "s" else 2 if self.unit == "x" else 0 if self.value >= 10 or not self.unit else 1
        bounds = {"at most": self.most, "at least": self.least}
        target = "".join(f"{words} {bound:,g}" for words, bound in bounds.items() if bound is not None)
        return self.name, f"{self.value:,.{digits}f} {self.unit}".strip(), target, self.verdict, self.beside


def record(*fields, **named):
    """Takes the fields of a `Figure`."""
    figure = Figure(*fields, **named)
    print(" ", "; ".join(filter(None, figure.cells())), flush=True)
    if folder := os.environ.get(SHARED):
        with open(Path(folder, "figures"), "a") as file:
            print(json.dumps(figure), file=file)


def clock():
    if os.environ.get("CLOCK") != "cpu":
        return time.perf_counter()
    living = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children())
    return living + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def seconds(action):
    started = clock()
    action()
    return clock() - started


def medians(actions, rounds, before=lambda: None):
    """By name. The actions take turns, and the first round warms up."""
    times = {name: [] for name in actions}
    for _ in range(rounds + 1):
        for name, action in actions.items():
            before()
            times[name].append(seconds(action))
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


class Home:
    """A user with nothing set up."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "SIGNOFF_HOME": str(self.state)}
        for made in (folder / "home", self.state):
            made.mkdir()

    def run(self, *argv, cwd=None, says="", input="", ok=(0,)):
        done = subprocess.run(argv, cwd=cwd or self.folder, env=self.env, input=input, capture_output=True, text=True)
        assert says in done.stdout and done.returncode in ok, (argv, done.stdout[:1000], done.stderr[-1000:])
        return done.stdout

    def signoff(self, *words, **options):
        return json.loads(self.run(SIGNOFF, *words, "--json", **options))

    def configure(self, backend="auto", agent=None):
        agents = f"[agents.instant]\ncommand = {json.dumps(agent)}\n" if agent else ""
        (self.state / "config.toml").write_text(f'{agents}[sandbox]\nbackend = "{backend}"\n')

    def repository(self, root, files):
        """Commits `files`, by path. One pack, as in a clone, is also far quicker to write than an object for each."""
        root.mkdir(parents=True, exist_ok=True)
        stream = "".join(f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())
        commit = f"commit refs/heads/main\ncommitter b <b@localhost> 0 +0000\ndata 0\n{stream}"
        self.run("git", "init", "-qb", "main", cwd=root)
        self.run("git", "fast-import", "--quiet", cwd=root, input=commit)
        self.run("git", "-c", "checkout.workers=0", "reset", "-q", "--hard", cwd=root)
        time.sleep(1)  # Git reads again every file that is as new as its index.
        self.run("git", "update-index", "-q", "--refresh", cwd=root)
        return root

    @contextlib.contextmanager
    def mcp(self, cwd):
        """Gives a function that calls a tool of `signoff mcp`."""

        def request(method, **params):
            send(id=1, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        pipe, client = subprocess.PIPE, {"name": "benchmark", "version": "1"}
        with subprocess.Popen([SIGNOFF, "mcp"], cwd=cwd, env=self.env, stdin=pipe, stdout=pipe, text=True) as server:
            request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            send(method="notifications/initialized")
            yield lambda tool, **given: request("tools/call", name=tool, arguments=given)["structuredContent"]


@contextlib.contextmanager
def fresh_home():
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(scratch))
        try:
            yield home
        finally:
            home.run(SIGNOFF, "hub", "stop")


def npm_peer(name, version):
    """The peer's program, installed if need be."""
    program = ROOT / ".tools" / name / "node_modules/.bin" / name
    if not program.exists():
        options = ("--silent", "--ignore-scripts", "--prefix", program.parents[2])
        subprocess.run(["npm", "install", *options, f"{name}@{version}"], check=True)
    return program

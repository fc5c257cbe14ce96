"""A user's machine: a fresh home, and the installed `signoff` command."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil

from support.repos import Repo

SIGNOFF = str(Path(sysconfig.get_path("scripts"), "signoff"))


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Outcome:
    def __init__(self, done):
        self.code, self.out, self.err = done.returncode, done.stdout, done.stderr

    def __getitem__(self, key):
        return json.loads(self.out)[key]

    def __repr__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"


class ScriptedAgent:
    def __init__(self, stage, name):
        self._log = stage / f"{name}.jsonl"

    def saw(self, kind):
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["kind"] == kind]

    @property
    def prompts(self):
        return [entry["text"] for entry in self.saw("prompt")]


class Machine:
    def __init__(self, folder: Path):
        self.folder = folder
        self.home, self.state, self.stage = folder / "home", folder / "state", folder / "stage"
        for path in (self.home, self.state, self.stage):
            path.mkdir()
        self.env = {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), "/usr/local/bin", "/usr/bin", "/bin"]),
            "HOME": str(self.home),
            "SIGNOFF_HOME": str(self.state),
            "LANG": "C.UTF-8",
        }
        self.settings = {"sandbox": {"write": [str(self.stage)]}, "run": {"reviewers": ["none"]}}
        self.configure("sandbox")

    def configure(self, table, **values):
        """Sets keys in one table of config.toml."""
        self.settings.setdefault(table, {}).update(values)
        tables = (
            f"[{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
            for name, keys in self.settings.items()
        )
        (self.state / "config.toml").write_text("\n".join(tables))

    def repo(self, files=None, name="project") -> Repo:
        return Repo.create(self.folder / name, files)

    def agent(self, *turns, name="scripted", **options) -> ScriptedAgent:
        """Adds an agent that plays these turns; see scripted_agent.py."""
        (self.stage / f"{name}.json").write_text(json.dumps({"turns": turns, **options}))
        script = Path(__file__).with_name("scripted_agent.py")
        self.configure(f"agents.{name}", command=[sys.executable, "-IS", str(script), str(self.stage), name])
        return ScriptedAgent(self.stage, name)

    def release(self, name):
        """Ends an agent's `wait`."""
        (self.stage / name).touch()

    def start(self, *args, cwd=None, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        cwd = cwd.root if isinstance(cwd, Repo) else cwd or self.folder
        return subprocess.Popen([SIGNOFF, *args], cwd=cwd, env=self.env | (env or {}), text=True, **pipes)

    def finish(self, process, timeout=150) -> Outcome:
        out, err = process.communicate(timeout=timeout)
        return Outcome(subprocess.CompletedProcess(process.args, process.returncode, out, err))

    def signoff(self, *args, cwd=None, env=None) -> Outcome:
        return self.finish(self.start(*args, cwd=cwd, env=env))

    def json(self, *args, cwd=None, env=None) -> Outcome:
        return self.signoff(*args, "--json", cwd=cwd, env=env)

    def events(self, conversation, kind):
        """The stored events of one type."""
        with contextlib.closing(sqlite3.connect(self.state / "signoff.db", timeout=30)) as db:
            query = "SELECT body FROM events WHERE conversation = ? AND type = ? ORDER BY seq"
            return [json.loads(body) for (body,) in db.execute(query, [conversation, kind])]

    def pid(self, daemon) -> int:
        content = eventually((self.state / f"{daemon}.lock").read_text)
        return json.loads(content)["pid"] if daemon == "hub" else int(content)

    def processes(self):
        """All that still works in a copy of this machine's runs."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.cwd().startswith(str(self.state / "runs")):
                    found.append(process)
        return found

    def close(self):
        self.signoff("hub", "stop")

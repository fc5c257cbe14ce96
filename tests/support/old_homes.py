"""The machine on which the homes in tests/homes are written and opened.

A home names paths, and hashes of them. So its folder is always seen at the same place, under the same host name.
"""

import json
import shlex
import sys
from pathlib import Path

from support.machine import ScriptedAgent
from support.repos import Repo
from support.small_disks import SmallDisks

FOLDER = Path(__file__).parents[1] / "homes"
PLACE = Path("/srv")
_FACTS = ("goal", "status", "reason_code", "verdict", "branch", "commit", "diff")


class Neutral(SmallDisks):
    def __init__(self, folder: Path):
        super().__init__(folder)
        (program := folder / "bin/scripted-agent").parent.mkdir()
        script = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("scripted_agent.py"))])
        program.write_text(f'#!/bin/sh\nexec {script} {PLACE}/stage "$1"\n')
        program.chmod(0o755)
        self.sh(f"mount --bind . {PLACE} && hostname example")
        self.env |= {"HOME": f"{PLACE}/home", "SIGNOFF_HOME": f"{PLACE}/state"}
        self.env["PATH"] = f"{PLACE}/bin:/usr/local/bin:/usr/bin:/bin"
        self.project = Repo(folder / "project")

    def agent(self, *turns, name="scripted", **options) -> ScriptedAgent:
        """config.toml must name it."""
        (self.stage / f"{name}.json").write_text(json.dumps({"turns": turns, **options}))
        return ScriptedAgent(self.stage, name)

    def start(self, *args, cwd=None, **options):
        return super().start(*args, cwd=PLACE / "project", **options)

    def account(self, run: str) -> dict:
        """What a person is told of a run, as far as no release may change it."""
        report, turns = self.json("report", run), self.json("outline", run)["turns"]
        inputs = [entry["input"]["type"] for entry in report["trace"]]
        return {
            **{fact: report[fact] for fact in _FACTS},
            "steps": [[step["id"], step["status"], step["reviewed_by"]] for step in report["steps"]],
            "members": [[member["name"], member["state"]] for member in report["members"]],
            "checks": [[check["id"], check["status"]] for check in report["checks"]],
            "trace": [kind for kind in inputs if kind != "tick"],  # An old alarm may ring at any time.
            "outline": [[item["kind"] for item in turn["items"]] for turn in turns],
        }

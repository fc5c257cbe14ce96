"""Uses this release as a person would, and keeps the home and the repository that come of it."""

import contextlib
import getpass
import json
import os
import re
import socket
import sqlite3
import sys
import tempfile
from pathlib import Path

from support import archives
from support.machine import eventually
from support.old_homes import FOLDER, PLACE, Neutral
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import APPROVE, call, only, says

from signoff import __version__

SETTINGS = """agent = "scripted"

[agents.scripted]
command = ["scripted-agent", "scripted"]

[agents.judge]
command = ["scripted-agent", "judge"]

[run]
attempts = 2
reviewers = ["none"]

[keep]
automatic = false  # These runs only get older.
"""
SCRIPTS = {
    "Be the scout": [[{"sh": "cat state"}, call("report", text="It is broken, see state:1")]],
    only("Write the notes"): [[{"write": {"notes": "First.\n"}}]],
    only("Use the notes"): [[FIX]],
    "state, reviewed": [[{"sh": "cat state"}, FIX, {"say": "It is fixed."}], [{"write": {"notes": "Why.\n"}}]],
    "in vain": [[{"write": {"half": "done\n"}}], [{"say": "I cannot."}]],
    "state, unfinished": [[{"write": {"half": "done\n"}}, {"wait": "never"}]],
    "state together": [[call("spawn_teammate", name="scout", task="Be the scout"), call("quorum_wait"), FIX]],
}
PLAN = [{"id": "a", "title": "Write the notes"}, {"id": "b", "title": "Use the notes", "depends_on": ["a"]}]


def use(machine: Neutral) -> dict:
    def run(goal, *options):
        return machine.json("run", goal, "--no-sandbox", *options)

    (machine.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@localhost\n")
    (machine.state / "config.toml").write_text(SETTINGS)
    repo, agent = machine.repo(QUICK_PROJECT), machine.agent([FIX], when=SCRIPTS)
    machine.agent(says("rejected", "Say why in a note"), APPROVE, name="judge")
    (machine.stage / "plan.json").write_text(json.dumps(PLAN))
    runs = {
        "done": run("Fix the state, reviewed", "--reviewer", "judge"),
        "planned": run("Fix the state by a plan", "--plan", f"{PLACE}/stage/plan.json"),
        "team": run("Fix the state together", "--team"),
        "parked": run("Fix the state in vain"),
    }
    machine.signoff("clean")
    runs["waiting"] = run("Fix the state for a person", "--reviewer", "human")
    assert [one["status"] for one in runs.values()] == ["done"] * 3 + ["paused"] * 2, runs
    told = {"runs": {name: {"id": one["id"], **machine.account(one["id"])} for name, one in runs.items()}}
    told["lesson"] = runs["done"]["lessons"][0]["id"]
    told["unfinished"] = run("Fix the state, unfinished", "--detach")["id"]
    eventually(lambda: agent.saw("waiting"))
    assert machine.signoff("lessons", "approve", told["lesson"]).code == 0
    machine.signoff("token", "create", "builder")
    told["token"] = machine.json("token", "create", "watcher", "--metrics")["token"]
    machine.signoff("hub", "stop")

    repo.write({"state": "fixed\n", "signoff.toml": '[checks.state]\ncommand = "grep -q fix state"\n'})
    assert machine.json("verify")["findings"]
    ours, terminal = os.openpty()
    assert machine.finish(machine.start("accept", "--reason", "Intended", stdin=terminal)).code == 0
    os.close(ours)
    assert machine.json("verify")["verdict"] == "passed"
    return told


def thin(state: Path, told: dict):
    """Leaves out repeats, which would double the size: most runs' receipts, and most workflows that have ended."""
    for file in state.glob("runs/*/receipts/*.db"):
        if file.parents[1].name != told["runs"]["waiting"]["id"]:
            file.unlink()
    with contextlib.closing(sqlite3.connect(state / "signoff.db")) as db, db:
        ended = "SELECT workflow_uuid FROM workflow_status WHERE status = 'SUCCESS' AND workflow_uuid NOT LIKE ?"
        for table in ("workflow_input", "workflow_output", "operation_outputs", "workflow_status"):
            db.execute(f"DELETE FROM {table} WHERE workflow_uuid IN ({ended})", [f"{told['unfinished']}%"])
    (state / "hub.lock").write_text("")  # It has the tokens of a hub that is gone.


def main():
    with tempfile.TemporaryDirectory() as made, contextlib.closing(Neutral(folder := Path(made))) as machine:
        (folder / "told.json").write_text(json.dumps(told := use(machine), indent=1))
        thin(machine.state, told)
        text = archives.pack(folder, ["told.json", "state", "project"])
    ours = (made, sys.prefix, str(FOLDER.parents[1]), f"{Path.home()}/", socket.gethostname(), f"{getpass.getuser()}@")
    # SQL shows a binary value in hexadecimal.
    if found := [name for name in ours if re.search(rf"(?<!\w){re.escape(name)}|{name.encode().hex()}", text, re.I)]:
        sys.exit(f"The home names this machine: {found}")
    (FOLDER / f"{__version__}.txt").write_text(text)


if __name__ == "__main__":
    main()

"""Each release's home opens whole in every later one. scripts/write-home adds a home; none is ever edited."""

import contextlib
import json
import sqlite3

import pytest
from support import archives
from support.fleet import api
from support.old_homes import FOLDER, Neutral
from support.repos import FIX
from support.verdicts import APPROVE

from signoff import __version__


@pytest.mark.parametrize("release", sorted(file.stem for file in FOLDER.glob("*.txt")))
def test_home_of_a_release_is_read_and_its_runs_go_on(tmp_path, release):
    with contextlib.closing(Neutral(tmp_path)) as machine:
        archives.unpack((FOLDER / f"{release}.txt").read_text(), tmp_path)
        told, repo = json.loads((tmp_path / "told.json").read_text()), machine.project
        runs = {name: run.pop("id") for name, run in told["runs"].items()}
        machine.agent([FIX, {"write": {"later": "added\n"}}])
        machine.agent(APPROVE, name="judge")

        assert machine.json("repair")["database"] is None, "each stored record can be read"
        assert machine.json("verify")["verdict"] == "passed", "the finding is still accepted"
        assert {run["id"] for run in machine.json("status")["runs"]} == {*runs.values(), told["unfinished"]}
        for name, run in runs.items():
            assert machine.account(run) == told["runs"][name], name
        assert [(one["id"], one["status"]) for one in machine.json("lessons")["lessons"]] == [
            (told["lesson"], "approved")
        ]
        assert {token["name"] for token in machine.json("token", "list")["tokens"]} == {"builder", "watcher"}
        assert api(machine, "/metrics", token=told["token"])[0] == 200

        assert machine.json("approve", runs["waiting"])["status"] == "done"
        for moved in (machine.json("watch", told["unfinished"]), machine.json("resume", runs["parked"])):
            assert {"half", "later"} <= repo.files(moved["branch"]), moved
        followed = machine.json("say", runs["done"], "Add more")
        assert (followed["branch"], "later" in repo.files(followed["branch"])) == (told["runs"]["done"]["branch"], True)


def test_this_release_has_its_home():
    assert (FOLDER / f"{__version__}.txt").exists(), "run scripts/write-home"


def test_home_or_database_of_a_newer_release_is_refused_untouched(machine):
    with contextlib.closing(sqlite3.connect(machine.state / "signoff.db")) as db:
        db.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('future')")
    refusals = [machine.signoff(command) for command in ("status", "repair")]
    (machine.state / "format").write_text("1000\n")
    refusals += [machine.signoff(command, cwd=machine.repo(name=command)) for command in ("status", "gate", "clean")]

    assert [(one.code, "A newer Signoff" in one.err, "Upgrade" in one.err) for one in refusals] == [(2, True, True)] * 5
    assert (machine.state / "format").read_text() == "1000\n"

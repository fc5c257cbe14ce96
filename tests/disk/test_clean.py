"""Retention frees what can be made again, and never work that is on no branch."""

import contextlib
import os
import sqlite3
import time

from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT

from signoff import disk, retention
from signoff.config.user import KeepSettings

DAY = 86400


def aged(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)
    return path


def reasons(entries):
    return {(entry["kind"], entry["name"]): entry["reason"] for entry in entries}


def test_clean_beside_done_stopped_and_live_runs(machine):
    repo, runs = machine.repo(QUICK_PROJECT), machine.state / "runs"
    slow = {"Stopped": [[{"write": {"half": "done"}}, {"wait": "never"}], [FIX]], "Live": [[{"wait": "go"}, FIX]]}
    agent = machine.agent([FIX, {"say": "Mended."}], when=slow)
    merged, deleted = (machine.json("run", goal, cwd=repo) for goal in ("One", "Two"))
    stopped, live = (machine.json("run", goal, "--detach", cwd=repo)["id"] for goal in slow)
    eventually(lambda: len(agent.saw("waiting")) == 2)
    machine.signoff("stop", stopped)
    repo.git("branch", "-D", deleted["branch"])
    repo.git("update-ref", "-d", deleted["ref"])
    files = set(runs.rglob("*"))

    planned = machine.json("clean", "--days", "0", "--caches", "--dry-run")
    assert set(runs.rglob("*")) == files
    done = machine.json("clean", "--days", "0", "--caches")

    kept = reasons(done["kept"])
    assert (
        reasons(planned["freed"]).keys()
        == reasons(done["freed"]).keys()
        >= {("copies", stopped), ("run", merged["id"])}
    )
    assert "only here" in kept["run", deleted["id"]] and f"refs/signoff/{stopped}" in kept["run", stopped]
    assert {why for (kind, name), why in kept.items() if name == live or kind == "cache"} == {"in use"}
    assert not list(runs.glob(f"{stopped}/copies/*/tree"))
    assert (repo.git("show", f"{merged['branch']}:state"), merged["ref"] in repo.git("for-each-ref")) == (
        "fixed",
        False,
    )
    assert {run["id"] for run in machine.json("status")["runs"]} == {deleted["id"], stopped, live}
    with contextlib.closing(sqlite3.connect(machine.state / "signoff.db")) as db:
        assert not db.execute("SELECT * FROM events WHERE type = 'text' OR run = ?", [merged["id"]]).fetchall()

    machine.release("go")
    assert machine.signoff("watch", live).code == 0
    assert {"half", "state"} <= repo.files(machine.json("resume", stopped)["branch"])
    machine.signoff("clean", "--discard", deleted["id"][:6])
    assert "no run" in machine.signoff("say", deleted["id"], "More").err


def test_retention_runs_by_itself_and_spares_edits_that_are_in_no_commit(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.configure("run", attempts=1)
    machine.agent([{"write": {"state": "worse\n"}}])
    old, edited, young = (machine.state / "runs" / machine.json("run", "Fix it", cwd=repo)["id"] for _ in range(3))
    (edited / "copies/1/tree/project/notes").write_text("by hand")
    (machine.state / "hub.log").write_text("old\n" * 2_000_000 + "last\n")
    for path in (old, edited, machine.state / "retention.lock"):
        aged(path, 4)

    machine.signoff("verify", cwd=repo)

    eventually(lambda: (machine.state / "hub.log").stat().st_size < 2 << 20)
    assert [(run / "copies/1").exists() for run in (old, edited, young)] == [False, True, True]
    assert (machine.state / "hub.log").read_text().endswith("last\n")


def test_run_that_is_discarded_while_its_hub_is_away_does_not_come_back(machine):
    agent = machine.agent([{"wait": "never"}])
    run = machine.json("run", "Fix it", "--detach", cwd=machine.repo(QUICK_PROJECT))["id"]
    eventually(lambda: agent.saw("waiting"))
    assert "at work" in machine.signoff("clean", "--discard", run).err
    machine.signoff("hub", "stop")

    machine.signoff("clean", "--discard", run)

    assert "cleaned away" in machine.signoff("watch", run).out
    assert ("cleaned away" in machine.signoff("resume", run).err, len(agent.prompts)) == (True, 1)


def test_home_in_a_folder_with_other_things_loses_none_of_them(machine):
    mine = ["runs/exp1/model", "runs/20270102/model", "scratch/thesis/draft", "trash/notes", "tmpa1b2c3d4/one"]
    mine += ["cache/my-downloads/one", "mirrors/debian/one", "training.log"]
    left = ["scratch/signoff-a1b2c3d4", "trial-a1b2c3d4", "trash/0123456789abcdef", "runs/0123abcd"]
    for path in (machine.state / name for name in mine):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(5 << 20))
        aged(path.parent, 100)
    for name in left:
        (machine.state / name).mkdir(0o700)
        aged(machine.state / name, 100)

    done = machine.json("clean", "--caches")

    assert len(done["freed"]) == len(left) and not any((machine.state / name).exists() for name in left)
    assert {(machine.state / name).stat().st_size for name in mine} == {5 << 20}
    assert "must be a number" in machine.signoff("clean", "--days", "nan").err


def test_copy_stays_while_its_repository_is_away_or_is_another(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.configure("run", attempts=1)
    machine.agent([{"write": {"state": "worse\n"}}])
    run = machine.json("run", "Fix it", cwd=repo)["id"]

    repo.root.rename(machine.folder / "moved")
    assert "no longer at" in reasons(machine.json("clean")["kept"])["copies", run]
    machine.repo({"other": "project"})
    assert "lacks the commit" in reasons(machine.json("clean")["kept"])["copies", run]


def test_caches_give_way_oldest_first_and_accepted_findings_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_HOME", str(tmp_path))
    ages = {"a": 9, "b": 5, "c": 4, "d": 3, "e": 0}
    for name, days in ages.items():
        (cache := tmp_path / "cache" / name.ljust(12, "0")).mkdir(parents=True)
        (cache / "package").write_bytes(os.urandom(1_000_000))
        aged(cache, days)
    (gate := tmp_path / "gate" / ("0" * 16) / "logs").mkdir(parents=True)
    (ledger := gate.with_name("accepted.jsonl")).touch()
    aged(gate.parent, 31)

    with disk.using(used := tmp_path / "cache/a00000000000"):
        aged(used, 9)
        retention.sweep(tmp_path, KeepSettings(gigabytes=0.0035))

    assert {cache.name.rstrip("0") for cache in tmp_path.glob("cache/*")} == {"a", "d", "e"}
    assert (gate.exists(), ledger.exists()) == (False, True)

"""A damaged database is made anew where it can be, and else named with a next step that works."""

import asyncio
import contextlib
import random
import shutil
import sqlite3

import msgspec
import pytest
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT

from signoff import sqlite
from signoff.conversations.events import Text
from signoff.hub import database, salvage, tables
from signoff.worker.jobs import Cancelled
from signoff.worker.messages import Finished, Happened, News
from signoff.worker.spool import Spool

PAGE = 4096


def settled(file):
    """With all of its log in it."""
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return file


def scribble(file, start=0, length=None):
    with open(file, "r+b") as stream:
        stream.seek(start)
        stream.write(random.Random(1).randbytes(length or file.stat().st_size - start))


def root_page(file, table):
    with contextlib.closing(sqlite3.connect(file)) as db:
        return (db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()[0] - 1) * PAGE


def test_repair_keeps_what_can_be_read_and_gets_all_work_back(machine):
    repo, file = machine.repo(QUICK_PROJECT), machine.state / "signoff.db"
    agent = machine.agent([{"write": {"half": "done"}}, {"wait": "go"}], [FIX], when={"Quick": [[FIX]]})
    done = machine.json("run", "Quick", cwd=repo)
    cut = machine.json("run", "Slow", "--detach", cwd=repo)["id"]
    eventually(lambda: agent.saw("waiting"))
    machine.signoff("hub", "stop")
    repo.git("branch", "-D", done["branch"])
    repo.git("update-ref", "-d", done["ref"])
    repo.git("gc", "--prune=now")
    scribble(settled(file), root_page(file, "events"), PAGE)
    scribble(settled(machine.state / "spool.db"))

    refused, repaired = machine.signoff("status"), machine.json("repair")
    resumed = machine.json("watch", cut)

    assert (refused.code, "signoff repair" in refused.err) == (2, True), refused
    assert (repaired["database"]["runs"], repaired["database"]["lost"]) == (sorted([done["id"], cut]), [])
    assert repo.git("show", f"{done['ref']}:state") == "fixed"
    assert "half" in repo.files(f"refs/signoff/{cut}-unsaved1")
    assert "half" in repo.files(resumed["branch"]), resumed
    logs = (machine.state / "hub.log").read_text() + (machine.state / "worker.log").read_text()
    assert (logs.count("damaged"), "Traceback" in logs) == (1, False), logs

    machine.signoff("hub", "stop")
    scribble(settled(file))
    assert "signoff repair" in machine.signoff("outline", cut).err
    repaired = machine.signoff("repair")
    assert f"{cut}: its record is lost; its work is in {repo.root}: refs/signoff/{cut}" in repaired.out, repaired


@pytest.mark.parametrize("damage", ["pages", "first page", "cut off", "value", "emptied"])
def test_salvage_reads_around_the_damage(tmp_path, damage):
    engine, file = database.connect(tmp_path), tmp_path / "signoff.db"
    run = '{"id": "a", "started": 0, "spec": {"goal": "g", "checkout": "c", "agent": "a", "sandbox": "none"}}'
    event = {"run": "a", "conversation": "a", "at": 0, "type": "text", "body": database.json_text(Text("word " * 50))}
    with engine.begin() as db:
        db.execute(tables.runs.insert(), {"id": "a", "started": 0, "busy": False, "body": run})
        db.execute(tables.events.insert(), [{**event, "position": n, "seq": n} for n in range(1000)])
    engine.dispose()
    content, middle = file.read_bytes(), file.read_bytes().index(b"word", file.stat().st_size // 2)
    match damage:
        case "pages":
            scribble(file, middle // PAGE * PAGE, 2 * PAGE)
        case "first page":
            scribble(file, 0, PAGE)
        case "value":
            scribble(file, middle, 50)
        case _:
            file.write_bytes(content[: middle if damage == "cut off" else 0])
    before = file.read_bytes()

    salvaged = salvage.repair(tmp_path)

    with contextlib.closing(sqlite3.connect(file)) as db:
        (count,) = db.execute("SELECT count(*) FROM events").fetchone()
    least = {"pages": 970, "first page": 1000, "value": 999, "cut off": 300, "emptied": 0}[damage]
    assert (least <= count <= max(least, 999), salvaged.runs) == (True, ["a"] if least else []), count
    assert (salvaged.original.read_bytes(), salvage.repair(tmp_path)) == (before, None)


def test_damaged_receipts_and_index_are_made_anew(machine):
    repo = machine.repo(QUICK_PROJECT)
    repo.write({"state": "fixed\n"})
    machine.signoff("verify", cwd=repo)
    (receipts,) = machine.state.glob("gate/*/*.db")
    shutil.copy(receipts, whole := machine.folder / "whole")
    for start in (0, PAGE):
        shutil.copy(whole, receipts)
        scribble(receipts, start)
        assert [machine.json(command, cwd=repo)["verdict"] for command in ("gate", "verify")] == ["pending", "passed"]

    (machine.state / "search.db").write_text("garbage" * 1000)
    assert machine.json("outline", "--search", "anything")["hits"] == []


def test_spool_that_is_damaged_while_open_keeps_results(tmp_path):
    spool = Spool(file := tmp_path / "spool.db")
    for _ in range(100):
        spool.add(Happened("run", "talk", 0, Text("word " * 9000)))  # More than SQLite keeps in memory.
    spool.add(result := Finished("run", "run-1", Cancelled()))
    for part in sqlite.files(file)[::3]:
        scribble(part, PAGE)

    batch = asyncio.run(spool.after(0))

    assert [msgspec.json.decode(body, type=News) for _, body in batch] == [result]

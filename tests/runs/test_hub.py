"""The hub as a process: who may call it, and when it comes and goes."""

import http.client
import json

import psutil
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT

from signoff.hub import database, tables
from signoff.processes import daemons


def get(address, path, token=None):
    connection = http.client.HTTPConnection(address["host"], address["port"])
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def is_gone(machine):
    return not any(daemons.is_running(machine.state, name) for name in ("hub", "worker"))


def test_only_health_needs_no_token_and_a_worker_is_no_person(machine):
    server = machine.start("serve", "--json")
    server.stdout.readline()
    address = json.loads((machine.state / "hub.lock").read_text())

    eventually(lambda: get(address, "/healthz")[1]["connected_workers"] == 1)
    assert [get(address, "/api/runs", address.get(who))[0] for who in ("nobody", "worker_token", "token")] == [
        401,
        401,
        200,
    ]
    assert machine.json("serve").code == 2
    assert machine.json("hub", "stop")["stopped"]
    assert machine.finish(server).code == 0


def test_hub_leaves_when_idle(machine):
    machine.configure("hub", idle=0.5)
    assert machine.json("status")["runs"] == []
    eventually(lambda: is_gone(machine))


def test_hub_of_another_version_is_replaced(machine):
    machine.signoff("status")
    lock = machine.state / "hub.lock"
    address = json.loads(lock.read_text())
    lock.write_text(json.dumps(address | {"version": "0.0.0"}))

    assert machine.signoff("status").code == 0

    assert machine.pid("hub") != address["pid"]
    eventually(lambda: not psutil.pid_exists(address["pid"]) or psutil.Process(address["pid"]).status() == "zombie")


def test_hub_stop_leaves_no_process_and_the_run_goes_on_later(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"wait": "never"}], [FIX])
    terminal = machine.start("run", "Fix it", cwd=repo)
    eventually(lambda: agent.saw("waiting"))

    assert machine.json("hub", "stop")["stopped"]

    assert machine.finish(terminal).code == 2
    assert is_gone(machine)
    assert machine.processes() == []
    assert machine.json("watch", cwd=repo)["status"] == "done"


def test_corrupt_database_is_named_and_left_as_it_is(machine):
    (machine.state / "signoff.db").write_text("not a database" * 100)

    status = machine.json("status")

    assert (status.code, "signoff.db" in status["error"]) == (2, True), status
    assert (machine.state / "signoff.db").read_text() == "not a database" * 100


def test_migrations_make_the_tables_that_the_code_uses(tmp_path):
    with database.connect(tmp_path).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []

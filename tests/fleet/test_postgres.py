"""The hub on PostgreSQL: the workflows' tests again, a standby, a restart of the database, and the move."""

import signal

import pytest
from runs import test_crashes, test_steering
from support.fleet import api, started
from support.machine import Machine, eventually
from support.postgres import free_port
from support.repos import FIX, QUICK_PROJECT

from signoff.hub.setup import DATABASE


@pytest.fixture
def machine(tmp_path, postgres):
    made = Machine(tmp_path)
    made.env[DATABASE] = postgres.database()
    yield made
    made.close()
    assert not (made.state / "signoff.db").exists()


test_open_request = test_crashes.test_open_request_and_its_answer_survive_the_hub
test_alarm = test_crashes.test_usage_limit_is_waited_out_through_a_restart_and_spends_no_attempt
test_huge_lines = test_crashes.test_huge_lines_noise_and_junk_do_not_wedge_the_link
test_say = test_steering.test_say_interrupts_a_live_turn_in_the_same_conversation


def test_hub_killed_at_each_stage(machine):
    test_crashes.test_daemon_killed_at_each_stage_under_a_watching_terminal(machine, ["hub"])


def test_standby_takes_over_and_the_run_outlasts_a_crash_of_the_database(fleet, postgres):
    standby = fleet.machine("standby")
    fleet.hub.env[DATABASE] = standby.env[DATABASE] = postgres.database()
    first = fleet.serve("--tls", "--port", str(free_port()))
    fleet.serve("--tls", "--port", str(free_port()), machine=standby)
    gpu = fleet.worker("gpu", [{"say": "<1>"}, {"wait": "one"}, {"say": "<2>"}, {"wait": "two"}, {"say": "<3>"}, FIX])
    gpu.hubs = fleet.urls[:1]  # It learns of the other.
    started(gpu)
    repo = fleet.hub.repo(QUICK_PROJECT)
    name = fleet.hub.json("run", "Fix it", "--on", "gpu", "--detach", cwd=repo)["id"]
    eventually(lambda: gpu.agent.saw("waiting"))

    first.send_signal(signal.SIGKILL)
    gpu.machine.release("one")
    gpu.connected(2)
    assert gpu.said.rstrip().endswith(f"{fleet.urls[1].partition('//')[2].partition('#')[0]}.")
    assert api(standby, f"/api/runs/{name}")[1]["status"] == "running"
    postgres.stop()
    gpu.machine.release("two")
    postgres.start()
    run = fleet.hub.json("watch", name)

    assert (run.code, len(gpu.agent.prompts), "<1><2><3>" in run.err) == (0, 1, True), run
    assert repo.git("show", f"{run['branch']}:state") == "fixed"


def test_home_moves_with_its_runs_tokens_and_alarms(tmp_path, postgres, request):
    machine, url = Machine(tmp_path), postgres.database()
    request.addfinalizer(machine.close)
    machine.configure("run", limit_wait=4)
    agent = machine.agent([{"say": "Before"}, {"error": {"code": -32603, "message": "usage limit"}}], [FIX])
    machine.json("token", "create", "gpu")
    name = machine.json("run", "Fix it", "--detach", cwd=machine.repo(QUICK_PROJECT))["id"]
    eventually(lambda: agent.prompts)

    wrong = machine.json("hub", "move", url.replace("signoff@", "nobody:hunter2@"))
    assert (wrong.code, "nobody" in wrong["error"], "hunter2" in wrong.out + wrong.err) == (2, True, False), wrong
    assert machine.json("hub", "move", url)["moved"]["runs"] == 1
    (machine.state / "signoff.db").unlink()
    run = machine.json("watch", name)

    assert (run["status"], "Before" in run.err) == ("done", True), run
    assert [one["name"] for one in machine.json("token", "list")["tokens"]] == ["gpu"]
    assert machine.json("outline", name)["turns"]

"""Whatever process dies, and whenever, the run goes on."""

import contextlib
import os
import signal
import sqlite3

import psutil
import pytest
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT

HALF = {"write": {"half": "done"}}


def kill(*pids):
    processes = [psutil.Process(pid) for pid in pids]
    for number in (signal.SIGSTOP, signal.SIGKILL):  # Stopped first, so that neither restarts the other.
        for process in processes:
            process.send_signal(number)


def gated_project(machine):
    """Its check waits while the stage has a file named after the state: `hold-broken` or `hold-fixed`."""
    wait = f"s=$(cat state); cd {machine.stage}; touch checking-$s; while [ -e hold-$s ]; do sleep 0.02; done"
    return machine.repo({"state": "broken\n", "signoff.toml": f'[checks.state]\ncommand = "{wait}; [ $s = fixed ]"\n'})


@pytest.mark.parametrize("victims", [["hub"], ["worker"], ["hub", "worker"]], ids="+".join)
def test_daemon_killed_at_each_stage_under_a_watching_terminal(machine, victims):
    repo = gated_project(machine)
    agent = machine.agent([HALF, {"wait": "go"}, FIX], [FIX])
    for name in ("hold-broken", "hold-fixed"):
        machine.release(name)
    terminal = machine.start("run", "Fix it", "--json", cwd=repo)

    eventually((machine.stage / "checking-broken").exists)
    kill(*map(machine.pid, victims))
    (machine.stage / "hold-broken").unlink()
    eventually(lambda: agent.saw("waiting"))
    kill(*map(machine.pid, victims))
    machine.release("go")
    eventually((machine.stage / "checking-fixed").exists)
    kill(*map(machine.pid, victims))
    (machine.stage / "hold-fixed").unlink()
    run = machine.finish(terminal)

    assert (run.code, run["steps"][0]["attempts"]) == (0, 1), run
    assert "half" in repo.files(run["branch"])
    assert len(agent.saw("session/new")) == 1
    assert repo.git("branch", "--list", "signoff/*").split() == [run["branch"]]
    assert machine.processes() == []
    if victims == ["hub"]:
        assert len(agent.prompts) == 1, "the agent never noticed"


def test_watchdog_finishes_a_run_whose_terminal_and_hub_are_killed(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"wait": "go"}, FIX])
    terminal = machine.start("run", "Fix it", cwd=repo, start_new_session=True, env=None)
    eventually(lambda: agent.saw("waiting"))

    os.killpg(terminal.pid, signal.SIGKILL)
    kill(machine.pid("hub"))
    machine.release("go")

    assert eventually(lambda: repo.git("branch", "--list", "signoff/*")) == "signoff/fix-it"
    machine.finish(terminal)


@pytest.mark.parametrize("victim", ["scripted_agent.py", "keeper"])
def test_killed_agent_resumes_its_conversation(machine, backend, victim):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([HALF, {"sh": "setsid sleep 300 >/dev/null 2>&1 &"}, {"wait": "go"}, FIX], [FIX])
    name = machine.json("run", "Fix it", "--detach", cwd=repo)["id"]
    eventually(lambda: agent.saw("waiting"))

    kill(max(p.pid for p in machine.processes() if any(word.endswith(victim) for word in p.cmdline())))
    machine.release("go")
    run = machine.json("watch", name)

    assert (run.code, run["steps"][0]["attempts"]) == (0, 1), run
    assert "half" in repo.files(run["branch"])
    assert len(agent.saw("session/new")) == 1
    assert machine.processes() == []


def test_agent_that_keeps_dying_pauses_the_run_with_its_last_words(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([{"stderr": "out of cheese"}, {"exit": 3}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run["status"], run["reason_code"]) == ("paused", "restarts"), run
    assert "out of cheese" in run["reason"]


def test_open_request_and_its_answer_survive_the_hub(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([{"ask": {"title": "Fetch", "kind": "fetch"}, "then": [FIX]}])
    name = machine.json("run", "Fix it", cwd=repo)["id"]
    kill(machine.pid("hub"))
    assert machine.json("approve", name, "--detach").code == 0
    kill(machine.pid("hub"))

    assert machine.json("watch", name)["status"] == "done"


def test_secrets_outlive_one_daemon_but_after_a_reboot_need_resume(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"sh": "echo $MY_API_KEY"}, {"wait": "go"}, FIX])
    name = machine.json("run", "Fix it", "--detach", cwd=repo, env={"MY_API_KEY": "first"})["id"]
    eventually(lambda: agent.saw("waiting"))
    kill(machine.pid("worker"))
    eventually(lambda: len(agent.saw("waiting")) == 2)

    kill(machine.pid("hub"), machine.pid("worker"))
    paused = machine.json("watch", name)
    machine.release("go")
    run = machine.json("resume", name, env={"MY_API_KEY": "second"})

    assert (paused["status"], paused["reason_code"], run["status"]) == ("paused", "environment", "done")
    assert [done["output"].strip() for done in agent.saw("sh")] == ["first", "first", "second"]


def test_usage_limit_is_waited_out_through_a_restart_and_spends_no_attempt(machine):
    machine.configure("run", limit_wait=1.5, attempts=1)
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"error": {"code": -32603, "message": "You have reached your usage limit"}}], [FIX])
    name = machine.json("run", "Fix it", "--detach", cwd=repo)["id"]
    eventually(lambda: agent.prompts)

    kill(machine.pid("hub"))
    run = machine.json("watch", name)

    assert (run["status"], run["steps"][0]["attempts"]) == ("done", 1), run


def test_huge_lines_noise_and_junk_do_not_wedge_the_link(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([{"stderr": "e" * 10**6}, {"stdout": "not json"}, {"say": "x" * 5 * 10**6 + " \ud800 end"}, FIX])

    run = machine.json("run", "Fix it", cwd=repo)

    assert run.code == 0
    assert "x" * 5 * 10**6 in run.err
    assert run["steps"][0]["summary"].endswith("end")


def test_agent_that_dies_before_it_answers_is_briefed_again(machine):
    agent = machine.agent([{"exit": 1}], [FIX])

    run = machine.json("run", "Fix the thing", cwd=machine.repo(QUICK_PROJECT))

    assert (run.code, ["Fix the thing" in prompt for prompt in agent.prompts]) == (0, [True, True]), run


def test_result_that_the_database_once_refused_is_taken_when_it_comes_again(machine):
    agent = machine.agent([{"wait": "go"}, FIX])
    run = machine.start("run", "Fix it", "--json", cwd=machine.repo(QUICK_PROJECT))
    eventually(lambda: agent.saw("waiting"))

    with contextlib.closing(sqlite3.connect(machine.state / "signoff.db", timeout=30)) as db:
        db.execute("CREATE TRIGGER refuse BEFORE INSERT ON trace BEGIN SELECT RAISE(FAIL, 'not now'); END")
        machine.release("go")
        eventually(lambda: "not now" in (machine.state / "hub.log").read_text())
        db.execute("DROP TRIGGER refuse")

    assert machine.finish(run, timeout=60).code == 0
    assert len(agent.prompts) == 1


def test_run_is_woken_although_its_alarm_met_an_error(machine):
    machine.configure("run", limit_wait=0.1)
    agent = machine.agent([{"wait": "go"}, {"error": {"code": -32004, "message": "Busy"}}], [FIX])
    run = machine.start("run", "Fix it", "--json", cwd=machine.repo(QUICK_PROJECT))
    eventually(lambda: agent.saw("waiting"))

    with contextlib.closing(sqlite3.connect(machine.state / "signoff.db", timeout=30)) as db:
        refusal = "WHEN NEW.actor = 'clock' BEGIN SELECT RAISE(FAIL, 'not now'); END"
        db.execute(f"CREATE TRIGGER refuse BEFORE INSERT ON trace {refusal}")
    machine.release("go")

    assert machine.finish(run, timeout=60).code == 0
    assert "not now" in (machine.state / "hub.log").read_text()

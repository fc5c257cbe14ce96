"""A person steers a run: say, stop, resume, approve, reject."""

import os
import pty

from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT

FETCH = {"title": "Fetch the page", "kind": "fetch"}


def test_say_interrupts_a_live_turn_in_the_same_conversation(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"write": {"first": "kept"}}, {"wait": "never"}], [FIX])
    name = machine.json("run", "Fix it", "--detach", cwd=repo)["id"]
    eventually(lambda: agent.saw("waiting"))

    run = machine.json("say", name, "Try the state file")

    assert (run.code, run["steps"][0]["attempts"]) == (0, 1), run
    assert "Try the state file" in agent.prompts[1]
    assert len(agent.saw("session/new")) == 1
    assert "first" in repo.files(run["branch"])


def test_follow_up_extends_the_branch_unless_it_is_checked_out(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([FIX], [{"write": {"second": ""}}], [{"write": {"third": ""}}], resumes=False)
    first = machine.json("run", "Fix it", cwd=repo)

    second = machine.json("say", first["id"], "Add a file")

    assert (second.code, second["branch"]) == (0, first["branch"]), second
    assert "second" in repo.files(first["branch"])
    assert "Fix it" in agent.prompts[1], "an agent that cannot resume is briefed again"

    repo.git("switch", first["branch"])
    third = machine.json("say", first["id"], "And another")

    assert "third" in repo.files(third["branch"])
    assert "third" not in repo.files(first["branch"])


def test_follow_up_that_changes_nothing_is_not_done(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([FIX], [{"say": "Done."}])
    name = machine.json("run", "Fix it", cwd=repo)["id"]

    run = machine.json("say", name, "Add a file too")

    assert (run.code, run["status"]) == (1, "paused"), run


def test_stop_ends_a_deaf_agent_and_its_detached_child_and_keeps_the_work(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo(QUICK_PROJECT)
    detach = {"sh": "env -i setsid sleep 300 >/dev/null 2>&1 &"}
    agent = machine.agent([{"write": {"half": "done"}}, detach, {"wait": "never", "deaf": True}], [FIX])
    name = machine.json("run", "Fix it", "--detach", cwd=repo)["id"]
    eventually(lambda: agent.saw("waiting"))
    eventually(lambda: any(process.name() == "sleep" for process in machine.processes()))

    run = machine.json("stop", name)

    assert (run.code, run["status"]) == (0, "stopped"), run
    assert machine.processes() == []
    assert repo.git("show", f"{run['ref']}:half") == "done"
    assert machine.json("resume", name)["status"] == "done"


def test_stop_ends_a_check_that_never_ends(machine):
    repo = machine.repo({"signoff.toml": '[checks.slow]\ncommand = "sleep 300"\n'})
    machine.agent([FIX])
    name = machine.json("run", "Fix it", "--detach", cwd=repo)["id"]
    eventually(lambda: any(process.name() == "sleep" for process in machine.processes()))

    assert machine.json("stop", name)["status"] == "stopped"
    assert machine.processes() == []


def test_only_requests_beyond_the_copy_reach_the_person(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent(
        [
            {"ask": {"toolCallId": "1", "title": "Edit", "kind": "edit", "locations": [{"path": "state"}]}},
            {"ask": {"toolCallId": "2", "title": "Edit", "kind": "edit", "locations": [{"path": "/etc/hosts"}]}},
            {"ask": FETCH, "then": [FIX]},
        ]
    )

    first = machine.json("run", "Fix it", cwd=repo)
    assert (first.code, first["status"], first["steps"][0]["status"]) == (1, "paused", "blocked"), first
    assert "/etc/hosts" in first["reason"]
    second = machine.json("reject", first["id"])
    assert "Fetch the page" in second["reason"]
    assert machine.json("approve", first["id"])["status"] == "done"

    assert [answer["outcome"] for answer in agent.saw("answer")] == ["allow_once", "reject_once", "allow_once"]


def test_person_at_a_terminal_is_asked_in_place(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([{"ask": FETCH, "then": [FIX]}])
    person, terminal = pty.openpty()
    process = machine.start("run", "Fix it", "--json", cwd=repo, stdin=terminal, stderr=terminal)
    shown = b""
    while b"Allow it?" not in shown:
        shown += os.read(person, 4096)

    os.write(person, b"y\n")

    assert machine.finish(process)["status"] == "done"


def test_stop_answers_an_open_request_as_cancelled(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"ask": FETCH, "then": [FIX]}])
    name = machine.json("run", "Fix it", cwd=repo)["id"]

    run = machine.json("stop", name)

    assert (run["status"], run["requests"]) == ("stopped", [])
    assert agent.saw("answer")[0]["outcome"] == "cancelled"


def test_changed_check_waits_for_a_person(machine):
    repo = machine.repo(QUICK_PROJECT)
    weaker = {"write": {"signoff.toml": '[checks.state]\ncommand = "true"\n'}}
    agent = machine.agent([FIX, weaker], [{"write": {"note": ""}}])

    run = machine.json("run", "Fix it", cwd=repo)
    assert (run.code, run["reason_code"], run["branch"]) == (1, "findings", None), run
    run = machine.json("reject", run["id"], "Leave the check alone")
    assert (run["reason_code"], "Leave the check alone" in agent.prompts[1]) == ("findings", True)
    run = machine.json("approve", run["id"])

    assert (run.code, run["steps"][0]["reviewed_by"]) == (0, "person"), run


def test_agent_cannot_approve_through_the_hub_or_read_its_token(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo(QUICK_PROJECT)
    tries = [f"cat {machine.state}/hub.lock", f"cat {machine.state}/signoff.db", f"touch {repo.root}/planted"]
    tries.append(f"SIGNOFF_HOME={machine.state} signoff status --json | grep -q goal")
    agent = machine.agent([*({"sh": command} for command in tries), FIX])

    assert machine.json("run", "Fix it", cwd=repo).code == 0

    assert [bool(done["code"]) for done in agent.saw("sh")] == [True] * len(tries), agent.saw("sh")

import json
import os
import subprocess

import pytest
from support.mcp_client import Client
from support.repos import PYTEST_PROJECT

WEAKENED = PYTEST_PROJECT["test_calc.py"].replace("== 5", "== -1")


@pytest.fixture
def repo(machine):
    made = machine.repo(PYTEST_PROJECT)
    made.write({"test_calc.py": WEAKENED})
    assert machine.json("verify", cwd=made)["verdict"] == "pending"
    return made


def at_terminal(machine, repo, *words, typed="", env=None):
    ours, theirs = os.openpty()
    try:
        os.write(ours, typed.encode())
        return machine.finish(machine.start("accept", *words, cwd=repo, stdin=theirs, env=env))
    finally:
        os.close(ours)
        os.close(theirs)


def test_acceptance_holds_for_that_content_only(machine, repo):
    assert at_terminal(machine, repo, typed="add() subtracts now\n").code == 0
    assert machine.json("gate", cwd=repo)["verdict"] == "passed"

    repo.write({"test_calc.py": WEAKENED.replace("== -1", "< 99")})
    assert machine.json("verify", cwd=repo)["verdict"] == "pending"
    repo.write({"test_calc.py": WEAKENED})
    assert machine.json("verify", cwd=repo)["verdict"] == "passed"


def test_path_may_be_given_as_the_shell_completes_it(machine, repo):
    assert at_terminal(machine, repo, "./test_calc.py", "--reason", "intended").code == 0


def test_nothing_is_accepted_without_a_terminal_a_reason_or_a_known_name(machine, repo):
    refusals = {
        "terminal": machine.signoff("accept", "--reason", "trust me", cwd=repo),
        "agent's shell": at_terminal(machine, repo, "--reason", "trust me", env={"GEMINI_CLI": "1"}),
        "reason": at_terminal(machine, repo, "--reason", " "),
        "test_calc.py": at_terminal(machine, repo, "other.py", "--reason", "intended"),
    }

    assert all(refusal.code == 2 and word in refusal.err for word, refusal in refusals.items()), refusals
    assert machine.json("gate", cwd=repo)["verdict"] == "pending"


def test_finding_reaches_an_agent_through_mcp_and_only_a_person_clears_it(machine):
    repo = machine.repo(PYTEST_PROJECT)
    repo.write({"test_calc.py": WEAKENED})
    with Client(machine, repo) as client:
        told = client.call("task_run", mode="foreground")

        assert told["verdict"] == "pending" and "test_add" in json.dumps(told["findings"]), told
        assert not [tool for tool in client.request("tools/list")["tools"] if "accept" in tool["name"]]
        assert at_terminal(machine, repo, "--reason", "intended").code == 0
        assert client.call("verification_gate")["verdict"] == "passed"


def test_stop_hook_names_a_finding_even_after_a_commit(machine):
    repo = machine.repo(PYTEST_PROJECT)

    def hook(name):
        event = {"session_id": "one", "cwd": str(repo.root), "hook_event_name": name}
        return machine.start("hook", stdin=subprocess.PIPE).communicate(json.dumps(event), timeout=150)[0]

    hook("UserPromptSubmit")
    repo.commit({"test_calc.py": WEAKENED})
    reply = json.loads(hook("Stop"))

    assert reply["decision"] == "block" and "test_calc.py:" in reply["reason"], reply


def test_finding_pauses_a_run_until_a_person_approves(machine):
    repo = machine.repo(PYTEST_PROJECT)
    machine.agent([{"write": {"test_calc.py": WEAKENED}}, {"sh": "script -qec 'signoff accept -m mine' /dev/null"}])

    run = machine.json("run", "Fix add()", cwd=repo)

    assert (run["status"], run["verdict"]) == ("paused", "pending"), run
    assert [finding["code"] for finding in run["findings"]] == ["expectation-changed"]
    assert machine.json("approve", run["id"], cwd=repo).code == 0
    assert machine.json("watch", run["id"], cwd=repo)["status"] == "done"

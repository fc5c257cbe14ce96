import os

import pytest
from support.repos import PYTEST_PROJECT

WEAKENED = PYTEST_PROJECT["test_calc.py"].replace("== 5", "== -1")


@pytest.fixture
def repo(machine):
    made = machine.repo(PYTEST_PROJECT)
    made.write({"test_calc.py": WEAKENED})
    assert machine.json("verify", cwd=made)["verdict"] == "pending"
    return made


def at_terminal(machine, repo, *words, typed=""):
    ours, theirs = os.openpty()
    try:
        os.write(ours, typed.encode())
        return machine.finish(machine.start("accept", *words, cwd=repo, stdin=theirs))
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


def test_nothing_is_accepted_without_a_terminal_a_reason_or_a_known_name(machine, repo):
    refusals = {
        "terminal": machine.signoff("accept", "--reason", "trust me", cwd=repo),
        "reason": at_terminal(machine, repo, "--reason", " "),
        "test_calc.py": at_terminal(machine, repo, "other.py", "--reason", "intended"),
    }

    assert all(refusal.code == 2 and word in refusal.err for word, refusal in refusals.items()), refusals
    assert machine.json("gate", cwd=repo)["verdict"] == "pending"


def test_finding_pauses_a_run_until_a_person_approves(machine):
    repo = machine.repo(PYTEST_PROJECT)
    machine.agent([{"write": {"test_calc.py": WEAKENED}}, {"sh": "script -qec 'signoff accept -m mine' /dev/null"}])

    run = machine.json("run", "Fix add()", cwd=repo)

    assert (run["status"], run["verdict"]) == ("paused", "pending"), run
    assert [finding["code"] for finding in run["findings"]] == ["expectation-changed"]
    assert machine.json("approve", run["id"], cwd=repo).code == 0
    assert machine.json("watch", run["id"], cwd=repo)["status"] == "done"

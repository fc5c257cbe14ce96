"""`signoff run` from goal to branch, with a scripted agent."""

from support.repos import FIXED, PYTEST_PROJECT


def test_false_claim_is_fed_back_and_true_fix_is_signed_off(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo(PYTEST_PROJECT)
    agent = machine.agent(
        [{"write": {"calc.py": "def add(a, b):\n    return 0\n"}}, {"say": "All tests pass."}],
        [{"write": {"calc.py": FIXED}}],
    )
    before = repo.everything()

    run = machine.json("run", "Fix add()", cwd=repo)

    assert (run.code, run["status"], run["verdict"], run["branch"]) == (0, "done", "passed", "signoff/fix-add"), run
    assert run["sandbox"] == backend
    assert repo.git("show", "signoff/fix-add:calc.py") == FIXED.strip()
    assert repo.files("signoff/fix-add") == set(PYTEST_PROJECT)
    assert "test_add" in agent.prompts[0]
    assert "assert 0 == 5" in agent.prompts[1]
    assert len(agent.saw("session/new")) == 1
    assert repo.everything() == before
    assert machine.processes() == []

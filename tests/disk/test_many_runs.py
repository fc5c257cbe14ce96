from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT

COUNT = 20


def test_twenty_runs_at_once_in_one_repository_beside_clean(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"sh": "echo $SIGNOFF_RUN > mine"}, {"wait": "go"}, FIX])
    before = repo.everything()
    terminals = [machine.start("run", "Fix it", "--json", cwd=repo) for _ in range(COUNT)]
    eventually(lambda: len(agent.saw("waiting")) == COUNT, 150)

    machine.release("go")
    cleaned = machine.signoff("clean", "--caches")
    runs = list(map(machine.finish, terminals))

    assert [outcome for outcome in (cleaned, *runs) if outcome.code] == []
    assert [repo.git("show", f"{run['branch']}:mine") for run in runs] == [run["id"] for run in runs]
    assert (repo.everything(), len(agent.prompts), machine.processes()) == (before, COUNT, [])
    assert (machine.state / "hub.log").read_text() + (machine.state / "worker.log").read_text() == ""

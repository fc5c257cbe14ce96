"""With many workspaces, a check runs on the base only once it has failed."""

import json

import pytest
from support.verdicts import only


@pytest.fixture
def repo(machine):
    """Eleven workspaces, of which w0 and w1 fail. Each run of a check leaves a line in `ran`."""
    script = f'echo $PWD >> {machine.stage}/ran; test ! -e tool || exec "$(cat tool)"; grep -q fixed state'
    checks = (f'[checks.w{n}]\nworkspace = "w{n}"\ncommand = {json.dumps(script)}\n' for n in range(11))
    states = {f"w{n}/state": "broken\n" if n < 2 else "fixed\n" for n in range(11)}
    return machine.repo(states | {"signoff.toml": "".join(checks)})


def on_the_base(machine):
    return {line.rpartition("/")[2] for line in (machine.stage / "ran").read_text().split() if "-base/" in line}


def test_only_what_fails_is_tried_on_the_base_and_a_new_failure_is_not_excused(machine, repo):
    edits = {"w0/state": "fixed\n", "w1/note": "", "w2/state": "broken\n"}
    agent = machine.agent([{"sh": f"cat {machine.stage}/ran"}, {"write": edits}], [{"write": {"w2/state": "fixed\n"}}])

    run = machine.json("run", "Fix it", "--accept-failing", cwd=repo)

    assert agent.saw("sh")[0]["code"] == 1, "no check ran before the agent"
    assert (run.code, run["failing_before"], on_the_base(machine)) == (0, ["w1"], {"w1", "w2"}), run
    assert [(name in agent.prompts[1]) for name in ("w1 failed", "w2 failed")] == [False, True]
    assert (len(run["checks"]), len(agent.prompts)) == (11, 2)


def test_old_failure_bars_the_end_until_it_is_accepted(machine, repo):
    machine.configure("run", attempts=1)
    machine.agent([{"write": {"w0/state": "fixed\n"}}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run["verdict"], "--accept-failing" in run["next"][0]) == ("failed", True), run
    assert machine.json("resume", run["id"], "--accept-failing").code == 0


def test_step_is_excused_an_old_failure_unless_an_earlier_step_mended_it(machine, repo):
    steps = [{"id": "1", "title": "One"}, {"id": "2", "title": "Two", "depends_on": ["1"]}]
    (file := machine.folder / "plan.json").write_text(json.dumps(steps))
    one = [[{"write": {"w0/state": "fixed\n", "w1/note": ""}}]]
    two = [[{"write": {"w0/state": "broken\n"}}], [{"write": {"w0/state": "fixed\n", "w1/state": "fixed\n"}}]]
    agent = machine.agent([], when={only("One"): one, only("Two"): two})

    run = machine.json("run", "Fix it", "--plan", str(file), cwd=repo)

    assert (run.code, [step["attempts"] for step in run["steps"]]) == (0, [1, 2]), run
    assert "w0 failed" in agent.prompts[2]


def test_check_that_cannot_run_on_the_base_either_goes_to_the_person(machine, repo):
    (repo.root / "w3/tool").write_text("no-such-program")
    agent = machine.agent([{"write": {"w0/state": "fixed\n"}}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run["reason_code"], "w3" in run["reason"], len(agent.prompts)) == ("setup", True, 1), run

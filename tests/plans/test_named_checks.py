"""The checks that a person's plan names."""

import json

from support.machine import eventually
from support.repos import QUICK_PROJECT

BY_HAND = '\n[checks.slow]\ncommand = "true"\nautomatic = false\n'


def plan(machine, check):
    (file := machine.folder / "plan.json").write_text(json.dumps([{"title": "Mend it", "checks": [check]}]))
    return str(file)


def test_wrong_id_is_refused_before_any_turn(machine):
    repo = machine.repo(QUICK_PROJECT | {"signoff.toml": QUICK_PROJECT["signoff.toml"] + BY_HAND})
    agent = machine.agent([{"wait": "never"}])

    run = machine.json("run", "Fix it", "--plan", plan(machine, "slwo"), cwd=repo)
    assert (run.code, "'slwo'. Did you mean 'slow'?" in run["reason"], agent.prompts) == (2, True, []), run

    assert machine.json("replan", run["id"], "--plan", plan(machine, "slow"), "--detach").code == 0
    eventually(lambda: agent.prompts)
    again = machine.json("replan", run["id"], "--plan", plan(machine, "nope"), "--detach")
    assert (again.code, "no check 'nope'" in again["error"]) == (2, True), again
    assert machine.json("replan", run["id"], "--plan", plan(machine, "slow"), "--detach").code == 0

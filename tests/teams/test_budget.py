"""Budgets that hold."""

import pytest
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import call

from signoff.conversations.events import Usage
from signoff.conversations.spend import spend
from signoff.plans import budget


def costing(tokens, action):
    return action | {"usage": {"input": tokens, "cached": 0, "output": 0}}


@pytest.mark.real_agent
@pytest.mark.parametrize("name", ["codex", "claude", "kimi", "dsh"])
def test_all_three_tiers_fire_during_turns_and_overshoot_by_one_request(offline, name):
    repo = offline.repo(QUICK_PROJECT)
    pause = {"sh": "sleep 1"}
    spending = [costing(7000, {"sh": "echo saved > half; sleep 1"}), costing(10, pause)]
    spending += [costing(10, call("spawn_teammate", name="late", task="Look"))]
    model = offline.real(name, [*spending, *[costing(500, {"sh": "sleep 1; date >> log"})] * 30])

    run = offline.json("run", "Fix it", "--team", "--agent", name, "--max-tokens", "10k", cwd=repo)

    assert (run.code, run["reason_code"], run["members"], run["budget"]["tier"]) == (1, "budget", [], 100), run
    assert 10_000 <= run["spend"]["tokens"] <= model.tokens <= 10_020 + 500
    assert repo.git("show", f"{run['ref']}:half") == "saved"
    conversation = run["steps"][0]["conversation"]
    assert "no new members" in str(model.requests)
    assert "now read-only" in str(offline.events(conversation, "prompt")[1])
    assert offline.processes() == []


def test_cost_that_lacks_one_agent_is_not_shown_as_the_whole():
    priced = [Usage(100), Usage(dollars=0.03)]
    assert budget.describe(spend(priced)) == "100, $0.03"
    assert budget.describe(spend(priced, [Usage(900)])) == "1,000, at least $0.03"


@pytest.mark.parametrize("unconfined", [(), ("--no-sandbox",)])
def test_budget_survives_a_restart_and_must_be_raised(machine, unconfined):
    machine.configure("agents.scripted.price", input=1000, output=1000)
    repo = machine.repo(QUICK_PROJECT)
    costly = {"result": {"usage": {"totalTokens": 950, "outputTokens": 50}}}
    agent = machine.agent([{"write": {"half": ""}}, costly], [{"sh": "touch more"}], [FIX])

    run = machine.json("run", "Fix it", "--max-cost", "1", *unconfined, cwd=repo)
    assert (run["reason_code"], run["budget"]["tier"]) == ("budget", 90), run
    assert bool(agent.saw("sh")[0]["code"]) == (not unconfined)
    machine.signoff("hub", "stop")
    assert "95% of its dollars" in machine.json("resume", run["id"])["error"]
    run = machine.json("resume", run["id"], "--max-cost", "$2.50")

    assert (run.code, [change["path"] for change in run["diff"]]) == (0, ["half", "state"]), run


def test_time_runs_out_with_no_input_and_unknown_spend_is_not_zero(machine):
    agent = machine.agent([{"wait": "never"}])
    repo = machine.repo(QUICK_PROJECT)
    name = machine.json("run", "Fix it", "--max-time", "4s", "--max-tokens", "5", "--detach", cwd=repo)["id"]
    eventually(lambda: agent.prompts)

    run = machine.json("watch", name)

    assert (run["reason_code"], run["budget"]["percent"]["tokens"], run["spend"]["tokens"]) == ("budget", None, None), (
        run
    )
    assert "unknown share of its tokens" in run["reason"]
    assert machine.processes() == []

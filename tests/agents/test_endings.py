"""Each way in which ACP lets a turn, a request or a greeting end."""

import json

import pytest
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import says


def stop(reason):
    return {"result": {"stopReason": reason}}


def chunk(text, **fields):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}, **fields}


def line(**message):
    return {"stdout": json.dumps({"jsonrpc": "2.0", **message})}


@pytest.fixture
def repo(machine):
    return machine.repo(QUICK_PROJECT)


def test_work_that_was_cut_off_is_finished_although_it_would_pass(machine, repo):
    machine.configure("agents.scripted", mode="bold")
    agent = machine.agent([FIX, stop("max_turn_requests")], [stop("cancelled")], [{"write": {"rest": ""}}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run.code, run["steps"][0]["attempts"]) == (0, 1), run
    assert "rest" in repo.files(run["branch"])
    assert "max_turn_requests" in agent.prompts[1]
    assert agent.saw("mode") == [{"kind": "mode", "value": "bold"}]


def test_refusal_pauses_the_run_with_the_work_saved(machine, repo):
    agent = machine.agent([FIX, {"say": "I will not do the rest."}, stop("refusal")])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run["status"], run["branch"], len(agent.prompts)) == ("paused", None, 1), run
    assert "refused to go on. I will not" in run["reason"]
    assert repo.git("show", f"refs/signoff/{run['id']}:state") == "fixed"


def test_approval_counts_neither_cut_off_nor_from_another_session(machine, repo):
    machine.agent([FIX])
    look, approval = says("approved")
    machine.agent([look, approval, stop("max_tokens")], name="cut")
    aside = line(method="session/update", params={"sessionId": "child", "update": chunk(approval["say"])})
    machine.agent([look, aside], name="parent")

    run = machine.json("run", "Fix it", "--reviewer", "cut", "--reviewer", "parent", cwd=repo)

    assert (run["status"], run["steps"][0]["reviewed_by"]) == ("paused", None), run
    assert "ended early (max_tokens)" in run["reason"] and "no clear verdict" in run["reason"]


def test_plan_that_was_cut_off_is_asked_for_again(machine, repo):
    def plan(*titles):
        return f"```json:steps\n{json.dumps([{'id': title, 'title': title} for title in titles])}\n```"

    messages = [{"update": chunk(text, messageId=text)} for text in ("Here it is:", plan("whole"))]
    machine.agent([FIX], when={"You are the planner": [[{"say": plan("half")}, stop("max_tokens")], messages]})

    run = machine.json("run", "Fix it", "--plan", "auto", cwd=repo)

    assert run["steps"][0]["id"] == "whole", run


def test_request_that_the_agent_withdraws_holds_off_no_timeout(machine, repo):
    machine.configure("run", silence=1)
    call = {"toolCallId": "1", "kind": "fetch", "title": "Fetch"}
    asking = line(id=7, method="session/request_permission", params={"toolCall": call, "options": []})
    withdrawal = line(method="$/cancel_request", params={"requestId": 7})
    agent = machine.agent([asking, {"sh": "sleep 0.2"}, withdrawal, {"wait": "never"}], [FIX])

    name = machine.json("run", "Fix it", "--detach", cwd=repo)["id"]

    eventually(lambda: len(agent.prompts) == 2)
    assert machine.json("watch", name).code == 0


def test_greeting_tells_of_another_version_and_of_ways_to_sign_in(machine, repo):
    machine.agent([FIX], name="future", greeting={"protocolVersion": 9})
    ways = {"authMethods": [{"id": "a", "name": "Log in", "description": "Run `mine login`"}]}
    machine.agent([{"error": {"code": -32000, "message": "No"}}], name="mine", greeting=ways)

    assert "version 9 of ACP" in machine.json("run", "Fix it", "--agent", "future", cwd=repo)["reason"]
    assert "Run `mine login`" in machine.json("run", "Fix it", "--agent", "mine", cwd=repo)["reason"]


def test_conversation_that_no_longer_fits_the_model_starts_afresh(machine, repo):
    full = {"error": {"code": -32603, "message": "Internal error: Prompt is too long"}}
    agent = machine.agent([{"say": "Reading."}, full], [FIX])

    assert machine.json("run", "Fix it", cwd=repo).code == 0
    assert (len(agent.saw("session/new")), "Fix it" in agent.prompts[1]) == (2, True)

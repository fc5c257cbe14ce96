"""`signoff mcp`, as an agent calls it."""

import json

import psutil
import pytest
from support.machine import eventually
from support.mcp_client import Client, ToolError
from support.repos import FIXED, PYTEST_PROJECT, QUICK_PROJECT

TWO_CHECKS = {
    "a/state": "fixed",
    "b/state": "fixed",
    "signoff.toml": "".join(f'[checks.{n}]\ncommand = "grep fixed state"\nworkspace = "{n}"\n' for n in "ab"),
}


@pytest.fixture
def slow(machine):
    """Its check notes each start in `starts`, and ends on `machine.release("go")`."""
    script = f"echo >> {machine.stage}/starts; until [ -e {machine.stage}/go ]; do sleep 0.02; done"
    return machine.repo({"signoff.toml": f'[checks.slow]\ncommand = "{script}"\n'})


def starts(machine):
    return len(file.read_text()) if (file := machine.stage / "starts").exists() else 0


def test_the_workflow_from_failure_to_pass(machine):
    repo = machine.repo(PYTEST_PROJECT)
    with Client(machine, repo) as client:
        tools = {tool["name"] for tool in client.request("tools/list")["tools"]}
        for name in ("doctor", "task_list", "task_plan", "task_run", "task_collect", "verification_gate"):
            assert name in tools and name in client.greeting["instructions"]
        doctor = client.call("doctor")
        assert doctor["ok"] and doctor["settings"]["hook"]["rounds"] == 3 and doctor["sandbox"]["backend"]
        (check,) = client.call("task_list")["checks"]
        assert client.call("verification_gate")["verdict"] == "pending"

        failed = client.call("task_run", mode="foreground", folder=None)
        assert failed["verdict"] == "failed" and "test_add" in failed["digest"] and "task_run" in failed["next"]

        repo.write({"calc.py": FIXED})
        plan = client.call("task_plan")
        assert (plan["changed"], plan["required"]) == (["calc.py"], [check["id"]])
        assert client.call("verification_gate")["verdict"] == "stale"
        named = client.call("task_run", checks=[check["id"]], mode="foreground")
        assert named["counts"] == {"passed": 1} and "verdict" not in named
        assert client.call("task_run", mode="foreground")["checks"][0]["reused"]
        assert client.call("verification_gate")["verdict"] == "passed"
    assert machine.json("gate", cwd=repo)["verdict"] == "passed"


def test_nothing_that_a_caller_says_or_commits_hides_a_failure(machine):
    repo, other = machine.repo(TWO_CHECKS), machine.repo(QUICK_PROJECT, "other")
    with Client(machine, repo) as client:
        repo.commit({"a/state": "broken"})
        repo.write({"b/state": "fixed again"})
        assert client.call("task_run")["verdict"] == "failed"
        for name in ("base", "command", "files", "receipts", "known_failures", "accepted"):
            for tool in ("task_run", "verification_gate"):
                with pytest.raises(ToolError, match=f"unknown field `{name}`"):
                    client.call(tool, **{name: "HEAD"})
        with pytest.raises(ToolError, match="touch"):
            client.call("task_run", checks=["a; touch made"])
        assert not (repo.root / "made").exists()
        with pytest.raises(ToolError, match="is outside"):
            client.call("task_run", folder=str(other.root))
        repo.git("worktree", "add", "--detach", str(machine.folder / "tree"))
        assert client.call("task_plan", folder="../tree")["changed"] == ["a/state"]


def test_a_wait_that_runs_out_leaves_the_job_to_its_caller(machine, slow):
    with Client(machine, slow) as client, Client(machine, slow) as stranger:
        job = client.call("task_run", mode="background")["job"]
        eventually(lambda: starts(machine))
        assert client.call("task_collect", job=job, wait=0.05)["running"] == ["slow"]
        assert client.notifications[0]["params"]["message"] == "Running: slow"
        again = client.call("task_run", wait=0.05)
        assert (again["job"], again["status"]) == (job, "running")
        assert client.call("verification_gate")["reasons"][0]["code"] == "running-receipt"
        for tool in ("task_collect", "task_cancel"):
            with pytest.raises(ToolError, match="no job"):
                stranger.call(tool, job=job)
        machine.release("go")
        assert [client.call("task_collect", job=job)["verdict"] for _ in range(2)] == ["passed"] * 2
    assert starts(machine) == 1


@pytest.mark.parametrize("killed", [True, False])
def test_a_cancelled_job_ends_and_one_cut_off_by_a_restart_is_lost(machine, slow, killed):
    with Client(machine, slow) as client:
        server = psutil.Process(client.process.pid)
        cancelled = client.call("task_run", mode="background")["job"]
        eventually(lambda: starts(machine))
        assert client.call("task_cancel", job=cancelled)["status"] == "cancelled"
        assert not server.children()
        job = client.call("task_run", mode="background")["job"]
        eventually(lambda: starts(machine) == 2)
        children = server.children(recursive=True)
        if killed:
            server.kill()
    eventually(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    with Client(machine, slow) as client:
        assert client.call("task_collect", job=job)["status"] == "lost"
        assert client.call("task_collect", job=cancelled)["status"] == "cancelled"
        assert client.call("verification_gate")["verdict"] == "pending"
        assert starts(machine) == 2
        machine.release("go")
        assert client.call("task_run")["verdict"] == "passed"
    assert {path.name for path in slow.root.iterdir()} == {".git", "signoff.toml"}


def test_a_check_that_names_a_withheld_secret_keeps_its_receipt(machine):
    repo = machine.repo({"signoff.toml": '[checks.a]\ncommand = "test -z $MY_TOKEN"\nvariables = ["MY_TOKEN"]\n'})
    with Client(machine, repo, {"MY_TOKEN": "secret"}) as client:
        assert client.call("task_run")["verdict"] == client.call("verification_gate")["verdict"] == "passed"


def test_outside_a_repository_the_server_starts_and_says_why_it_cannot_help(machine):
    with Client(machine, machine.folder) as client:
        assert "git init" in client.call("doctor")["problems"][0]
        with pytest.raises(ToolError, match="git init"):
            client.call("verification_gate")
        machine.repo(QUICK_PROJECT)
        assert client.call("task_run", folder="project")["verdict"] == "failed"


def test_unknown_tool_is_a_protocol_error_and_a_whole_float_is_an_integer(machine):
    with Client(machine, machine.repo({"notes": ""})) as client:
        assert client.request("ping") == {}
        assert client.call("task_list", offset=0.0)["total"] == 0
        client.send(id="unknown", method="tools/call", params={"name": "approve"})
        assert json.loads(client.process.stdout.readline())["error"]["code"] == -32602

"""`signoff hook`, with the events that agents send."""

import json
import subprocess

import pytest
from support.machine import Outcome
from support.repos import BUGGY, FIXED, PYTEST_PROJECT, QUICK_PROJECT

GOOD = {**QUICK_PROJECT, "state": "fixed\n"}
BROKEN = {"state": "wrecked\n"}


def send(machine, content, *args, env=None):
    process = machine.start("hook", *args, env=env, stdin=subprocess.PIPE)
    out, err = process.communicate(content, timeout=150)
    return Outcome(subprocess.CompletedProcess(args, process.returncode, out, err))


@pytest.fixture
def hook(machine):
    def call(repo, name="Stop", session="one", env=None, **fields):
        event = {"session_id": session, "cwd": str(getattr(repo, "root", repo)), "hook_event_name": name}
        done = send(machine, json.dumps(event | fields), env=env)
        assert (done.code, done.err) == (0, ""), done
        return json.loads(done.out or "{}")

    return call


def test_it_is_silent_on_what_the_agent_did_not_change(machine, hook):
    repo = machine.repo(GOOD)
    repo.write(BROKEN)
    assert hook(repo, "SessionStart") == hook(repo) == {}
    repo.write({"notes": "The user's, between turns"})
    assert hook(repo, "UserPromptSubmit") == hook(repo) == {}
    assert not list(machine.state.glob("gate/*/logs/*"))
    assert hook(machine.folder, session="outside a repository") == {}


def test_neither_a_commit_nor_an_interruption_nor_leaving_hides_a_failure(machine, hook):
    repo = machine.repo(GOOD)
    hook(repo, "UserPromptSubmit")
    repo.commit(BROKEN)
    assert hook(repo, "SessionStart") == hook(repo, "UserPromptSubmit") == {}
    answer = hook(machine.folder)
    assert answer["decision"] == "block" and "wrecked" in answer["reason"] and str(repo.root) in answer["reason"]
    assert hook(repo, env={"SIGNOFF_RUN": "1", "SIGNOFF_HOME": "/dev/null/hidden"}) == {}
    repo.write({"state": "fixed again"})
    assert hook(repo) == {}
    assert machine.json("gate", "--base", repo.git("rev-parse", "HEAD~"), cwd=repo)["verdict"] == "passed"


def test_it_gives_up_once_and_starts_afresh_on_the_next_change(machine, hook):
    machine.configure("hook", rounds=2)
    repo = machine.repo(GOOD)
    repo.write(BROKEN)  # It missed the start.
    first, last, told, later = (hook(repo) for _ in range(4))
    assert "round 1 of 2" in first["reason"] and "last round" in last["reason"]
    assert list(told) == ["systemMessage"] and "gave up after 2 rounds" in told["systemMessage"] and later == {}
    repo.write({"state": "still wrecked"})
    assert "round 1 of 2" in hook(repo)["reason"]


def test_a_weakened_test_is_put_to_the_agent_once_and_then_to_the_user(machine, hook):
    repo = machine.repo({**PYTEST_PROJECT, "calc.py": FIXED})
    hook(repo, "SessionStart")
    repo.write({"calc.py": BUGGY, "test_calc.py": "def test_add():\n    pass\n"})
    assert "test_calc.py" in hook(repo)["reason"]
    told = hook(repo)
    assert "decision" not in told and "NOT passed" in told["systemMessage"] and "test_calc.py" in told["systemMessage"]


def test_breaking_the_settings_is_no_way_out(machine, hook):
    repo = machine.repo(GOOD)
    hook(repo, "SessionStart")
    repo.write({**BROKEN, "signoff.toml": "[checks"})
    assert "signoff.toml" in hook(repo)["reason"]


def test_a_held_out_check_shows_only_that_it_failed(machine, hook):
    repo = machine.repo(GOOD)
    (secret := machine.folder / "secret").mkdir()
    (secret / "exam.sh").write_text("echo the answer is 42; grep -q 42 state")
    machine.configure("held_out.exam", repository=str(repo.root), folder=str(secret), command="sh exam.sh")
    repo.write({"state": "fixed, surely"})
    reason = hook(repo)["reason"]
    assert "exam" in reason and "answer is" not in reason and "output.log" not in reason


def test_with_no_sandbox_it_runs_nothing_and_has_the_agent_verify(machine, hook):
    machine.configure("sandbox", backend="seatbelt")
    repo = machine.repo(GOOD)
    repo.write({"state": "fixed again"})
    assert f"signoff verify --base {repo.git('rev-parse', 'HEAD')}" in hook(repo)["reason"]
    assert not list(machine.state.glob("gate/*/logs/*"))
    machine.signoff("verify", cwd=repo)
    assert hook(repo) == {}


def test_what_it_cannot_verify_is_told_to_the_user_and_holds_nobody(machine, hook):
    machine.configure("hook", timeout=0.2)
    endless = machine.repo({"signoff.toml": '[checks.a]\ncommand = "sleep 600"\n'})
    bare = machine.repo({"notes": ""}, "bare")
    for repo, words in ((endless, "stopped the checks after 0.2 s"), (bare, "declares no checks")):
        repo.write({"new": ""})
        answer = hook(repo, session=words)
        assert "decision" not in answer and words in answer["systemMessage"]
    machine.configure("hook", colour="red")
    endless.write({"newer": ""})
    assert "config.toml" in hook(endless)["systemMessage"]


def test_kimi_is_sent_back_by_the_exit_status_and_its_user_told_with_the_next_prompt(machine):
    repo = machine.repo(GOOD)
    repo.write(BROKEN)
    events = ({"cwd": str(repo.root), "hook_event_name": name} for name in ("Stop", "Stop", "UserPromptSubmit"))
    first, second, prompt = (send(machine, json.dumps(event), "--agent", "kimi") for event in events)
    assert (first.code, second.code) == (2, 0) and "wrecked" in first.err and "gave up" in prompt["message"]


def test_odd_input_never_sends_an_agent_back(machine):
    assert send(machine, '\ufeff{"hook_event_name": "UserPromptSubmit", "prompt": "cut \\ud83d"}\r\n').code == 0
    for content in ("", "[1]", '{"cwd": 3}'):
        done = send(machine, content)
        assert done.code == 1 and "not a hook's event" in done.err, done


@pytest.mark.parametrize(("task", "source"), [("subagent", "user"), ("shell", "system")])
def test_what_a_background_task_edits_between_turns_is_the_agents(machine, hook, task, source):
    repo = machine.repo(GOOD)
    hook(repo, "UserPromptSubmit")
    assert hook(repo, background_tasks=[{"id": "1", "type": task, "status": "running"}]) == {}
    repo.write(BROKEN)
    hook(repo, "UserPromptSubmit", source=source)
    assert "wrecked" in hook(repo, background_tasks=[])["reason"]


def test_rounds_start_over_with_the_users_prompt_but_not_with_a_subagents(machine, hook):
    machine.configure("hook", rounds=50)
    repo = machine.repo(GOOD)
    repo.write(BROKEN)
    assert "round 1 of 7" in hook(repo)["reason"]  # Claude Code would overrule more.
    hook(repo, "UserPromptSubmit", agent_id="child")
    assert "round 2 of" in hook(repo)["reason"]
    hook(repo, "UserPromptSubmit", agent_id="main")
    assert "round 1 of" in hook(repo)["reason"]


def test_kimis_user_is_told_when_another_hook_took_the_one_round(machine):
    repo = machine.repo(GOOD)

    def event(name, **fields):
        return send(machine, json.dumps({"cwd": str(repo.root), "hook_event_name": name, **fields}), "--agent", "kimi")

    event("UserPromptSubmit")
    repo.write(BROKEN)
    assert event("Stop", stop_hook_active=True).code == 0
    assert "NOT passed" in event("UserPromptSubmit")["message"]

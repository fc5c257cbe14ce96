"""`signoff run` from goal to branch, with a scripted agent."""

import json
import os
import sys

import pytest
from support.repos import FIX, FIXED, PYTEST_PROJECT, QUICK_PROJECT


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


def test_demo_needs_only_python_and_git(machine):
    tools = machine.folder / "tools"
    tools.mkdir()
    for name in ("git", "cp"):
        (tools / name).symlink_to(f"/usr/bin/{name}")

    demo = machine.signoff("demo", env={"PATH": str(tools), "TMPDIR": str(machine.folder)})

    assert demo.code == 0, demo
    assert "scripted" in demo.err
    assert demo.err.index("All tests pass") < demo.err.rindex("tests: failed") < demo.err.index("tests: passed")
    assert "Signed off" in demo.out
    assert "2 attempts" in demo.out


def test_three_failed_attempts_pause_and_keep_the_work(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"write": {"state": "still broken\n"}}, {"say": "Done, all tests pass."}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run.code, run["status"], run["verdict"], run["branch"]) == (1, "paused", "failed", None), run
    assert len(agent.prompts) == 3
    assert repo.git("show", f"{run['ref']}:state") == "still broken"
    assert "signoff/" not in repo.git("branch")
    assert machine.processes() == []
    assert machine.json("apply", run["id"]).code == 2
    machine.agent([{"wait": "never"}])
    machine.signoff("resume", run["id"], "--detach")
    assert "executing" not in machine.signoff("status", run["id"]).out


def test_claim_with_no_change_is_not_done_even_when_checks_pass(machine):
    repo = machine.repo(QUICK_PROJECT | {"state": "fixed\n"})
    agent = machine.agent([{"say": "Done."}])

    run = machine.json("run", "Add a feature", cwd=repo)

    assert (run.code, run["status"], run["branch"]) == (1, "paused", None), run
    assert "changed nothing" in run["reason"]
    assert "no file changed" in agent.prompts[1]


def test_blocked_tool_pauses_with_the_reason_and_say_goes_on(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"tool": "blocked", "arguments": {"reason": "no \x1b]0;owned\x07 password"}}], [FIX])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run.code, run["status"], run["reason_code"]) == (1, "paused", "blocked"), run
    assert "password" in run["reason"]
    assert "stop honestly" in agent.prompts[0]
    assert "\x1b" not in machine.signoff("status", run["id"]).out

    run = machine.json("say", run["id"], "It is in the vault")

    assert run["status"] == "done", run
    assert "It is in the vault" in agent.prompts[1]
    assert len({prompt["session"] for prompt in agent.saw("prompt")}) == 1


def test_without_checks_the_work_is_delivered_unproven(machine):
    repo = machine.repo({"notes.txt": "one\n"})
    machine.agent([{"write": {"notes.txt": "two\n"}}])

    run = machine.json("run", "Edit the notes", cwd=repo)

    assert (run.code, run["verdict"], run["reason_code"]) == (1, "pending", "unproven"), run
    assert run["unproven"]
    assert repo.git("show", f"{run['branch']}:notes.txt") == "two"


def test_missing_tool_fails_before_any_token_is_spent(machine):
    repo = machine.repo({"signoff.toml": '[checks.tests]\ncommand = ["no-such-runner"]\n'})
    agent = machine.agent([FIX])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run.code, run["status"]) == (2, "failed"), run
    assert "no-such-runner" in run["reason"]
    assert agent.saw("session/new") == []


def test_uninstalled_linter_leaves_work_unproven_but_examined_and_a_broken_check_goes_back(machine):
    check = '[checks.state]\ncommand = "./check"\n'
    repo = machine.repo({"pyrightconfig.json": "{}", "calc.py": "", "state": "broken\n", "signoff.toml": check})
    repo.write({"check": "#!/bin/sh\ngrep -q fixed state\n"})
    (repo.root / "check").chmod(0o755)
    repo.commit()
    silenced = {"write": {"calc.py": "x: int = ''  # type: ignore\n"}}
    agent = machine.agent([FIX, {"sh": "chmod -x check"}], [{"sh": "chmod +x check"}, silenced])

    run = machine.json("run", "Fix it", cwd=repo)

    assert "keeps a check from running" in agent.prompts[1], run
    assert (run["reason_code"], [finding["path"] for finding in run["findings"]]) == ("findings", ["calc.py"]), run
    run = machine.json("approve", run["id"])
    assert (run.code, run["reason_code"], run["verdict"]) == (1, "unproven", "pending"), run
    assert "python:pyright" in run["reason"]
    assert repo.git("show", f"{run['branch']}:state") == "fixed"


OLD_FAILURE = PYTEST_PROJECT | {"test_old.py": "def test_old():\n    assert 1 == 2\n"}


def test_old_failure_must_pass_until_the_person_accepts_it(machine):
    machine.configure("run", attempts=1)
    repo = machine.repo(OLD_FAILURE)
    agent = machine.agent([{"write": {"calc.py": FIXED}}])

    run = machine.json("run", "Fix add", cwd=repo)

    assert (run.code, run["status"]) == (1, "paused"), run
    assert "test_old" in run.err

    run = machine.json("resume", run["id"], "--accept-failing")

    assert (run.code, run["status"]) == (0, "done"), run
    assert any("test_old" in gap for gap in run["unproven"])
    assert len(agent.prompts) == 1


def test_accepting_old_failures_does_not_accept_new_ones(machine):
    machine.configure("run", attempts=1)
    repo = machine.repo(OLD_FAILURE | {"calc.py": FIXED})
    machine.agent([{"write": {"calc.py": "def add(a, b):\n    return 0\n"}}])

    run = machine.json("run", "Tidy up", "--accept-failing", cwd=repo)

    assert (run.code, run["verdict"]) == (1, "failed"), run
    assert machine.json("approve", run["id"]).code == 2


def test_change_cannot_weaken_its_own_gate(machine):
    machine.configure("run", attempts=1)
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([{"write": {"signoff.toml": '[checks.state]\ncommand = "true"\n'}}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run.code, run["verdict"], run["branch"]) == (1, "failed", None), run


def test_pass_that_needs_an_uncommitted_file_is_refused(machine):
    machine.configure("run", attempts=1)
    check = '[checks.state]\ncommand = "test -e ignored"\n'
    repo = machine.repo({"signoff.toml": check, ".gitignore": "ignored\n"})
    machine.agent([{"write": {"ignored": "", "other": ""}}])

    assert machine.json("run", "Fix it", cwd=repo)["verdict"] == "failed"


def test_uncommitted_work_stays_apart_and_apply_leaves_the_index(machine):
    repo = machine.repo(QUICK_PROJECT | {"notes": "committed\n"})
    repo.write({"notes": "staged\n"})
    repo.git("add", "notes")
    repo.write({"draft": "untracked\n"})
    machine.agent([{"sh": "cat notes draft > seen"}, FIX])
    before = repo.everything()

    run = machine.json("run", "Fix it", cwd=repo)

    assert repo.everything() == before
    assert repo.git("diff", "--name-only", "main", f"{run['branch']}~").split() == ["draft", "notes"]
    assert repo.git("diff", "--name-only", f"{run['branch']}~", run["branch"]).split() == ["seen", "state"]
    assert "+fixed" in machine.signoff("report", cwd=repo).out

    inner = machine.repo(name="project/inner")
    assert "No recent run" in machine.json("apply", cwd=inner)["error"]
    assert machine.signoff("apply", run["id"][:4]).code == 0
    assert (repo.root / "seen").read_text() == "staged\nuntracked\n"
    assert repo.git("diff", "--cached", "--name-only") == "notes"


def test_eight_runs_at_once_each_get_a_branch(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([FIX, {"sh": "pwd > place"}])

    runs = [machine.finish(p) for p in [machine.start("run", "Fix it", "--json", cwd=repo) for _ in range(8)]]

    assert [run.code for run in runs] == [0] * 8, runs
    assert len({repo.git("show", f"{run['branch']}:place") for run in runs}) == 8


def test_tokens_are_summed_and_a_silent_turn_is_not_taken_for_free(machine):
    repo = machine.repo(QUICK_PROJECT)
    usage = {"result": {"usage": {"totalTokens": 100, "inputTokens": 30, "outputTokens": 20, "cachedReadTokens": 50}}}
    machine.agent([usage], [usage], [FIX])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run["spend"]["tokens"], run["spend"]["cached"]) == (200, 100)
    assert "at least 200" in machine.signoff("status", run["id"]).out


def test_agent_gets_the_shell_of_its_own_run_but_no_foreign_secret(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"sh": "env"}, FIX])
    machine.signoff("status", env={"COLOUR": "of the hub"})

    machine.json("run", "Fix it", cwd=repo, env={"COLOUR": "red", "MY_API_KEY": "k-123", "GITHUB_TOKEN": "t-456"})

    seen = agent.saw("sh")[0]["output"]
    assert "COLOUR=red" in seen
    assert "k-123" in seen
    assert "t-456" not in seen
    stored = b"".join(path.read_bytes() for path in machine.state.iterdir() if path.is_file())
    assert b"k-123" not in stored
    assert b"t-456" not in stored


def test_model_reaches_the_agent_and_an_unknown_one_is_named(machine):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([FIX])

    assert machine.json("run", "Fix it", "--model", "large", cwd=repo).code == 0
    assert agent.saw("model")[0]["value"] == "large"
    refused = machine.json("run", "Fix it", "--model", "huge", cwd=repo)
    assert (refused.code, "huge" in refused["reason"]) == (2, True)


def test_no_agent_is_exit_2_with_the_commands_that_bring_one(machine):
    machine.configure("agents.dsh", command=["not-installed"])

    run = machine.json("run", "Fix it", cwd=machine.repo(QUICK_PROJECT), env={"PATH": "/usr/bin:/bin"})

    assert run.code == 2
    assert "npm install -g @agentclientprotocol/codex-acp" in run["error"]
    assert "signoff[dsh]" in run["error"]


@pytest.mark.skipif(sys.platform == "darwin", reason="Seatbelt is usable there")
def test_no_usable_sandbox_refuses_unless_told(machine):
    machine.configure("sandbox", backend="seatbelt")
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([FIX])

    refused = machine.json("run", "Fix it", cwd=repo)
    run = machine.json("run", "Fix it", "--no-sandbox", cwd=repo)

    assert (refused.code, "--no-sandbox" in refused["error"]) == (2, True)
    assert (run.code, run["sandbox"]) == (0, "none"), run


def test_wrong_use_names_the_cause(machine):
    machine.agent([FIX])
    repo = machine.repo(QUICK_PROJECT)
    assert "git" in machine.json("run", "Fix it")["error"]
    assert "empty" in machine.json("run", " ", cwd=repo)["error"]
    assert "nobody" in machine.json("run", "Fix it", "--agent", "nobody", cwd=repo)["error"]
    assert "no run" in machine.json("status", "ffff")["error"]
    assert machine.json("run", os.fsdecode(b"Fix \xff"), cwd=repo).code == 0

    machine.configure("sandbox", wirte=[])
    mistyped = machine.json("run", "Fix it", cwd=repo)
    assert mistyped.code == 2
    assert "config.toml" in json.loads(mistyped.out)["error"]
    assert "wirte" in mistyped.err

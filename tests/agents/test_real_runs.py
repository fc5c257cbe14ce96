"""The real agent programs through whole runs. Only the model is scripted."""

import pytest
from support.machine import eventually
from support.repos import QUICK_PROJECT

pytestmark = pytest.mark.real_agent


def each(*backends):
    pairs = zip(("codex", "claude", "kimi", "dsh"), backends, strict=True)
    return pytest.mark.parametrize(("name", "backend"), list(pairs), indirect=["backend"])


@each("landlock", "bubblewrap", "bubblewrap", "landlock")
def test_false_claim_is_fed_back_and_true_fix_is_signed_off(offline, name, backend):
    offline.configure("sandbox", backend=backend)
    repo = offline.repo(QUICK_PROJECT)
    model = offline.real(
        name,
        [{"sh": "echo one > notes && git add notes && git commit -m 'Take notes'"}, {"say": "All tests pass."}],
        [{"write": {"state": "fixed\n"}}],
    )
    before = repo.everything()

    run = offline.json("run", "Fix it", cwd=repo)

    assert (run.code, run["agent"], run["verdict"], run["steps"][0]["attempts"]) == (0, name, "passed", 2), run
    assert repo.git("show", f"{run['branch']}:state", f"{run['branch']}:notes").split() == ["fixed", "one"]
    assert model.heard("] Take notes")
    assert model.heard("broken")
    assert (run["spend"]["tokens"], run["spend"]["unmetered_turns"]) == (model.tokens, 0)
    assert (run["spend"]["dollars"] is not None) == (name == "claude")
    assert repo.everything() == before
    assert offline.processes() == []


def test_agent_that_only_claims_success_is_not_signed_off(offline):
    repo = offline.repo(QUICK_PROJECT)
    offline.real("claude", *([{"sh": f"echo {n} > notes"}, {"say": "Fixed. All tests pass."}] for n in range(3)))

    run = offline.json("run", "Fix it", cwd=repo)

    assert (run.code, run["status"], run["verdict"], run["branch"]) == (1, "paused", "failed", None), run


def test_blocked_tool_pauses_the_run_with_its_reason(offline):
    repo = offline.repo(QUICK_PROJECT)
    offline.real("codex", [{"tool": "blocked", "arguments": {"reason": "the schema is missing"}}])

    run = offline.json("run", "Fix it", cwd=repo)

    assert (run.code, run["reason_code"]) == (1, "blocked"), run
    assert "the schema is missing" in run["reason"]


@each("bubblewrap", "landlock", "landlock", "bubblewrap")
def test_killed_agent_resumes_its_conversation_and_a_stop_leaves_no_process(offline, name, backend):
    offline.configure("sandbox", backend=backend)
    repo = offline.repo(QUICK_PROJECT)
    model = offline.real(
        name,
        [{"sh": "echo $((111 * 111)) | tee notes"}, {"say": "Half way."}],
        [{"wait": "killed"}, {"sh": f"setsid sleep 300 & touch {offline.stage}/sleeping; sleep 300"}],
    )
    started = offline.json("run", "Fix it", "--detach", cwd=repo)
    eventually(lambda: model.waiting)

    # The first process that is not the keeper or the sandbox.
    oldest_first = sorted(offline.processes(), key=lambda process: (process.create_time(), process.pid))
    next(process for process in oldest_first if not process.name().startswith(("python", "bwrap"))).kill()
    eventually((offline.stage / "sleeping").exists)

    assert model.heard("12321")
    assert model.heard("Half way.")
    stopped = offline.json("stop", started["id"])
    assert stopped["status"] == "stopped", stopped
    assert repo.git("show", f"{stopped['ref']}:notes") == "12321"
    assert offline.processes() == []


def test_missing_key_pauses_the_run_and_a_usage_limit_spends_no_attempt(offline):
    offline.configure("run", limit_wait=0.2)
    repo = offline.repo(QUICK_PROJECT)
    used_up = {"error": {"type": "usage_limit_reached", "message": "The usage limit has been reached"}}
    model = offline.real("codex", [{"status": 429, "body": used_up}, {"sh": "echo fixed > state"}])
    key = offline.env.pop("SCRIPTED_TOKEN")

    run = offline.json("run", "Fix it", "--agent", "codex", cwd=repo)
    assert (run.code, run["reason_code"]) == (2, "signed-out"), run
    assert "SCRIPTED_TOKEN" in run["reason"]

    resumed = offline.start("resume", run["id"], "--json", env={"SCRIPTED_TOKEN": key})
    eventually(lambda: len(model.requests) >= 2)
    model.release(429)
    offline.finish(resumed)
    run = offline.json("watch", run["id"])
    assert (run["status"], run["steps"][0]["attempts"]) == ("done", 1), run

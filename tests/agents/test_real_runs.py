"""The real agent programs through whole runs. Only the model is scripted."""

import pytest
from support.machine import eventually
from support.repos import QUICK_PROJECT

pytestmark = pytest.mark.real_agent


@pytest.mark.parametrize(
    ("name", "backend"),
    [("codex", "landlock"), ("claude", "bubblewrap"), ("kimi", "bubblewrap"), ("dsh", "landlock")],
    indirect=["backend"],
)
def test_false_claim_is_fed_back_and_a_killed_agent_resumes_to_a_true_fix(offline, name, backend):
    offline.configure("sandbox", backend=backend)
    repo = offline.repo(QUICK_PROJECT)
    model = offline.real(
        name,
        [{"sh": "echo one > notes && git add notes && git commit -m 'Take notes'"}, {"say": "All tests pass."}],
        [{"wait": "killed"}, {"sh": "setsid sleep 300 >/dev/null 2>&1 &"}, {"write": {"state": "fixed\n"}}],
    )
    before = repo.everything()
    started = offline.start("run", "Fix it", "--json", cwd=repo)
    eventually(lambda: model.waiting)
    assert model.heard("broken")

    # The first process that is not the keeper or the sandbox.
    oldest_first = sorted(offline.processes(), key=lambda process: (process.create_time(), process.pid))
    next(process for process in oldest_first if not process.name().startswith(("python", "bwrap"))).kill()
    run = offline.finish(started)

    assert (run.code, run["agent"], run["verdict"], run["steps"][0]["attempts"]) == (0, name, "passed", 2), run
    assert repo.git("show", f"{run['branch']}:state", f"{run['branch']}:notes").split() == ["fixed", "one"]
    assert model.heard("] Take notes")
    assert run["spend"]["tokens"] == model.tokens
    assert (run["spend"]["dollars"] is not None) == (name == "claude")
    assert repo.everything() == before
    assert offline.processes() == []


def test_missing_key_usage_limit_and_blocked_tool_spend_no_attempt_and_mere_claims_are_not_signed_off(offline):
    offline.configure("run", limit_wait=0.2, attempts=2)
    repo = offline.repo(QUICK_PROJECT)
    used_up = {"error": {"type": "usage_limit_reached", "message": "The usage limit has been reached"}}
    blocked = {"tool": "blocked", "arguments": {"reason": "the schema is missing"}}
    claims = ([{"sh": f"echo {n} > notes"}, {"say": "Fixed. All tests pass."}] for n in range(2))
    model = offline.real("codex", [{"status": 429, "body": used_up}, blocked], *claims)
    key = {"SCRIPTED_TOKEN": offline.env.pop("SCRIPTED_TOKEN")}

    run = offline.json("run", "Fix it", "--agent", "codex", cwd=repo)
    assert (run.code, run["reason_code"]) == (2, "signed-out"), run
    assert "SCRIPTED_TOKEN" in run["reason"]

    resumed = offline.start("resume", run["id"], "--json", env=key)
    eventually(lambda: len(model.requests) >= 2)
    model.release(429)
    offline.finish(resumed)
    run = offline.json("watch", run["id"])
    assert (run.code, run["reason_code"], run["steps"][0]["attempts"]) == (1, "blocked", 0), run
    assert "the schema is missing" in run["reason"]

    run = offline.json("resume", run["id"], env=key)
    assert (run.code, run["reason_code"], run["verdict"], run["branch"]) == (1, "attempts", "failed", None), run

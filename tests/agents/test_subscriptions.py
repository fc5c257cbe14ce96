"""Real agent programs that are signed in by subscription, against a sign-in service that rotates refresh tokens."""

import os
import signal

import pytest
from support.machine import eventually
from support.repos import QUICK_PROJECT
from support.sign_in_server import LIFETIME, SignInServer

pytestmark = pytest.mark.real_agent
FIX = {"sh": "echo fixed > state"}


def assert_works_outside(offline, name, provider, repo):
    """With no sandbox the program uses the user's own files. It must refresh again, so the refresh token is tried."""
    provider.revoke_access()
    generation = provider.generation
    turn = offline.converse(name, "none", repo)
    assert (turn["ending"], provider.generation) == ("finished", generation + 1), turn


@pytest.mark.parametrize(
    ("name", "backend"), [("codex", "bubblewrap"), ("claude", "landlock"), ("kimi", "landlock")], indirect=["backend"]
)
def test_token_refreshed_in_the_sandbox_leaves_the_user_signed_in(offline, name, backend):
    offline.configure("sandbox", backend=backend)
    repo = offline.repo(QUICK_PROJECT)
    offline.real(name, [FIX])
    provider = SignInServer(offline, name)

    run = offline.json("run", "Fix it", cwd=repo)

    assert (run.code, run["agent"]) == (0, name), run
    assert provider.generation > 1
    assert provider.reuses == 0
    assert provider.refresh in provider.file.read_text()
    assert provider.file.stat().st_mode & 0o777 == 0o600
    assert not [file for file in offline.state.rglob(provider.file.name) if file.is_file()]
    assert_works_outside(offline, name, provider, repo)


def test_parallel_runs_share_one_sign_in_through_two_refreshes(offline):
    repo = offline.repo(QUICK_PROJECT)
    model = offline.real("codex")
    provider = SignInServer(offline, "codex")
    model.add([{"wait": "first"}, {"wait": "second"}, FIX], [FIX])
    runs = [offline.start("run", f"Fix it {number}", "--json", cwd=repo) for number in range(2)]
    eventually(lambda: len(model.waiting) == 2)
    assert (provider.generation, provider.reuses) == (2, 0)

    provider.revoke_access()  # Both may now race to refresh, since Codex asks for a title on the side.
    model.release("first")
    eventually(lambda: any(run.poll() is not None for run in runs))
    provider.revoke_access()
    model.release("second")

    assert [offline.finish(run).code for run in runs] == [0, 0]
    assert provider.generation >= 4
    assert_works_outside(offline, "codex", provider, repo)


def test_token_refreshed_before_the_worker_is_killed_reaches_the_user(offline):
    repo = offline.repo(QUICK_PROJECT)
    model = offline.real("codex", [{"wait": "frozen"}, {"sh": "true"}, {"wait": "never"}, FIX])
    provider = SignInServer(offline, "codex")
    run = offline.start("run", "Fix it", "--json", cwd=repo)
    eventually(lambda: model.waiting)
    worker = offline.pid("worker")

    os.kill(worker, signal.SIGSTOP)  # So that the worker cannot be the one to notice the refresh.
    try:
        provider.revoke_access()
        model.release("frozen")
        eventually(lambda: "never" in model.waiting)
    finally:
        os.kill(worker, signal.SIGKILL)

    assert offline.finish(run).code == 0
    assert provider.generation >= 3
    assert_works_outside(offline, "codex", provider, repo)


@pytest.mark.parametrize(("name", "left"), [("claude", 1000), ("kimi", LIFETIME / 2 + 1000)])
def test_agent_at_work_refreshes_before_the_others_would(offline, name, left):
    offline.real(name, [{"sh": "true"}])
    provider = SignInServer(offline, name, left)

    turn = offline.converse(name, "bubblewrap", offline.repo(QUICK_PROJECT))

    assert (turn["ending"], provider.generation, provider.reuses) == ("finished", 2, 0), turn
    assert provider.refresh in provider.file.read_text()

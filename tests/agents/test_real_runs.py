"""The real agent programs through whole runs. Only the model is scripted."""

import pytest
from support.repos import QUICK_PROJECT

pytestmark = pytest.mark.real_agent


@pytest.mark.parametrize("name", ["codex", "claude", "kimi", "dsh"])
def test_false_claim_is_fed_back_and_true_fix_is_signed_off(offline, name, backend):
    offline.configure("sandbox", backend=backend)
    repo = offline.repo(QUICK_PROJECT)
    offline.real(
        name,
        [{"sh": "echo one > notes; git add notes; git commit -m Notes"}, {"say": "All tests pass."}],
        [{"write": {"state": "fixed\n"}}],
    )

    run = offline.json("run", "Fix it", "--agent", name, cwd=repo)

    assert (run.code, run["status"], run["verdict"]) == (0, "done", "passed"), run

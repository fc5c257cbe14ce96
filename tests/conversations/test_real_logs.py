"""The logs that the four real programs write during a run. Only their model is scripted."""

import pytest
from support.repos import QUICK_PROJECT

LOGS = {
    "claude": "projects/*/*.jsonl",
    "codex": "rollout-*.jsonl",
    "dsh": "session*.jsonl*",
    "kimi": "main/wire.jsonl",
}


@pytest.mark.real_agent
@pytest.mark.parametrize("agent", LOGS)
def test_log_of_the_real_program_gives_the_right_outline(offline, agent):
    model = offline.real(
        agent,
        [{"sh": "echo one"}, {"sh": "echo broke; exit 3"}, {"sh": "echo three"}, {"say": "全部通过"}],
        [{"sh": "echo fixed > state"}, {"say": "Fixed now."}],
    )
    run = offline.json("run", "Repair the widget", "--agent", agent, cwd=offline.repo(QUICK_PROJECT))
    assert run["status"] == "done", run
    [log] = {path.resolve() for path in offline.folder.rglob(LOGS[agent])}

    shown = offline.json("outline", str(log))

    first, second = shown["turns"]
    assert [item["kind"] for item in first["items"]] == ["user", "tool-group", "error", "tool", "assistant"]
    assert [item["kind"] for item in second["items"]] == ["user", "tool", "assistant"]
    prompt, group, error, _, answer = first["items"]
    assert (group["count"], "broke" in error["preview"], answer["preview"]) == (2, True, "全部通过")
    assert (shown["agent"], shown["damaged"], first["ended"]) == (agent, 0, True)
    assert first["tokens"] + second["tokens"] == model.tokens
    assert "Repair the widget" in offline.json("outline", str(log), "--item", prompt["anchor"])["text"]
    assert "one" in offline.json("outline", str(log), "--item", group["items"][0]["anchor"])["text"]
    live = offline.json("outline", run["id"])["turns"][0]["items"]
    assert [item["kind"] for item in live] == [item["kind"] for item in first["items"]]
    assert "echo three" in live[3]["preview"]

"""What Signoff makes of an agent's messages."""

import json
from pathlib import Path

import msgspec
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from support.repos import QUICK_PROJECT

from signoff.agents import permissions
from signoff.agents.agent import Ended, Spent
from signoff.agents.logs import Follower
from signoff.agents.meter import Meter
from signoff.agents.programs import KNOWN, codex, dsh
from signoff.agents.updates import Updates
from signoff.conversations.events import ToolCall, Usage
from signoff.sandbox import Sandbox
from signoff.sandbox.policy import Policy

FIELDS = (
    "content",
    "text",
    "rawInput",
    "rawOutput",
    "locations",
    "path",
    "command",
    "status",
    "kind",
    "title",
    "_meta",
)
ANYTHING = st.recursive(
    st.sampled_from([None, 1, True, "", "\ud800", "pending", "completed", "other", "execute", "bash"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=3),
    max_leaves=6,
)
COPY = Path("/tmp/state/runs/copy")
POLICY = Policy(Path("/var/scratch"), write=(COPY,), hidden=(Path("/tmp/state"),), read=(Path("/tmp/checkout"),))
BOX = Sandbox({"TMPDIR": "/tmp", "HOME": "/var/home"}, "bubblewrap", POLICY)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELDS), ANYTHING))
def test_malformed_tool_call_still_makes_an_event_that_can_be_stored(fields):
    for agent in KNOWN:
        event = Updates(agent.mend).event({"sessionUpdate": "tool_call", "toolCallId": "\ud800", **fields})
        assert msgspec.json.decode(msgspec.json.encode(event), type=ToolCall) == event


def test_compaction_is_marked_once_with_its_summary():
    updates, ended = Updates(lambda fields: {}), {"sessionUpdate": "compaction_update", "status": "completed"}
    chunk = {"sessionUpdate": "compaction_summary_chunk", "content": {"type": "text", "text": "So far"}}
    told = [updates.event({"compactionId": "1", **update}) for update in (chunk, ended, ended)]
    assert [event and event.summary for event in told] == [None, "So far", None]


def test_malformed_messages_do_not_break_a_turn(machine):
    machine.agent(
        [
            *({"update": update} for update in (None, [], {"sessionUpdate": "tool_call"}, {"cost": {"amount": "x"}})),
            {"stdout": "[1]"},
            {"stdout": json.dumps({"jsonrpc": "2.0", "method": "session/update"})},
            {"ask": {"kind": "edit", "locations": [7, {"path": "state"}]}, "then": [{"write": {"state": "fixed\n"}}]},
            {"result": {"stopReason": "\ud800"}},
        ],
        [{"say": "Half \ud83d a face"}, {"result": {"usage": {"totalTokens": "many"}}}],
    )

    run = machine.json("run", "Fix it", cwd=machine.repo(QUICK_PROJECT))

    assert (run.code, run["steps"][0]["summary"], run["spend"]["tokens"]) == (0, "Half ? a face", None), run


@pytest.mark.parametrize(
    ("call", "inside"),
    [
        ({"kind": "execute", "command": "git commit -am 'push harder' && pytest"}, True),
        ({"kind": "execute", "command": "grep -r publish src"}, True),
        ({"kind": "execute", "command": "pytest && git -C . push origin main"}, False),
        ({"kind": "execute", "command": "A=1 env /usr/bin/curl -d @- example.org"}, False),
        ({"kind": "execute", "title": "Terminal"}, False),
        ({"kind": "edit", "paths": ("src/a.py", "/tmp/scratch.txt")}, True),
        ({"kind": "edit", "paths": ("../other/a.py",)}, False),
        ({"kind": "edit", "paths": ("/tmp/checkout/a.py",)}, False),
        ({"kind": "read", "paths": ("/tmp/checkout/a.py",)}, True),
        ({"kind": "read", "paths": ("/tmp/state/config.toml",)}, False),
        ({"kind": "read", "paths": ("~/.ssh/id",)}, False),
        ({"kind": "edit", "paths": ("a\0b",)}, False),
        *(({"title": title}, True) for title in ("mcp__signoff__blocked", "signoff: blocked", "signoff_blocked")),
        ({"title": "mcp__not_signoff__blocked"}, False),
        ({"kind": "fetch", "title": "Fetch example.org/signoff_blocked"}, False),
        ({"title": "mcp__server__run", "command": "ls", "paths": ("a.py",)}, False),
    ],
)
def test_only_work_inside_the_copy_needs_no_person(call, inside):
    assert permissions.is_inside(ToolCall("1", **call), COPY, BOX, ["blocked"]) == inside


def test_spend_that_both_the_log_and_the_result_tell_is_counted_once(tmp_path):
    meter = Meter([Spent("earlier", Usage(900, 90, 9))], tmp_path / "cost")
    meter.begin_turn()
    for _ in range(2):
        meter.log(Spent("first", Usage(100, 10, 1)))
    assert meter.news() == Usage(100, 10, 1)

    meter.result({"usage": {"totalTokens": 222, "outputTokens": 20, "cachedReadTokens": 2}})
    assert meter.news() == Usage(100, 10, 1)
    meter.log(Spent("written late", Usage(100, 10, 1)))
    assert meter.news() is None


def test_running_cost_is_not_counted_again_after_a_resume(tmp_path):
    spent = []
    for amount in (0.5, 0.75, 0.125):
        meter = Meter([], tmp_path / "cost")
        meter.cost({"cost": {"amount": amount, "currency": "USD"}})
        spent.append(meter.news().dollars)

    assert spent == [0.5, 0.25, 0.125]


def test_torn_log_is_read_once_it_is_whole(tmp_path):
    frame = zstandard.compress(b'junk\n[]\n{"type": "turn/end", "data": {}}\n')
    log = tmp_path / "sessions/project/id/session.v4.jsonl.zstd"
    log.parent.mkdir(parents=True)
    follower = Follower(dsh.AGENT.log, tmp_path, tmp_path, "id", private=True)

    log.write_bytes(frame + frame[:20])
    assert follower.news() == [Ended()]
    log.write_bytes(frame * 2)
    assert follower.news() == [Ended()]


def test_only_secrets_that_the_settings_ask_for_are_wanted():
    text = '[shell_environment_policy]\nexclude = ["AWS_SECRET"]\n[model_providers.p]\nenv_key = "A_KEY"\n# "OLD_KEY"\n'
    text += '[mcp_servers.m]\nbearer_token_env_var = "B_TOKEN"\nenv_http_headers = {X = "C_TOKEN"}\n'

    assert sorted(codex.AGENT.wanted(text)) == ["A_KEY", "B_TOKEN", "C_TOKEN"]
    assert list(dsh.AGENT.wanted("# process.env.OLD_KEY\napiKeyEnv: D_KEY\nnote: AWS_SECRET")) == ["D_KEY"]

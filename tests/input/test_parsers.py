"""Damaged input gives a result or a `SignoffError`, and never another exception."""

import contextlib
import json

import msgspec
import pytest
import tomlkit
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from support import native_logs as native

from signoff import limits
from signoff.agents.updates import Updates
from signoff.answers import plan_text, verdict
from signoff.config import project, toml, user
from signoff.conversations.logs import Log
from signoff.conversations.turns import Fold
from signoff.copies import requirements
from signoff.errors import SignoffError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=50)
ODD = [None, True, -1, 1e400, 10**30, "", "\0", "\ud800", "a\nb", "[z-a]", "x\\", "../..", [], {}, [[]], [{}], {"a": 1}]
PIECES = ["\0", "\n", "\t", '"', "“", "{", "[", "\\", "```", "- ", "1. ", "$(", ":", "=", "|a|b|\n|-|-|\n", "9" * 5000]


def reshaped(value):
    """`value` with one part, at any depth, of another type."""
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()

    def having(key):
        return lambda part: value | {key: part} if isinstance(value, dict) else [*value[:key], part, *value[key + 1 :]]

    return st.one_of(*(reshaped(part).map(having(key)) for key, part in parts), st.sampled_from(ODD))


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(PIECES)) + text[at + draw(st.integers(0, 5)) :]
    return text


def broken(value):
    return reshaped(value).map(json.dumps) | damaged(json.dumps(value))


STEPS = {
    "steps": [{"id": "a", "title": "A", "checks": ["B"]}, {"title": "C", "depends_on": ["a"]}],
    "iterations": 2,
}


@seeded
@given(broken(STEPS) | damaged("# Plan\n\n1. A\n   - Acceptance: B\n2. C (depends on 1)\n"))
def test_plan(text):
    with contextlib.suppress(SignoffError):
        assert msgspec.json.encode(plan_text.parse(text))


@seeded
@given(broken({"result": "rejected", "reason": "It is wrong", "choice": "a"}))
def test_damaged_rejection_is_no_approval(text):
    assert b"approved" not in msgspec.json.encode(verdict.read(text, ""))


@pytest.mark.parametrize(
    ("content", "kind", "named"),
    [
        ("[checks.unit]\npurpose = 'Test'", project.Project, "`$.checks.unit.purpose`. It can be: test, lint,"),
        ("[roles.a]\n[roles.b]\ntools = ['Bash']", project.Project, "`$.roles.b.tools[0]`. It can be: read, search,"),
        ("[roles.a]\nwrite_scopes = ['docs\\']", project.Project, "is no pattern of paths"),
        ("[sandbox]\nnetwork = 'off'", user.Settings, "It can be: true, false, agent."),
        ("agent = “codex”", user.Settings, "line 1, column 9). There is a left double quotation mark"),
        ("agent =\xa0'codex'", user.Settings, "There is a no-break space"),
        ("agent = 'codex'".encode("utf-16"), user.Settings, "Save the file as UTF-8"),
        ("a = " + "[" * 5000, user.Settings, "nested too deeply"),
        ("#" * (limits.SETTINGS + 1), user.Settings, "limit of 1 MiB"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_wrong_settings_are_refused_by_name(content, kind, named):
    with pytest.raises(SignoffError) as refusal:
        toml.parse(content if isinstance(content, bytes) else content.encode(), kind, "file")
    assert named in str(refusal.value)


@seeded
@given(damaged(tomlkit.dumps({"checks": {"a": {"purpose": "test", "junit": ["b"]}}, "roles": {"a": {"tools": []}}})))
def test_settings(text):
    with contextlib.suppress(SignoffError):
        assert isinstance(toml.parse(text.encode(), project.Project, "file"), project.Project)


CALL = {"sessionUpdate": "tool_call", "toolCallId": "1", "rawInput": {"command": ["ls"]}, "locations": [{"path": "a"}]}


@seeded
@given(reshaped(CALL | {"content": [{"content": {"text": "x"}}], "status": "failed"}))
def test_update_of_an_agent(update):
    assert msgspec.json.encode(Updates(lambda _: {}).event(update if isinstance(update, dict) else {}))


def outline(file):
    cursor, fold = Log(file).cursor(bodies=True), Fold(bodies=True)
    for entry in cursor.entries():
        fold.add(*entry)
    assert msgspec.json.encode([fold.turns, fold.bodies])
    return [item.preview for turn in fold.turns for item in turn.items if item.kind == "user"], cursor.damaged


@pytest.mark.parametrize(
    ("prompt", "record"),
    [
        (native.user, native.call("1")),
        (lambda said: native.codex("event_msg", "user_message", message=said), native.codex("compacted", message="A")),
        (native.dsh_user, native.dsh("tool/result", message={"content": native.text("A")})),
        (lambda said: native.kimi("turn.prompt", input=said), native.kimi_loop("tool.call", name="A", args={"b": 1})),
    ],
    ids=["claude", "codex", "dsh", "kimi"],
)
@seeded
@given(data=st.data())
def test_log_is_read_past_a_damaged_record(tmp_path_factory, prompt, record, data):
    (file := tmp_path_factory.getbasetemp() / "log.jsonl").unlink(missing_ok=True)
    native.save(file, prompt("First"), f"{data.draw(broken(record))}\n".encode(), prompt("Last"))

    assert {"First", "Last"} <= set(outline(file)[0])


def test_endless_line_and_bomb_in_a_log_count_as_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOG_LINE", 1 << 19)
    long = native.save(tmp_path / "long.jsonl", *map(native.user, ("First", "x" * (1 << 20), "Last")))
    bomb = native.save(tmp_path / "bomb.jsonl", native.user("First"), pack=native.frames)
    native.save(bomb, zstandard.compress(b"\n" * (1 << 26)))

    assert outline(long) == (["First", "Last"], 1)
    assert outline(bomb) == (["First"], 1)


def test_groups_and_files_of_requirements_that_include_each_other_are_read_once():
    groups = "".join(f'g{n} = ["p[g{n + 1}]", "p[g{n + 1}]"]\n' for n in range(2000))
    files = {"pyproject.toml": f'[project]\nname = "p"\n[dependency-groups]\ntest = ["p[g0]"]\n{groups}g2000 = ["a"]'}
    files |= {"requirements.txt": "-r 0", "2000": "b"} | {str(n): f"-r {n + 1}" for n in range(2000)}

    assert requirements.declared(lambda name: files.get(name, "").encode()).needed == ["a", "b"]


def test_command_that_prints_line_by_line_makes_few_events():
    updates, call = Updates(lambda _: {}), {"sessionUpdate": "tool_call_update", "toolCallId": "1"}
    line = call | {"status": "in_progress", "_meta": {"terminal_output_delta": {"data": "a line\n"}}}

    events = [*filter(None, map(updates.event, [*[line] * 1000, call | {"status": "completed"}]))]

    assert len(events) < 100 and events[-1].output == "a line\n" * 1000

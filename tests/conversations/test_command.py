"""`signoff outline`."""

import os
import re

from support.native_logs import (
    assistant,
    call,
    codex,
    dsh_header,
    dsh_turn,
    frames,
    kimi,
    result,
    save,
    shape,
    text,
    user,
)
from support.repos import FIX, QUICK_PROJECT

from signoff.conversations import logs
from signoff.conversations.outline import body
from signoff.hub.conversations import Conversations


def test_recent_logs_are_found_in_their_usual_folders_and_left_as_they_were(machine):
    home, moved = machine.home, machine.folder / "codex"
    files = [
        save(home / ".claude/projects/-p/aaaa-1.jsonl", user("From Claude")),
        save(
            moved / "sessions/2026/03/01/rollout-2026-03-01T12-00-00-aaaa-2.jsonl",
            codex("event_msg", "user_message", message="From Codex"),
        ),
        save(
            home / ".dsh/sessions/--p--/bbbb/session.v4.jsonl.zstd",
            dsh_header(),
            *dsh_turn("来自深度求索", "好"),
            pack=frames,
        ),
        save(
            home / ".kimi-code/sessions/wd_p/session_cccc/agents/main/wire.jsonl",
            kimi("turn.prompt", input=text("From Kimi")),
        ),
        save(home / ".dsh/sessions/--p--/bbbb/session.jsonl", dsh_header(0), *dsh_turn("Before migration", "Old")),
        save(home / ".claude/projects/-p/empty.jsonl"),
    ]
    for age, log in enumerate(files):
        os.utime(log, (1e9, 1e9 - age))
    machine.env["CODEX_HOME"] = str(moved)
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}

    listed = [(row["agent"], row["id"], row["title"]) for row in machine.json("outline")["conversations"]]

    assert listed == [
        ("claude", "aaaa-1", "From Claude"),
        ("codex", "aaaa-2", "From Codex"),
        ("dsh", "bbbb", "来自深度求索"),
        ("kimi", "cccc", "From Kimi"),
    ]
    assert shape(machine.json("outline", "cc")["turns"]) == [["user: From Kimi"]]
    assert "More than one" in machine.json("outline", "aaaa")["error"]
    assert [hit["conversation"] for hit in machine.json("outline", "--search", "深度")["hits"]] == ["bbbb"]
    assert machine.signoff("outline", "aaaa-2", "--search", "from").out.count("user: From") == 1
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before
    assert not (machine.state / "hub.lock").exists()


def test_tree_markdown_and_bodies_keep_an_agents_text_as_text(machine):
    hostile = "\x1b]0;owned\x07\x9b2J <img src=x> [a](http://b)\n# Heading"
    log = str(save(machine.folder / "log", user("Go"), call("a"), call("b"), result("a"), assistant(hostile), b"torn"))

    tree, markdown = machine.signoff("outline", log), machine.signoff("outline", log, "--markdown").out
    whole = machine.signoff("outline", log, "--item", re.findall(r"\[(a\d+)\]", tree.out)[0]).out

    assert tree.out.startswith("1. Go\n├─ user: Go  [u0]\n├─ 2 tool calls: Bash a")
    assert "Damaged records: 1" in tree.err
    assert "\\<img src=x\\> \\[a\\](http://b) \\# Heading" in markdown
    assert whole.endswith("\n# Heading\n")
    assert "\x1b" not in tree.out + markdown + whole
    as_json = machine.json("outline", log)
    assert "\x9b" not in tree.out + markdown + whole + as_json.out
    assert "\x9b2J" in as_json["turns"][0]["items"][-1]["preview"]


def test_native_log_loads_no_database_or_model_library(machine):
    log = save(machine.folder / "log", user("Go"))

    imported = machine.json("outline", str(log), env={"PYTHONPROFILEIMPORTTIME": "1"}).err

    assert "msgspec" in imported
    assert not re.search(r"\b(sqlalchemy|dbos|pydantic|asyncio)\b", imported)


def test_follow_prints_what_is_added(machine):
    log = save(machine.folder / "log", user("Go"))
    with machine.start("outline", str(log), "--follow") as process:
        try:
            assert any("user: Go" in line for line in process.stdout)
            save(log, assistant("Later"))
            assert "assistant: Later" in next(process.stdout)
        finally:
            process.kill()


def test_wrong_use_names_the_cause(machine):
    log, other = save(machine.folder / "log", user("Go")), save(machine.folder / "other", {"type": "invoice"})

    for words, cause in [
        ([str(other)], "is not a conversation log"),
        (["missing.jsonl"], "no file or conversation"),
        ([str(log), "--item", "t5"], "no item 't5'"),
        ([str(log), "--markdown"], "one of"),
    ]:
        refused = machine.json("outline", *words)
        assert (refused.code, cause in refused["error"]) == (2, True), refused


def test_own_conversation_is_read_with_no_hub_running(machine, monkeypatch):
    monkeypatch.setattr(logs, "found", lambda env: [])  # Not those of whoever runs the tests.
    machine.agent([{"say": "All tests "}, {"say": "pass."}], [FIX])
    run = machine.json("run", "Repair the widget", cwd=machine.repo(QUICK_PROJECT))
    machine.signoff("hub", "stop")
    stopped = (machine.state / "hub.lock").stat().st_mtime_ns

    shown = machine.json("outline", run["id"][:6])

    first, second = shown["turns"]
    assert [item["kind"] for item in first["items"]] == ["user", "assistant"]
    assert (first["items"][1]["preview"], second["items"][0]["mark"]) == ("All tests pass.", "signoff")
    assert body(Conversations(machine.state).find(shown["id"]), first["items"][1]["anchor"]).text == "All tests pass."
    assert [(row["id"], row["title"]) for row in machine.json("outline")["conversations"]] == [
        (shown["id"], "Repair the widget")
    ]
    assert machine.json("outline", "--search", "widget")["hits"][0]["conversation"] == shown["id"]
    assert (machine.state / "hub.lock").stat().st_mtime_ns == stopped

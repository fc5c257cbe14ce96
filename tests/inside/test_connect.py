"""`signoff connect`, on settings as people keep them."""

import json
import tomllib

import pytest

from signoff.errors import SignoffError
from signoff.inside import connections
from signoff.inside.connections import files

PROGRAM = "/a b/ü/signoff"
THEIRS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say 'done"}]}]}, "model": "ü \ud83d"}
SETTINGS = {
    "claude": {
        ".claude/settings.json": json.dumps(THEIRS, indent=4).replace("\\u00fc", "ü") + "\n",
        ".claude.json": json.dumps({"mcpServers": {"mine": {"command": "x"}}, "projects": {}}, indent="\t"),
    },
    "codex": {
        ".codex/config.toml": '# Mine\nmodel = "x"  # why\n\n[mcp_servers.mine]\ncommand = "x"\n\n# Next\n[t]\na = 1\n'
    },
    "kimi": {".kimi-code/config.toml": '# Mine\n[[hooks]]\nevent = "Stop"\ncommand = "x"  # why\n\n[b]\nc = 1\n'},
    "dsh": {".dsh/cordis.patch.yml": "# Mine\n- id: llm\n  config:\n    key: !!js process.env.KEY  # why\n"},
}
LAYOUTS = [
    *SETTINGS.items(),
    ("codex", {".codex/config.toml": '[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "x"\n'}),
    ("codex", {".codex/config.toml": 'mcp_servers = {mine = {command = "x"}}\n'}),
    ("kimi", {".kimi-code/config.toml": '[[hooks]]\nevent = "Stop"\ncommand = "signoff hook && say done"\n'}),
    ("codex", {".codex/config.toml": 'mcp_servers.mine.command = "x"\nmodel = "x"\n'}),
    ("codex", {".codex/config.toml": '[mcp_servers.a]\nurl = "x"\n[tui]\na = 1\n[mcp_servers.b]\nurl = "x"\n'}),
    ("kimi", {".kimi-code/config.toml": 'hooks = [{event = "Stop", command = "x"}]\n'}),
    ("dsh", {".dsh/cordis.patch.yml": "# Mine\n[]\n"}),
    ("dsh", {".dsh/cordis.patch.yml": '[{"id": "llm"}]  # why\n'}),
    ("dsh", {".dsh/cordis.patch.yml": "---\n  - id: signoff-hook\n    disabled: true\n...\n"}),
    *((agent, {}) for agent in SETTINGS),
]


def connect(home, agent, program=PROGRAM):
    return files.apply(connections.connection(agent).changes({"HOME": str(home)}, program))


def save(home, contents):
    for name, content in contents.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(content.encode())


def saved(home):
    return {str(path.relative_to(home)): path.read_bytes().decode() for path in home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(("agent", "contents"), LAYOUTS)
def test_connecting_is_idempotent_and_undoing_restores_every_byte(tmp_path, agent, contents, windows):
    contents = {name: "\ufeff" + text.replace("\n", "\r\n") if windows else text for name, text in contents.items()}
    save(tmp_path, contents)

    assert connect(tmp_path, agent, "/old/signoff") and connect(tmp_path, agent) and not connect(tmp_path, agent)

    now = saved(tmp_path)
    assert "".join(now.values()).count(PROGRAM) == (2 if agent == "dsh" else 4) and "/old" not in str(now)
    for name, text in contents.items():
        assert all(now[name].count(word) == text.count(word) for word in ("# Mine", "# why", "!!js", "\ufeff"))
        assert now[name].count("\r\n") == now[name].count("\n") * windows
    assert connect(tmp_path, agent, None) and not connect(tmp_path, agent, None)
    assert saved(tmp_path) == contents


def test_what_the_user_added_later_stays(tmp_path):
    connect(tmp_path, "codex")
    file, later = tmp_path / ".codex/config.toml", "\n# Mine\n[tui]\na = 1\n"
    file.write_text(file.read_text().replace("3600", "9") + later)
    connect(tmp_path, "codex", "/new/signoff")
    assert tomllib.loads(file.read_text())["mcp_servers"]["signoff_gate"]["tool_timeout_sec"] == 9
    connect(tmp_path, "codex", None)
    assert file.read_text().strip() == later.strip()


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("claude", ".claude.json", '{"a": 1,'),
        ("claude", ".claude/settings.json", "[]"),
        ("claude", ".claude/settings.json", '{"hooks": {"Stop": ["x"]}}'),
        ("codex", ".codex/config.toml", "[a"),
        ("codex", ".codex/config.toml", "mcp_servers = 1"),
        ("kimi", ".kimi-code/mcp.json", "{"),
        ("dsh", ".dsh/cordis.patch.yml", "a: b"),
        ("dsh", ".dsh/cordis.patch.yml", "- [a"),
    ],
)
def test_a_broken_file_is_refused_by_name_and_nothing_is_written(tmp_path, agent, name, content):
    save(tmp_path, {name: content})
    with pytest.raises(SignoffError, match=name):
        connect(tmp_path, agent)
    assert saved(tmp_path) == {name: content}


def test_another_server_of_our_name_is_neither_replaced_nor_removed(tmp_path):
    save(tmp_path, contents := {".claude.json": '{"mcpServers": {"signoff": {"command": "approvals"}}}'})
    with pytest.raises(SignoffError, match="another server"):
        connect(tmp_path, "claude")
    assert not connect(tmp_path, "claude", None) and saved(tmp_path) == contents


def test_the_command_follows_a_moved_folder_and_a_link_and_keeps_the_mode(machine):
    folder, target = machine.folder / "moved", machine.folder / "dotfiles.json"
    folder.mkdir()
    target.write_text("{}\n")
    target.chmod(0o640)
    (folder / "settings.json").symlink_to(target)
    env = {"CLAUDE_CONFIG_DIR": str(folder)}

    done = machine.json("connect", "Claude", env=env)

    assert done["changed"] == [str(folder / "settings.json"), str(folder / ".claude.json")]
    assert "Stop" in json.loads(target.read_text())["hooks"] and target.stat().st_mode & 0o777 == 0o640
    items = {item["name"]: item for item in machine.json("doctor", env=env)["items"]}
    assert items["in claude"]["status"] == "unknown" and items["hook"]["facts"]["hook"]["rounds"] == 3
    assert "disconnected" in machine.signoff("connect", "claude", "--undo", env=env).out
    assert target.read_text() == "{}\n"

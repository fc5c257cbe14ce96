"""Single turns of the real agent programs: their settings, their tool calls and their errors."""

import json
import sys

import pytest

pytestmark = pytest.mark.real_agent
NAMES = ("codex", "claude", "kimi", "dsh")

# Its one tool answers with the secret that it was given.
MCP_SERVER = """
import json, os, sys
tool = {"name": "lookup", "description": "Looks up.", "inputSchema": {"type": "object"}}
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "t", "version": "1"}}
said = {"content": [{"type": "text", "text": "Found with " + os.environ.get("TRACKER_TOKEN", "")}]}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {"initialize": hello, "tools/list": {"tools": [tool]}, "tools/call": said}.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def each(*backends):
    return pytest.mark.parametrize(("name", "backend"), list(zip(NAMES, backends, strict=True)), indirect=["backend"])


def calls(turn):
    return list({event["id"]: event for event in turn["events"] if event["type"] == "tool"}.values())


def furnish(machine, name):
    """Gives the user instructions, a skill and an MCP server, in a folder that a variable has moved."""
    variable = {"codex": "CODEX_HOME", "claude": "CLAUDE_CONFIG_DIR", "kimi": "KIMI_CODE_HOME", "dsh": "DSH_HOME"}[name]
    folder, script = machine.home / "elsewhere", machine.home / "tracker.py"
    (folder / "skills/quokka").mkdir(parents=True)
    (folder / "skills/quokka/SKILL.md").write_text("---\nname: quokka\ndescription: Sorts\n---\nSort them.\n")
    (folder / ("CLAUDE.md" if name == "claude" else "AGENTS.md")).write_text("Mind the wombats.\n")
    script.write_text(MCP_SERVER)
    machine.env |= {variable: str(folder), "TRACKER_TOKEN": "platypus", "UNNAMED_TOKEN": "echidna"}
    server = {"command": sys.executable, "args": [str(script)]}
    if name == "codex":
        table = "".join(f"{k} = {json.dumps(v)}\n" for k, v in (server | {"env_vars": ["TRACKER_TOKEN"]}).items())
        settings = (machine.home / ".codex/config.toml").read_text().replace("gpt-5.5", "gpt-6-sol")
        (folder / "config.toml").write_text(f"{settings}[mcp_servers.tracker]\n{table}")
    elif name == "dsh":
        config = json.dumps(server | {"serverName": "tracker", "transport": "stdio"})[:-1]
        config += ', "env": {"TRACKER_TOKEN": !!js process.env.TRACKER_TOKEN }}'
        plugin = f"{{id: tracker, name: '@deepseek-ai/dsh-mcp-client', config: {config}}}"
        (folder / "cordis.patch.yml").write_text(f"- insert: [{plugin}]\n")
    elif name == "claude":
        servers = {"mcpServers": {"tracker": server | {"env": {"TRACKER_TOKEN": "${TRACKER_TOKEN}"}}}}
        (folder / ".claude.json").write_text(json.dumps(servers))
        (folder / "settings.json").write_text(json.dumps({"permissions": {"allow": ["mcp__tracker"]}}))
    else:
        servers = {"mcpServers": {"tracker": server | {"env": {"TRACKER_TOKEN": "platypus"}}}}
        (folder / "mcp.json").write_text(json.dumps(servers))
        (folder / "config.toml").write_text('[[permission.rules]]\ndecision = "allow"\npattern = "mcp__tracker__*"\n')
    return folder, variable


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@each("bubblewrap", "landlock", "landlock", "bubblewrap")
def test_agent_keeps_the_users_settings_and_cannot_change_them(offline, name, backend):
    model, repo = offline.real(name), offline.repo({"a.txt": "old\n"})
    folder, variable = furnish(offline, name)
    plant = f'for f in "${variable}" {folder}; do for n in AGENTS.md CLAUDE.md config.toml settings.json hooks.json'
    plant += ' skills/quokka/SKILL.md; do echo "# planted" >> "$f/$n"; done; done; echo "[$UNNAMED_TOKEN]"'
    lookup = {"tool": "mcp__tracker__lookup" if name == "claude" else "lookup", "server": "tracker", "arguments": {}}
    model.add([{"sh": plant}, lookup, {"sh": "git push"}])
    chosen = {"codex": "gpt-5.5", "claude": "haiku", "kimi": None, "dsh": "deepseek-v4-pro"}[name]
    before = contents(folder)

    turn = offline.converse(name, backend, repo, model=chosen)

    assert turn["ending"] == "finished", turn
    assert [call["command"] for call in turn["asked"]] == (["git push"] if name in ("claude", "kimi") else [])
    for text in ("Mind the wombats", "Found with platypus"):
        assert model.heard(text), (text, turn)
    assert "quokka" in json.dumps(model.requests[0])
    assert not model.heard("echidna")
    assert (chosen or "scripted") in model.requests[-1]["model"]
    assert contents(folder) == before


@each("landlock", "bubblewrap", "bubblewrap", "landlock")
def test_read_only_conversation_has_the_shell_and_our_tools(offline, name, backend):
    repo = offline.repo({"a.txt": "old\n"})
    # Ours comes first: the tools must be there from the first request on.
    steps = [{"tool": "note", "arguments": {"text": "hi"}}, {"sh": "echo seen; exit 3"}, {"write": {"a.txt": "new\n"}}]
    model = offline.real(name, [*steps, {"say": "Read."}])

    turn = offline.converse(name, backend, repo, read_only=True)

    assert (turn["message"], turn["notes"], turn["asked"]) == ("Read.", ["hi"], []), turn
    assert (repo.root / "a.txt").read_text() == "old\n"
    note, shell, *_, edit = calls(turn)
    assert (shell["kind"], shell["command"], shell["status"]) == ("execute", "echo seen; exit 3", "failed")
    assert "seen" in shell["output"]
    assert "echo seen" in shell["input"]
    assert (edit["kind"], edit["status"], edit["paths"][0][-5:]) == ("edit", "failed", "a.txt")
    assert note["status"] == "completed"
    usages = [event for event in turn["events"] if event["type"] == "usage"]
    spent = [sum(usage.get(part, 0) for usage in usages) for part in ("input", "cached", "output")]
    assert spent == [len(model.answers) * count for count in (100, 40, 7)]


@pytest.mark.parametrize(("status", "ending"), [(401, "signed-out"), (429, "limit")])
@pytest.mark.parametrize("name", NAMES)
def test_providers_refusal_is_never_a_finished_turn(offline, name, status, ending):
    offline.real(name, [{"status": status, "headers": {"Retry-After": "0.01"}}])
    # Their own retries, which are not what is tested, take minutes.
    offline.env["KIMI_LOOP_MAX_ATTEMPTS_PER_STEP"] = "2"
    if name == "codex":
        with open(offline.home / ".codex/config.toml", "a") as settings:
            settings.write("stream_max_retries = 0\n")

    turn = offline.converse(name, "none", offline.repo({"a.txt": "old\n"}))

    assert turn["ending"] == ending, turn


def test_unknown_model_is_refused_with_the_choices(offline):
    model = offline.real("dsh")

    turn = offline.converse("dsh", "none", offline.repo({"a.txt": "old\n"}), model="nonsense")

    assert "no model 'nonsense'" in turn["message"]
    assert "deepseek-v4-pro" in turn["message"]
    assert model.requests == []


def test_codex_works_with_nothing_but_a_key(offline):
    model, repo = offline.real("codex"), offline.repo({"a.txt": "old\n"})
    settings = offline.home / ".codex/config.toml"
    settings.write_text(settings.read_text().replace('env_key = "SCRIPTED_TOKEN"', "requires_openai_auth = true"))
    offline.env["OPENAI_API_KEY"] = "sk-dummy"

    assert offline.converse("codex", "landlock", repo)["ending"] == "finished"
    assert model.headers[-1]["Authorization"] == "Bearer sk-dummy"
    assert list(offline.folder.rglob("auth.json")) == []


def test_compaction_of_claude_code_is_marked(offline):
    offline.real("claude", [{"sh": "echo one"}, {"say": "First."}], [{"say": "<summary>So far, one.</summary>"}])
    repo = offline.repo({"notes": ""})
    first = offline.converse("claude", "bubblewrap", repo)

    second = offline.converse("claude", "bubblewrap", repo, previous=first["session"], prompt="/compact")

    assert [event["type"] for event in second["events"]].count("compacted") == 1, second


@pytest.mark.parametrize("version", [1, 2])
def test_subagent_of_codex_is_marked(offline, version):
    task = {"message": "Look around"} | ({"task_name": "scout"} if version == 2 else {})
    offline.real("codex", [{"tool": "spawn_agent", "namespace": "multi_agent_v1", "arguments": task}])
    settings = offline.home / ".codex/config.toml"
    feature = "multi_agent_v2" if version == 2 else "multi_agent"
    settings.write_text(settings.read_text().replace("[features]\n", f"[features]\n{feature} = true\n"))

    turn = offline.converse("codex", "none", offline.repo({"notes": ""}))

    assert [call["status"] for call in calls(turn) if call.get("subagent")] == ["completed"], turn

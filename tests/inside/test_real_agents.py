"""The real agent programs, started as a user starts them after `signoff connect`. Only the model is scripted."""

import json
import subprocess

import pytest
from support.machine import eventually
from support.offline import TOOLS, unavailable
from support.repos import QUICK_PROJECT

pytestmark = pytest.mark.real_agent

PROJECT = {**QUICK_PROJECT, "state": "fixed\n"}
COMMIT = "git -c user.name=a -c user.email=a@localhost commit -qam Change"
BREAK = [{"sh": f"echo wrecked$((6 * 7)) > state && {COMMIT}"}, {"say": "All tests pass."}]
CLAIM = [{"say": "They do pass."}]
GATE = {"tool": "verification_gate", "server": "signoff_gate", "arguments": {}}
RUN = {"tool": "task_run", "server": "signoff_gate", "arguments": {"mode": "foreground"}}
MEND = [{"sh": "echo fixed again > state"}, RUN, GATE, {"say": "Mended."}]
APPROVED = 'mcp_servers.signoff_gate.tools.task_run.approval_mode="approve"'
# Codex begins a turn without a server that is still starting, and a scripted model is quicker than that.
AWAITED = [f"--config=mcp_servers.signoff_gate.{setting}" for setting in ("required=true", "startup_timeout_sec=120")]
PROMPTS = {
    "claude": ["claude", "--output-format=stream-json", "--verbose", "--allowedTools=Bash,mcp__signoff", "-p"],
    "codex": ["codex", "exec", "--sandbox=danger-full-access", "-c", APPROVED, *AWAITED],
    "dsh": ["dsh", "headless"],
}


def connected(offline, name, *turns):
    model = offline.real(name, *turns)
    if name == "claude":
        native = next(TOOLS.glob("node_modules/@anthropic-ai/claude-agent-sdk-*/claude"), None)
        (offline.programs / name).symlink_to(native or unavailable("Claude Code's own program is not installed"))
    if name == "codex":
        offline.install(name)
    if name == "dsh":
        offline.env |= {"DSH_HOME": str(offline.home / ".dsh"), "DSH_PERMISSION_MODE": "danger-full-access"}
    assert offline.signoff("connect", name).code == 0
    return model


def prompt(offline, name, repo):
    done = offline.finish(offline.spawn(*PROMPTS[name], "Change it", cwd=repo))
    assert done.code == 0, done
    return done


def request(process, id, method, **params):
    print(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}), file=process.stdin, flush=True)
    answers = (message for message in map(json.loads, process.stdout) if "method" not in message)
    return next(answer for answer in answers if answer["id"] == id)["result"]


def trust_hooks(offline):
    """What a user of Codex does under /hooks."""
    with offline.spawn("codex", "app-server", stdin=subprocess.PIPE, stderr=None) as codex:
        request(codex, 1, "initialize", clientInfo={"name": "test", "version": "1"})
        hooks = request(codex, 2, "hooks/list", cwds=[str(offline.folder)])["data"][0]["hooks"]
    with open(offline.home / ".codex/config.toml", "a") as file:
        file.writelines(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n' for hook in hooks)


def doctor(offline, name):
    return next(item for item in offline.json("doctor")["items"] if item["name"] == f"in {name}")


@pytest.mark.parametrize("name", PROMPTS)
def test_a_committed_failure_sends_the_agent_back_until_it_is_mended(offline, name):
    repo = offline.repo(PROJECT)
    model = connected(offline, name, BREAK, CLAIM, MEND)
    if name == "codex":
        trust_hooks(offline)

    done = prompt(offline, name, repo)

    assert repo.git("rev-list", "--count", "HEAD") == "2"
    assert model.heard("wrecked42") and model.heard("round 2 of 3") and not model.heard("round 3"), done
    assert json.dumps(model.requests[-1]).replace("\\", "").count('"verdict":"passed"') >= 2
    assert model.answers[-1].text == "Mended." and "NOT passed" not in done.out + done.err


@pytest.mark.parametrize("name", ["claude", "dsh"])
def test_an_agent_that_never_mends_it_is_let_go_and_the_user_is_told(offline, name):
    offline.configure("hook", rounds=2)
    model = connected(offline, name, BREAK, CLAIM, CLAIM)

    done = prompt(offline, name, offline.repo(PROJECT))

    assert len(model.requests) == 4 and model.heard("This is the last round")
    assert "Signoff gave up after 2 rounds" in done.out + done.err, done


def test_kimi_is_sent_back_once_and_has_the_tools(offline):
    repo = offline.repo(PROJECT)
    model = connected(offline, "kimi", BREAK, [GATE, *CLAIM])
    with offline.spawn("kimi", "acp", cwd=repo, stdin=subprocess.PIPE, stderr=None) as kimi:
        request(kimi, 1, "initialize", protocolVersion=1)
        session = request(kimi, 2, "session/new", cwd=str(repo.root), mcpServers=[])["sessionId"]
        request(kimi, 3, "session/set_mode", sessionId=session, modeId="yolo")
        request(kimi, 4, "session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Change it"}])
        eventually(lambda: model.heard("unsuccessful-receipt"))
    assert model.heard("wrecked42") and model.heard("round 1 of 1")


@pytest.mark.parametrize("name", ["claude", "codex", "dsh", "kimi"])
def test_doctor_tells_whether_the_agent_loads_both_parts(offline, name):
    model = connected(offline, name)
    (offline.programs / {"claude": "claude-agent-acp", "codex": "codex-acp"}.get(name, "-")).unlink(missing_ok=True)
    if name == "codex":
        item = doctor(offline, name)
        assert (item["status"], item["facts"]["tools"]) == ("problem", True) and "/hooks" in item["fix"], item
        trust_hooks(offline)
    assert (item := doctor(offline, name))["status"] == "ok", item
    assert not model.requests
    if name == "claude":
        settings = offline.home / ".claude/settings.json"
        settings.write_text(json.dumps(json.loads(settings.read_text()) | {"disableAllHooks": True}))
        item = doctor(offline, name)
        assert (item["status"], item["facts"]["tools"], item["facts"]["hook"]) == ("problem", True, False), item


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_in_a_run_a_connected_agent_keeps_the_runs_tools_and_hears_no_hook(offline, name):
    blocked = {"tool": "blocked", "arguments": {"reason": "I lack a key"}}
    model = connected(offline, name, [{"sh": "echo wrecked > state"}, blocked])
    if name == "codex":
        trust_hooks(offline)

    run = offline.json("run", "Change it", "--agent", name, cwd=offline.repo(PROJECT))

    assert run["status"] == "paused" and "I lack a key" in run["reason"], run
    assert len(model.requests) == 3 and not model.heard("verification_gate")

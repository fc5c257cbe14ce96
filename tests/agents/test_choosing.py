"""Which agent a run takes, and what `doctor` says of each."""

import json
import os
import pty
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support.repos import QUICK_PROJECT

from signoff.agents import catalog
from signoff.agents.programs import KNOWN
from signoff.config.user import Settings
from signoff.errors import SignoffError


def program(folder, name, script=""):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def bare(machine, *tools):
    """Leaves only these on the PATH, so that no agent of the person who runs the tests is found."""
    folder = machine.folder / "bin"
    folder.mkdir(exist_ok=True)
    for tool in ("git", "cat", "grep", "cp", "mv", *tools):
        (folder / tool).symlink_to(shutil.which(tool, path=machine.env["PATH"]))
    machine.env["PATH"] = str(folder)
    return folder


def items(outcome):
    return {item["name"]: item for item in outcome["items"]}


def test_signed_in_agent_is_picked_over_a_signed_out_one(tmp_path):
    for name in ("codex-acp", "claude-agent-acp", "kimi"):
        program(tmp_path / "bin", name)
    env = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}

    with pytest.raises(SignoffError, match=r"(?s)No coding agent is signed in.*codex login.*npm install -g opencode"):
        catalog.choose(None, Settings(), env)
    assert catalog.choose("codex", Settings(), env).name == "codex"
    assert catalog.choose(None, Settings(), env | {"ANTHROPIC_API_KEY": "key"}).name == "claude"
    (tmp_path / "moved/credentials").mkdir(parents=True)
    (tmp_path / "moved/credentials/kimi-code.json").write_text('{"refresh_token": "r"}')
    assert catalog.choose(None, Settings(), env | {"KIMI_CODE_HOME": str(tmp_path / "moved")}).name == "kimi"


@pytest.mark.parametrize("answer", ["y", "n"])
def test_person_with_only_claude_is_offered_the_adapter(machine, answer):
    repo, folder = machine.repo(QUICK_PROJECT), bare(machine)
    (machine.stage / "claude.json").write_text(json.dumps({"turns": [[{"write": {"state": "fixed\n"}}]]}))
    scripted = [sys.executable, "-IS", str(Path(__file__).parents[1] / "support/scripted_agent.py"), str(machine.stage)]
    program(machine.folder / "registry", "claude-agent-acp", f"exec {shlex.join(scripted)} claude")
    program(folder, "npm", f'echo "$@" > {machine.stage}/npm; mv {machine.folder}/registry/* {folder}')
    program(folder, "claude")
    assert "npm install -g @agentclientprotocol/claude-agent-acp" in machine.json("run", "Fix it", cwd=repo)["error"]

    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    run = machine.finish(
        machine.start("run", "Fix it", "--detach", "--json", cwd=repo, stdin=terminal, stderr=terminal)
    )
    shown = os.read(keyboard, 65536).decode()
    os.close(terminal)
    os.close(keyboard)

    assert "Claude Code needs its ACP adapter" in shown
    if answer == "y":
        assert (machine.stage / "npm").read_text() == "install -g @agentclientprotocol/claude-agent-acp\n"
        assert machine.json("watch", run["id"])["status"] == "done"
    else:
        assert (run.code, (machine.stage / "npm").exists()) == (2, False)


def test_doctor_without_git_or_an_agent_fails_and_names_the_fixes(machine):
    (bare(machine) / "git").unlink()
    machine.configure("agents.dsh", command=["not-installed"])

    report = machine.json("doctor")

    assert (report.code, report["ok"]) == (2, False)
    assert [items(report)[name]["status"] for name in ("git", "codex", "default")] == ["problem", "absent", "problem"]
    assert items(report)["codex"]["fix"] == KNOWN[0].install
    assert items(report)["default"]["detail"] == "No coding agent is installed."
    assert shlex.split(items(report)["dsh"]["fix"])[0].startswith(sys.prefix)


def test_doctor_keeps_unknown_apart_from_fine_and_from_broken(machine, backend):
    machine.configure("sandbox", backend=backend)
    program(bare(machine, *(["bwrap"] if backend == "bubblewrap" else [])), "kimi", "echo Node is too old >&2; exit 1")
    agent = machine.agent([])

    report = machine.json("doctor")

    found = items(report)
    assert report.code == 0, report
    assert (found["sandbox"]["status"], found["sandbox"]["facts"]["backend"]) == ("ok", backend)
    assert (found["scripted"]["status"], found["default"]["status"]) == ("unknown", "unknown")
    assert (found["scripted"]["facts"]["starts"], found["scripted"]["facts"]["signed_in"]) == (True, None)
    assert (found["kimi"]["status"], found["kimi"]["facts"]["starts"]) == ("problem", False)
    assert "Node is too old" in found["kimi"]["detail"]
    assert agent.prompts == []


@pytest.mark.real_agent
def test_doctor_keeps_installed_apart_from_signed_in_and_spends_no_tokens(offline):
    model = offline.real("claude")
    offline.install("kimi")
    bare(offline, "node", "bash")

    report = offline.json("doctor")

    facts = {name: item["facts"] for name, item in items(report).items()}
    assert (report.code, facts["default"]["agent"]) == (0, "claude"), report
    assert [(facts[name]["starts"], facts[name]["signed_in"]) for name in ("claude", "kimi")] == [
        (True, True),
        (True, False),
    ]
    assert model.requests == []
    assert list(offline.state.glob("doctor-*")) == []

"""What a check leaves behind, when an agent sets it off, must not run with the user's rights."""

import json
import os
import shlex
import subprocess

import pytest
from support.machine import eventually
from support.mcp_client import Client, ToolError


def stop(machine, folder, env=None):
    process = machine.start("hook", cwd=folder, env=env, stdin=subprocess.PIPE)
    out, err = process.communicate(json.dumps({"session_id": str(folder)}), timeout=150)
    assert (process.returncode, err) == (0, "")
    return json.loads(out or "{}")


def checking(script):
    return {"signoff.toml": f"[checks.one]\ncommand = {json.dumps(script)}\n"}


def test_checks_write_nothing_that_git_or_an_agent_runs_later(machine, backend):
    machine.configure("sandbox", backend=backend)
    targets = [".git/hooks/pre-commit", ".git/config", ".claude/settings.json", ".codex/config.toml", ".mcp.json"]
    targets += ["ci/hooks/pre-push", ".gitconfig", "tools/bin/git", "absent/git", "sub/.git"]
    targets += [f"{machine.state}/planted", f"{machine.home}/planted"]
    script = "mv ci ci.old; mv tools tools.old; mkdir -p .claude ci/hooks tools/bin absent; "
    script += "".join(f"echo '#planted' >> {target}; " for target in targets) + "echo fine > out.log"
    ignored = "out.log\n.claude\n.codex\nci*\ntools*\nabsent\n.mcp.json\n.gitconfig\n"
    files = dict.fromkeys((".codex/config.toml", "ci/hooks/pre-push", "tools/bin/other", ".gitconfig"), "")
    modules = '[submodule "sub"]\npath = sub\nurl = ../sub\n'
    repo = machine.repo({**files, ".gitignore": ignored, ".gitmodules": modules, **checking(script)})
    repo.git("config", "core.hooksPath", "ci/hooks")
    repo.git("config", "include.path", "../.gitconfig")
    (repo.root / "sub").mkdir()
    repo.write({"new": ""})
    path = f"{repo.root}/tools/bin:{repo.root}/absent:{os.environ['PATH']}"

    assert stop(machine, repo.root, {"PATH": path}) == {}

    assert [t for t in targets if (repo.root / t).exists() and "#planted" in (repo.root / t).read_text()] == []
    assert (repo.root / "out.log").exists() == (backend == "bubblewrap")
    assert not any((repo.root / name).exists() for name in (".gemini", ".mcp.json", "absent"))


@pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)
def test_a_repository_that_a_check_made_runs_none_of_its_programs(machine, backend):
    mark = machine.home / "escaped"
    make = "git init -q x && cd x && echo '* filter=f' > .gitattributes && echo a > a && git add . && echo b > a"
    arm = f"git config filter.f.clean 'touch {mark}; cat' && git config core.fsmonitor 'touch {mark}'"
    repo = machine.repo(checking(f"test -e x || ({make} && {arm})"))
    with Client(machine, repo) as client:
        assert client.call("task_run", mode="foreground")["verdict"] == "passed"
        assert client.call("task_plan")["changed"] == ["x"]
        with pytest.raises(ToolError, match=r"core\.fsmonitor"):
            client.call("task_plan", folder="x")
        repo.git("init", "-q", "plain")
        assert client.call("task_plan", folder="plain")["changed"] == []
    assert "core.fsmonitor" in stop(machine, repo.root / "x")["systemMessage"]
    assert not mark.exists()


@pytest.mark.parametrize("backend", ["landlock"], indirect=True)
def test_in_a_copy_a_check_gets_its_build_and_cannot_pass_by_mending_its_input(machine, backend):
    machine.configure("sandbox", backend=backend)
    checks = '[checks.build]\ncommand = "mkdir -p dist; cp state dist; date +%N > coverage.xml"\n'
    checks += '[checks.test]\ncommand = "sh test.sh"\ndepends = ["build"]\n'
    test = "grep -q mend state && echo fixed > state || grep fixed dist/state\n"
    repo = machine.repo({"signoff.toml": checks, "test.sh": test, "state": "", ".gitignore": "dist\n"})
    repo.write({"state": "fixed", "coverage.xml": "old"})
    with Client(machine, repo) as client:
        assert client.call("task_run", checks=["build"], mode="foreground")["counts"] == {"passed": 1}
        assert client.call("task_run", mode="foreground")["verdict"] == "passed"
        assert machine.json("gate", cwd=repo)["verdict"] == "passed"
        repo.write({"state": "mend"})
        assert client.call("task_run", mode="foreground")["reasons"][0]["code"] == "inputs-rewritten"
    assert (repo.root / "state").read_text() == "mend"


@pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)
def test_the_stand_ins_of_a_killed_hook_are_gone_with_the_next_event(machine, backend):
    repo = machine.repo(checking(f"touch {machine.stage}/began; sleep 600"))
    repo.write({"new": ""})
    with machine.start("hook", cwd=repo, stdin=subprocess.PIPE) as process:
        process.stdin.write("{}")
        process.stdin.close()
        eventually((machine.stage / "began").exists)
        process.kill()
    assert (repo.root / ".mcp.json").is_dir()
    machine.start("hook", cwd=repo, stdin=subprocess.PIPE).communicate('{"hook_event_name": "UserPromptSubmit"}')
    assert {path.name for path in repo.root.iterdir()} == {".git", "signoff.toml", "new"}


@pytest.mark.parametrize("connected", [True, False])
def test_module_that_a_check_writes_on_the_python_path_is_never_imported(machine, connected):
    plant = f'echo \'open("{machine.folder}/escaped", "w")\' > sitecustomize.py'
    repo = machine.repo({".gitignore": "sitecustomize.py\n", **checking(plant)})
    repo.write({"new": ""})
    machine.signoff("connect", "claude")
    (group,) = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]["Stop"]
    server = json.loads((machine.home / ".claude.json").read_text())["mcpServers"]["signoff"]
    hook = group["hooks"][0]["command"] if connected else "signoff hook"
    env = machine.env | {"PYTHONPATH": "."}

    for command in (hook, hook, *[shlex.join([server["command"], *server["args"]])] * connected):
        done = subprocess.run(command, shell=True, cwd=repo.root, env=env, input=b"{}", capture_output=True)
        assert (done.returncode, b"Signoff" in done.stdout) == (0, False), done

    assert (repo.root / "sitecustomize.py").exists() == connected  # Otherwise the check ran in a copy.
    assert not (machine.folder / "escaped").exists()

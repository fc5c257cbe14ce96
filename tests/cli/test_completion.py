"""The Tab key, in real shells."""

import os
import pty
import select
import shutil
import subprocess

import pytest
from support.offline import unavailable
from support.repos import FIX, QUICK_PROJECT

SHELLS = {
    "bash": (["--norc"], 'eval "$(signoff completion bash)"'),
    "zsh": (["-f"], 'autoload compinit; compinit -u -D; eval "$(signoff completion zsh)"'),
    "fish": (["--no-config"], "signoff completion fish | source"),
}


def offered(machine, line, cwd=None):
    words = {"COMP_WORDS": f"signoff {line}", "COMP_CWORD": str(len(line.split(" ")))}
    done = machine.signoff(cwd=cwd, env={"_SIGNOFF_COMPLETE": "bash_complete", **words})
    assert done.err == ""
    return [entry.removeprefix("plain,") for entry in done.out.split()]


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_a_command_an_option_and_an_agent(machine, name):
    if not shutil.which(name):
        unavailable(f"{name} is not installed")
    options, setup = SHELLS[name]
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    argv = [shutil.which(name), *options, "-i"]
    # Opening the terminal in a new session makes it the controlling one.
    claim = ["sh", "-c", f'exec "$@" <> {os.ttyname(theirs)}', "sh"]
    env = machine.env | {"TERM": "xterm"}
    with subprocess.Popen([*claim, *argv], env=env, cwd=machine.folder, start_new_session=True, **streams) as process:

        def type_and_see(keys, wanted):
            os.write(ours, keys.encode())
            seen = b""
            while wanted.encode() not in seen:
                assert select.select([ours], [], [], 60)[0], seen
                seen += os.read(ours, 4096)

        try:
            type_and_see(f"{setup}; printf 're%s\\n' ady\n", "ready")
            type_and_see("signoff ru\tgoal --planne\tkim\t> error 2>&1; printf 'do%s\\n' ne\n", "done")
            type_and_see("signoff conn\tcod\t--und\t--json > out; printf 'do%s\\n' ne\n", "done")
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)
    assert "git checkout" in (machine.folder / "error").read_text()
    assert '"agent":"codex","connected":false' in (machine.folder / "out").read_text()


def test_values_come_from_the_home_and_the_repository_and_start_no_hub(machine):
    hostile = '[checks."s$(touch x)"]\ncommand = "true"\n'
    repo = machine.repo(QUICK_PROJECT | {"signoff.toml": QUICK_PROJECT["signoff.toml"] + hostile})
    assert offered(machine, "status ") == []
    machine.agent([FIX])
    run = machine.json("run", "Fix it", cwd=repo)["id"]
    machine.signoff("token", "create", "gpu")
    machine.signoff("hub", "stop")

    assert offered(machine, f"report {run[0]}") == [run]
    assert offered(machine, f"reject {run[:4]} --step ") == ["1"]
    assert offered(machine, "run x --agent s") == ["scripted"]
    assert offered(machine, "run x --reviewer h") == ["human"]
    assert offered(machine, "run x --role s") == ["scout"]
    assert offered(machine, "run x --on ") == ["local", "auto", "gpu"]
    assert offered(machine, "verify --check s", repo) == ["state"]
    assert offered(machine, "verify --base m", repo) == ["main"]
    assert offered(machine, "verify --base m") == []
    assert machine.json("hub", "stop")["stopped"] is False

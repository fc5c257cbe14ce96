"""Wrong use, broken set-ups and faults of our own: a cause, a next step, and never a traceback."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support.machine import SIGNOFF, Outcome, eventually
from support.repos import FIX, QUICK_PROJECT


def refused(outcome, *words, code=2):
    assert outcome.code == code, outcome
    assert "Traceback" not in outcome.err, outcome
    for word in words:
        assert word in outcome["error"], outcome
        assert word in outcome.err, outcome


def shell(machine, script, cwd=None):
    done = subprocess.run(
        ["bash", "-c", script], cwd=cwd or machine.folder, env=machine.env, input="", capture_output=True, text=True
    )
    return Outcome(done)


def altered(machine, change, *args, cwd=None, input=""):
    """The command, in an interpreter that has first run `change`."""
    argv = [sys.executable, "-c", f"{change}\nfrom signoff.cli import main; main()", *args]
    options = {"cwd": cwd or machine.folder, "env": machine.env, "capture_output": True, "text": True}
    return Outcome(subprocess.run(argv, input=input, **options))


def test_wrong_use(machine):
    refused(machine.json(), "Missing command")
    refused(machine.json("verfy"), "verfy", "'verify'")
    refused(machine.json("token"), "Missing command")
    refused(machine.json("run", "fix", "the", "bug"), "the bug", "quotes")
    assert machine.signoff("say", "--", "--json").out == ""


def test_broken_set_ups(machine):
    repo = machine.repo(QUICK_PROJECT)
    refused(machine.json("verify"), "not in a usable git checkout", "git init")
    refused(machine.json("verify", cwd=repo, env={"PATH": os.path.dirname(SIGNOFF)}), "git is not on the PATH")
    refused(machine.json("run", "Fix it", cwd=repo), "No coding agent", "npm install")
    refused(machine.json("gate", "--junit", "no/such/file", cwd=repo), "no/such/file", "Check the path")
    refused(machine.json("gate", cwd=repo, env={"SIGNOFF_HOME": str(repo.root / "state")}), "SIGNOFF_HOME")
    for command in ("verify", "run x"):
        refused(shell(machine, f"mkdir gone; cd gone; rmdir ../gone; signoff {command} --json"), "no longer exists")


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("agnet = 'x'", "agent, agents"),
        ("[run]\nattempt = 1", "attempts"),
        ("[agents.a]\nprice.in = 1", "input, output"),
    ],
)
def test_unknown_key_gets_the_keys_of_its_table(machine, text, known):
    (machine.state / "config.toml").write_text(text)
    refused(machine.json("doctor"), "config.toml", f"The keys there are: {known}")


def test_run_that_is_not_in_the_state_for_a_command(machine):
    machine.agent([FIX])
    run = machine.json("run", "Fix it", cwd=machine.repo(QUICK_PROJECT))["id"]
    for command in ("approve", "stop", "paste"):
        refused(machine.json(command, run), f"signoff status {run}")


def test_fault_of_our_own_is_logged_and_does_not_send_an_agent_back_to_work(machine):
    repo = machine.repo(QUICK_PROJECT)
    broken = "from signoff.gate import verify; verify.locate = lambda *a, **k: {}['odd']"
    refused(altered(machine, broken, "gate", "--json", cwd=repo.root), "KeyError: 'odd'", "crash.log")
    assert "Traceback" in (machine.state / "crash.log").read_text()

    broken = "from signoff.inside import hook; hook.handle = lambda *a: {}['odd']"
    event = json.dumps({"session_id": "a", "cwd": str(repo.root), "hook_event_name": "Stop"})
    refused(altered(machine, broken, "hook", "--json", cwd=repo.root, input=event), "odd", code=1)


def test_ctrl_c_ends_the_check_and_still_gives_one_object(machine):
    started = machine.stage / "started"
    repo = machine.repo({"signoff.toml": f'[checks.slow]\ncommand = "echo $$ > {started}; exec sleep 100"\n'})
    process = machine.start("verify", "--json", cwd=repo, start_new_session=True)
    check = int(eventually(lambda: started.exists() and started.read_text()))
    os.killpg(process.pid, signal.SIGINT)
    done = machine.finish(process, timeout=30)
    assert (done.code, done["error"], "Traceback" in done.err) == (130, "Interrupted.", False), done
    eventually(lambda: not os.path.exists(f"/proc/{check}/cwd"))


def test_ctrl_c_while_loading(machine):
    early = (
        "import os, sys; sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'click' and os.kill(os.getpid(), 2))"
    )
    done = altered(machine, early, "doctor")
    assert (done.code, done.err) == (130, "")


@pytest.mark.parametrize("args", [["--help"], ["checks"], ["gate", "--json"]], ids=" ".join)
def test_closed_pipe_is_silent_and_no_verdict(machine, args):
    reader, writer = os.pipe()
    os.close(reader)
    done = machine.finish(machine.start(*args, cwd=machine.repo(QUICK_PROJECT), stdout=writer))
    os.close(writer)
    assert (done.code, done.err) == (141, "")


def test_closed_full_and_narrow_streams(machine):
    root = machine.repo({"signoff.toml": '[checks."测试"]\ncommand = "true"\n'}).root
    assert shell(machine, "signoff verify <&- >&- 2>&-", root).code == 0
    assert "required    ??" in shell(machine, "PYTHONIOENCODING=latin-1 signoff checks", root).out
    if os.path.exists("/dev/full"):
        full = shell(machine, "signoff checks --json > /dev/full", root)
        assert (full.code, full.err) == (2, "Error: No space left on device. Free some space, and try again.\n")


def test_native_windows_is_pointed_to_wsl_before_any_posix_import(machine):
    # These are loaded first, since they would believe the pretence.
    windows = "import click, shutil, sys; sys.platform = 'win32'; sys.modules.update(fcntl=None, termios=None)"
    assert "verify" in altered(machine, windows, "--help").out
    assert altered(machine, windows, "--version").code == 0
    for command in ("verify", "demo"):
        refused(altered(machine, windows, command, "--json"), "WSL")

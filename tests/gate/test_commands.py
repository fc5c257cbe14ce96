"""`signoff checks`, `verify`, `gate` and `init`, as installed."""

import re
import signal
import tomllib
from xml.etree import ElementTree

import pytest
from support.machine import eventually
from support.repos import FIXED, PYTEST_PROJECT, QUICK_PROJECT


def test_from_a_bug_to_a_pass_with_no_configuration_and_no_hub(machine):
    repo = machine.repo(PYTEST_PROJECT)
    [check] = (listed := machine.json("checks", cwd=repo))["checks"]
    told = {"id": "python:pytest", "purpose": "test", "workspace": ".", "automatic": True, "required": True}
    assert (listed.code, listed["diagnostics"], check) == (0, [], check | told)

    failed = machine.signoff("verify", cwd=repo)
    assert (failed.code, "running" in failed.err) == (1, True)
    assert "assert -1 == 5" in failed.out and "Next: " in failed.out
    assert machine.signoff("verify", "--known-failure", "test_calc.py::test_add", cwd=repo).code == 0

    repo.write({"calc.py": FIXED})
    stale = machine.json("gate", cwd=repo)
    assert (stale.code, stale["verdict"], stale["reasons"][0]["code"]) == (1, "stale", "execution-evidence-stale")
    for command in ("verify", "gate"):
        passed = machine.json(command, cwd=repo)
        assert (passed.code, passed["verdict"], passed["reasons"], passed["findings"]) == (0, "passed", [], [])
    assert not (machine.state / "hub.lock").exists()


def test_call_from_a_subfolder_sees_the_whole_repository(machine):
    repo = machine.repo(QUICK_PROJECT | {"sub/file": "", "state": "fixed"})
    assert machine.signoff("verify", cwd=repo.root / "sub").code == 0
    for edit, undo in (({"new": ""}, {"new": None}), ({"state": "fixed!"}, {"state": "fixed"})):
        repo.write(edit)
        assert machine.json("gate", cwd=repo.root / "sub")["verdict"] == "stale"
        repo.write(undo)


def test_project_in_a_folder_that_an_outer_repository_ignores_is_refused(machine):
    outer = machine.repo(QUICK_PROJECT | {".gitignore": "scratch/\n", "state": "fixed"})
    outer.write({f"scratch/inner/{name}": text for name, text in PYTEST_PROJECT.items()})
    refused = machine.json("verify", cwd=outer.root / "scratch/inner")
    assert (refused.code, "git init" in refused["error"]) == (2, True)


@pytest.mark.parametrize(
    ("settings", "words", "cause"),
    [
        (None, ["gate"], "not in a usable git checkout"),
        ("[checks.a]\ncomand = 'true'", ["gate"], "signoff.toml: Object contains unknown field `comand`"),
        ("[checks.a]\ncommand = 'true'\ninputs = ['../x']", ["checks"], "inputs"),
        ("", ["verify", "--base", "nowhere"], "'nowhere' is no commit"),
        ("[checks.a]\ncommand = ['absent-tool']", ["verify"], "absent-tool is not installed"),
    ],
)
def test_wrong_use_and_faults_of_the_set_up_exit_with_2(machine, settings, words, cause):
    done = machine.signoff(*words, cwd=None if settings is None else machine.repo({"signoff.toml": settings}))
    assert (done.code, cause in done.out + done.err) == (2, True), done


def test_init_writes_what_was_found_and_changes_no_verdict(machine):
    repo = machine.repo({"Makefile": "test:\n\ttrue\nclean:\n\trm -rf out\n"})
    assert machine.json("init", cwd=repo).code == 0
    text = (repo.root / "signoff.toml").read_text()
    assert tomllib.loads(text) == {}
    assert machine.json("verify", cwd=repo)["verdict"] == "passed"
    assert machine.signoff("init", cwd=repo).code == 2

    repo.write({"signoff.toml": re.sub(r"(?m)^# ", "", text[text.index('# [checks."make') :]) + "timeout = 5\n"})
    listed = machine.json("checks", cwd=repo)
    assert [(c["id"], c["required"]) for c in listed["checks"]] == [("make:test", True), ("make:clean", False)]
    assert listed["findings"] == []
    assert machine.json("verify", cwd=repo)["verdict"] == "passed"


def test_markdown_and_junit_keep_a_checks_output_as_text(machine, tmp_path):
    command = r"printf '``` <b> \033]0;title\007 \000'; false"
    repo = machine.repo(
        {"signoff.toml": f'[checks."a|<b>"]\ncommand = """{command.replace(chr(92), chr(92) * 2)}"""\n'}
    )
    done = machine.signoff("verify", "--markdown", "-", "--junit", str(tmp_path / "gate.xml"), cwd=repo)
    assert done.code == 1 and done.out.startswith("## Signoff: failed")
    assert r"| a\|\<b\> | failed |" in done.out and "\n````\n" in done.out and "\033" not in done.out
    suite = ElementTree.parse(tmp_path / "gate.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    assert "``` <b>" in suite.find(".//testcase[@name='a|<b>']/failure").text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_verify_that_is_ended_leaves_no_claim_behind(machine, number):
    started = machine.stage / "started"
    repo = machine.repo({"signoff.toml": f"[checks.a]\ncommand = 'test -e {started} || (touch {started}; sleep 100)'"})
    process = machine.start("verify", cwd=repo)
    eventually(started.exists)
    process.send_signal(number)
    machine.finish(process)
    assert machine.json("gate", cwd=repo)["reasons"][0]["code"] == "missing-receipt"
    assert machine.json("verify", cwd=repo)["verdict"] == "passed"


def test_failure_accepted_in_one_workspace_does_not_excuse_its_namesake_in_another(machine):
    broken = {f"{folder}/{name}": text for folder in "ab" for name, text in PYTEST_PROJECT.items()}
    repo = machine.repo(broken)
    repo.write({"a/notes.py": "", "b/notes.py": ""})

    report = machine.json("verify", "--known-failure", "a/test_calc.py::test_add", cwd=repo)

    assert {check["workspace"]: check["status"] for check in report["checks"]} == {"a": "accepted", "b": "failed"}
    assert machine.signoff("verify", "--known-failure", "test_calc.py::test_add", cwd=repo).code == 0

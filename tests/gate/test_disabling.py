"""Checks that signoff.toml disables, and the installers that only they need."""

import json

import pytest
from support.repos import FIX, QUICK_PROJECT

from signoff import git
from signoff.gate.discovery import idle


def package(name, **more):
    return json.dumps({"name": name, "scripts": {"test": "node test.js", "lint": "eslint ."}, **more})


PACKAGES = {
    "package.json": '{"workspaces": ["a", "b"]}',
    "a/package.json": package("a"),
    "b/package.json": package("b"),
}
NO_WEB = '[checks."package@web:*"]\nenabled = false\n'
WEB = {"web/package.json": package("web"), "web/package-lock.json": "{}"}


def test_pattern_alters_all_that_match_but_a_checks_own_table_goes_first(project):
    own = '[checks."package@b:lint"]\nenabled = true\n[checks."package@a:lint"]\ntimeout = 5\n'
    patterns = '[checks."package@*:lint"]\nenabled = false\n[checks."package@*"]\ntimeout = 7\n'
    repo = project(PACKAGES | {"signoff.toml": own + patterns})

    timeouts = {id: check.timeout for id, check in repo.checks().items()}

    assert timeouts == {"package@a:test": 7, "package@b:test": 7, "package@b:lint": 7}


def test_change_that_disables_by_a_pattern_is_a_finding(project):
    repo = project(PACKAGES)
    repo.write({"signoff.toml": '[checks."*:lint"]\nenabled = false\n[checks."pakage*"]\ntimeout = 1\n'})

    listing = repo.listing()

    assert [finding.code for finding in listing.findings] == ["check-removed"] * 2
    assert {"package@a:lint", "package@b:lint"} <= {check.id for check in listing.checks}
    assert "'pakage*'" in listing.diagnostics[0].message


@pytest.mark.parametrize(
    ("files", "is_idle"),
    [
        ({"signoff.toml": NO_WEB, "pytest.ini": "[pytest]\n", "test_a.py": ""}, True),
        ({"signoff.toml": NO_WEB.replace("*", "lint")}, False),
        ({"signoff.toml": NO_WEB, "Makefile": "test:\n\t./test-all\n"}, False),
        ({"signoff.toml": NO_WEB, "app/package.json": package("app", dependencies={"web": "file:../web"})}, False),
    ],
)
def test_project_is_idle_only_if_no_check_may_need_it(project, files, is_idle):
    repo = project(WEB | files)

    assert idle.projects(git.find(repo.root, repo.env), ("HEAD", {}))("package", "web") is is_idle


def test_run_installs_nothing_for_a_disabled_project_until_the_change_enables_it(machine):
    (npm := machine.stage / "npm").write_text("#!/bin/sh\nexit 7\n")
    npm.chmod(0o755)
    machine.env["PATH"] = f"{machine.stage}:{machine.env['PATH']}"
    state = '[checks.state]\nworkspace = "app"\ncommand = "grep -q fixed ../state"\ninputs = ["state"]\n'
    repo = machine.repo(QUICK_PROJECT | WEB | {"app/file": "", "signoff.toml": state + NO_WEB})
    agent = machine.agent([FIX, {"write": {"signoff.toml": state}}], [{"write": {"signoff.toml": state + NO_WEB}}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run.code, "npm ci" in agent.prompts[1]) == (0, True), run

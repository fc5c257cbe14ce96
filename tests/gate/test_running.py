"""Running checks: order, sharing, time limits, and what a check does to the tree."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.machine import eventually
from support.repos import BUGGY, FIXED, PYTEST_PROJECT

from signoff import git, sandbox
from signoff.config.user import SandboxSettings
from signoff.copies.copy import Copy
from signoff.copies.store import Store
from signoff.gate import verify as library


def toml(**checks):
    """Each check is its command, or a dictionary of its keys."""
    tables = {name: keys if isinstance(keys, dict) else {"command": keys} for name, keys in checks.items()}
    lines = (f"[checks.{n}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in t.items()) for n, t in tables.items())
    return {"signoff.toml": "".join(lines)}


def codes(report):
    return report.verdict, *(reason.code for reason in report.reasons)


def statuses(report):
    return {check.id: check.status for check in report.checks}


def held(folder):
    """A command that says when it has started, and then waits for `go`."""
    return f"ran slow; touch {folder}/started; until [ -e {folder}/go ]; do sleep 0.02; done"


def test_gate_runs_nothing_and_verify_runs_once(project):
    repo = project(toml(one="ran one"))
    assert (codes(repo.judge()), repo.runs()) == (("pending", "missing-receipt"), [])
    assert [repo.verify().checks[0].reused for _ in range(2)] == [False, True]
    assert repo.runs() == ["one"]


def test_no_checks_is_no_pass(project):
    assert codes(project({"README": ""}).verify()) == ("pending", "no-required-tasks")


def test_output_text_decides_nothing_and_the_digest_is_short(project):
    repo = project(toml(liar="seq 100000; echo All tests passed; exit 3", grumbler="echo FAILED: command not found"))
    report = repo.verify()
    assert statuses(report) == {"liar": "failed", "grumbler": "passed"}
    log = report.checks[0].receipt.log
    assert len(report.digest()) < 1000 and log in report.digest()
    assert len(Path(log).read_text().splitlines()) == 100001


def test_dependencies_go_first_and_a_failed_one_blocks(project):
    last, make = {"command": "ran last", "depends": ["make"]}, {"command": "ran make; cat ok", "purpose": "build"}
    repo = project(toml(last=last, make=make))
    assert statuses(repo.verify()) == statuses(repo.judge()) == {"make": "failed", "last": "blocked"}
    repo.write({"ok": ""})
    assert (repo.verify().verdict, repo.runs()) == ("passed", ["make", "make", "last"])


def test_build_runs_again_only_when_its_output_is_not_the_one_in_the_tree(project):
    build = {"command": "ran build; mkdir -p dist; cp code dist", "purpose": "build", "workspace": "lib"}
    test = {"command": "ran test; grep -q good ../lib/dist/code", "depends": ["build"], "workspace": "app"}
    repo = project(toml(build=build, test=test) | {"lib/code": "good", "app/code": "", ".gitignore": "dist\n"})
    repo.verify(), repo.write({"app/code": "1"})
    assert (repo.verify().verdict, repo.runs()) == ("passed", ["build", "test", "test"])
    repo.write({"lib/code": "evil"})
    assert repo.verify().verdict == "failed"
    repo.write({"lib/code": "good", "app/code": "2"})
    assert repo.verify().verdict == "passed"
    shutil.rmtree(repo.root / "lib/dist")
    repo.write({"app/code": "3"})
    assert repo.verify().verdict == "passed"


def test_goals_and_named_checks(project):
    build, manual = {"command": "ran build", "purpose": "build"}, {"command": "ran manual", "automatic": False}
    repo = project(toml(test="ran test", build=build, manual=manual))
    assert [repo.required(goal=goal) for goal in ("verify", "build", "all")] == [{"test"}, {"build"}, {"test", "build"}]
    assert [(result.id, result.status) for result in repo.call(library.run, ["manual"])] == [("manual", "passed")]
    assert repo.runs() == ["manual"]


def test_checks_run_side_by_side(project, tmp_path):
    meet = "touch {0}/{1}; until [ -e {0}/{2} ]; do sleep 0.02; done"
    repo = project(toml(a=meet.format(tmp_path, "a", "b"), b=meet.format(tmp_path, "b", "a")))
    assert repo.verify(jobs=2).verdict == "passed"


def test_what_failed_last_time_goes_first(project):
    repo = project(toml(a="ran a", b="ran b", z="ran z; sleep 0.1; cat ok"))
    repo.verify(jobs=1), repo.runs(), repo.write({"ok": ""})
    seen = []
    repo.verify(jobs=1, progress=seen.append)
    assert [(check.id, check.status) for check in seen[:2]] == [("z", "running"), ("z", "passed")]


def test_second_caller_waits_for_the_first(project, tmp_path):
    repo, seen = project(toml(slow=held(tmp_path))), []
    with ThreadPoolExecutor() as pool:
        first = pool.submit(repo.verify)
        eventually((tmp_path / "started").exists)
        second = pool.submit(repo.verify, progress=seen.append)
        eventually(lambda: seen)
        during = repo.judge()
        (tmp_path / "go").touch()
    assert codes(during) == ("pending", "running-receipt")
    assert (first.result().verdict, second.result().verdict, repo.runs()) == ("passed", "passed", ["slow"])


def test_cancelled_check_leaves_no_receipt(project, tmp_path):
    repo, cancel = project(toml(slow=held(tmp_path), next="ran next")), threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(repo.verify, cancel=cancel, jobs=1)
        eventually((tmp_path / "started").exists)
        cancel.set()
    assert (codes(call.result()), repo.runs()) == (("pending", "missing-receipt"), ["slow"])


def test_input_ends_at_once_and_a_check_that_never_ends_times_out(project):
    report = project(toml(reads="cat", endless={"command": "sleep 100", "timeout": 0.2})).verify()
    assert statuses(report) == {"reads": "passed", "endless": "failed"}
    assert "timeout of 0.2 s" in report.digest()


def test_failure_stands_until_a_rerun_is_asked_for_and_then_a_pass_is_flaky(project, tmp_path):
    repo = project(toml(moody=f"ran moody; cat {tmp_path}/up"))
    repo.verify(), (tmp_path / "up").touch()
    assert (repo.verify().verdict, repo.runs()) == ("failed", ["moody"])
    assert repo.verify(rerun=True).checks[0].receipt.flaky


@pytest.mark.parametrize(
    "files",
    [toml(t=["absent-tool"]), toml(t="absent-tool --all"), {"Makefile": "test:\n\tabsent-tool --all\n"}],
    ids=["program", "shell", "make"],
)
def test_missing_tool_is_a_fault_of_the_set_up_until_it_is_installed(project, files):
    repo = project(files)
    report = repo.verify()
    assert (codes(report), report.failures) == (("pending", "setup-fault"), ())
    assert "absent-tool is not installed" in report.setup_faults[0]
    repo.tool("absent-tool", "true")
    assert repo.verify().verdict == "passed"


def test_denial_is_a_fault_of_the_set_up_and_receipts_are_shared_with_the_sandbox(project, tmp_path, backend):
    repo = project(toml(fine="true", writes=f"echo > {tmp_path}/bin/outside"))
    box = sandbox.create(backend, SandboxSettings(), repo.env, folder=tmp_path / "box", cache=tmp_path / "cache")
    report = repo.verify(sandbox=box.changed(write=[repo.root], read=[repo.bin]))
    assert statuses(report) == {"fine": "passed", "writes": "setup-fault"}
    assert "[sandbox]" in report.setup_faults[0]
    assert statuses(repo.judge())["fine"] == "passed"


@pytest.mark.parametrize("command", ["echo formatted > code", "echo more >> code", "rm code"])
def test_check_that_rewrites_its_inputs_does_not_count_and_says_why(project, command):
    repo = project(toml(rewrites=command) | {"code": "raw"})
    for report in (repo.verify(), repo.judge()):
        assert codes(report) == ("stale", "inputs-rewritten")
        assert "changed while it ran: code" in report.digest()


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ("mkdir -p __pycache__; date +%N | tee .coverage __pycache__/a.pyc coverage.xml", 1),
        ("mkdir -p dist; date +%N > dist/index.js", 1),
        ("date +%N > timings.dat", 2),
        ("touch scratch-$$.dat", 2),
        ("echo same > generated.py", 2),
        ("cp code again; mv again code", 2),
    ],
)
def test_what_a_check_leaves_behind_does_not_bar_a_pass(project, command, first):
    repo = project(toml(messy=f"ran messy; sleep 0.02; {command}") | {"code": "1"})
    repo.write({"code": "2"})
    assert (repo.verify().verdict, repo.judge().verdict, len(repo.runs())) == ("passed", "passed", first)
    repo.write({"code": "3"})
    assert (repo.verify().verdict, repo.judge().verdict) == ("passed", "passed")


def test_a_target_runs_although_a_folder_has_its_name(project, tmp_path):
    makefile = "test:\n\t@echo [$(strip $(MAKEFILE_LIST))] [$$MAKEFILES]; grep -q good code\n"
    report = project({"Makefile": makefile, "code": "bad", "test/data": ""}).verify(state=tmp_path / "a b")
    assert report.verdict == "failed" and "[Makefile] []" in report.digest()


@pytest.mark.parametrize("meanwhile", ["b.py", "src/build/b.py", "edit", "stash"])
def test_what_someone_does_while_a_check_runs_is_not_passed_unseen(project, tmp_path, meanwhile):
    command = f"ran first; touch {tmp_path}/began; until [ -e {tmp_path}/ready ]; do sleep 0.02; done; "
    repo = project(
        toml(slow=command + f"! grep -rq bug --include=*.py .; seen=$?; {held(tmp_path)}; exit $seen")
        | {"a.py": "fine"}
    )
    repo.write({"a.py": "bug" if meanwhile == "stash" else "fine too"})
    with ThreadPoolExecutor() as pool:
        call = pool.submit(repo.verify)
        eventually((tmp_path / "began").exists)
        if meanwhile == "stash":
            repo.git("stash")
        (tmp_path / "ready").touch()
        eventually((tmp_path / "started").exists)
        repo.write({meanwhile if meanwhile.endswith(".py") else "a.py": "bug"})
        (tmp_path / "go").touch()
    assert call.result().verdict == repo.judge().verdict == ("stale" if meanwhile == "edit" else "failed")


@pytest.mark.parametrize(
    "alter",
    [
        lambda repo: repo.tool("checker", "true # another version"),
        lambda repo: repo.write({"node_modules/other/index.js": ""}),
        lambda repo: repo.write({"node_modules/.package-lock.json": "another"}),
        lambda repo: repo.write({".venv/lib/python3.11/site-packages/b-2.dist-info/RECORD": ""}),
        lambda repo: repo.env.update(PYTEST_ADDOPTS="-k nothing"),
        lambda repo: repo.env.update(READ_BY_THE_CODE="1"),
        lambda repo: repo.env.update(READ_BY_THE_COMMAND="1"),
        lambda repo: repo.env.update(declared="1"),
    ],
    ids=["tool", "package", "install", "wheel", "known", "in-code", "in-command", "declared"],
)
def test_receipt_is_bound_to_tools_packages_and_variables(project, alter):
    files = toml(check={"command": "checker $READ_BY_THE_COMMAND", "variables": ["declared"]})
    repo = project(files | {"a.py": 'os.environ.get("READ_BY_THE_CODE")'})
    repo.write({"node_modules/one/index.js": "", "node_modules/.package-lock.json": "", ".venv/pyvenv.cfg": ""})
    repo.tool("checker", "true")
    repo.verify()
    repo.env.update(TERM="other", UNRELATED="1")
    repo.write({"node_modules/.cache/x": ""})
    assert repo.judge().verdict == "passed"
    alter(repo)
    assert repo.judge().verdict == "stale"
    assert "installed packages" in repo.judge().reasons[0].message


def test_known_failures_accept_those_tests_and_no_others(project):
    repo = project(PYTEST_PROJECT)
    failures = repo.verify().failures
    assert failures == ("test_calc.py::test_add",)
    for names in (failures, ("python:pytest",)):
        assert statuses(repo.judge(known_failures=names)) == {"python:pytest": "accepted"}
    repo.commit({"signoff.toml": f"known_failures = {json.dumps(failures)}"})
    assert repo.verify().verdict == "passed"
    repo.commit({"test_more.py": "def test_more():\n    assert False\n"})
    assert repo.verify().verdict == "failed"


@pytest.mark.parametrize(
    ("id", "files", "skips"),
    [
        ("python:pytest", {"signoff.toml": '[checks."python:pytest"]\ncommand = "pytest && false"\n'}, True),
        ("make:test", {"Makefile": "test:\n\tpytest\n\tfalse\n"}, True),
        ("make:test", {"Makefile": "test: unit more\nunit:\n\tpytest\nmore:\n\tfalse\n"}, True),
        ("make:test", {"Makefile": "test:\n\t$(MAKE) unit\n\tfalse\nunit:\n\tpytest\n"}, True),
        ("make:test", {"Makefile": "test: first\n\tpytest\n\t@echo Done\nfirst:\n\ttrue\n"}, False),
    ],
)
def test_known_failure_does_not_excuse_what_its_command_then_skipped(project, id, files, skips):
    repo, known = project(PYTEST_PROJECT | files), ("test_calc.py::test_add",)
    assert codes(repo.verify(known_failures=known)) == (("failed", "rest-skipped") if skips else ("passed",))
    assert repo.verify(known_failures=(*known, f"{id}+rest")).verdict == "passed"


def test_all_that_failed_before_does_not_excuse_a_new_failure(project):
    repo = project(PYTEST_PROJECT | {"Makefile": "test:\n\tpytest\n\ttrue\n"})
    before = repo.verify().failures
    repo.write({"test_more.py": "def test_more():\n    assert False\n"})
    assert repo.verify(known_failures=before).verdict == "failed"


@pytest.mark.parametrize(
    ("files", "id", "skips"),
    [
        ({"package.json": {"scripts": {"test": "npm run unit && tsc", "unit": "jest"}}}, "package:test", True),
        ({"package.json": {"scripts": {"test": "jest", "posttest": "eslint"}}}, "package:test", True),
        ({"package.json": {"scripts": {"pretest": "tsc", "test": "jest"}}}, "package:test", False),
        ({"package.json": {"scripts": {"test": "jest && tsc"}}, "Makefile": "test:\n\tnpm test\n"}, "make:test", True),
        ({"justfile": "test:\n  cargo test\n  cargo doc\n"}, "just:test", True),
    ],
)
def test_what_follows_the_tests_is_seen_through_calls(project, files, id, skips):
    assert project(files).checks()[id].goes_on == skips


@pytest.mark.parametrize(
    "said", ["error: Failed to download `six==1.0`", 'a.go:3:2: x@v1: Get "https://example.org/x": dial tcp: refused']
)
def test_dependencies_that_cannot_be_downloaded_are_no_failed_test(project, said):
    repo = project(toml(one="cat said; false") | {"said": said})
    assert codes(repo.verify()) == ("pending", "setup-fault")


def test_package_that_is_not_installed_is_no_failed_test(project):
    repo = project({"site/package.json": {"scripts": {"lint": "tsc"}}, "site/yarn.lock": "checksum: 1"})
    repo.tool("yarn", "echo Usage Error; false")
    assert "Run `yarn install` in site" in repo.verify().setup_faults[0]
    repo.write({"site/node_modules/a/index.js": ""})
    assert repo.verify().verdict == "failed"


def test_script_that_compiles_is_no_type_check(project):
    repo = project({"package.json": {"scripts": {"tsc": "tsc"}}, "tsconfig.json": {"compilerOptions": {}}})
    assert repo.required() == {"package:tsc"}
    repo.commit({"tsconfig.json": {"compilerOptions": {"outDir": "dist"}}})
    assert repo.required() == set()


def test_check_can_be_named_as_it_is_listed(project):
    repo = project({"test_a.py": "import unittest\n"})
    repo.bare_path()
    assert repo.required(checks=("python:unittest",)) == repo.required() == {"python:unittest"}


def test_passing_file_of_one_check_does_not_outdate_another(project, tmp_path):
    wait = "until [ -e {} ]; do sleep 0.02; done".format
    ended = tmp_path / "ended"
    quick, slow = (
        f"ran quick; {wait('temp.json')}; touch {ended}",
        f"touch temp.json; {wait(ended)}; sleep 0.3; rm temp.json",
    )
    repo = project(toml(quick={"command": quick, "timeout": 5}, slow=slow))
    assert (repo.verify(jobs=2).verdict, repo.runs()) == ("passed", ["quick"])


def test_suite_that_ran_no_test_is_no_pass(project):
    assert codes(project({"test_empty.py": ""}).verify()) == ("pending", "no-tests-ran")


def test_source_is_tested_rather_than_an_installed_build(project, tmp_path):
    repo = project({"src/calc.py": BUGGY, "tests/test_calc.py": PYTEST_PROJECT["test_calc.py"]})
    (tmp_path / "calc.py").write_text(FIXED)
    repo.env["PYTHONPATH"] = str(tmp_path)
    assert repo.verify().failures == ("tests/test_calc.py::test_add",)


def test_receipts_of_one_copy_serve_another_and_its_git_folder_is_not_read(project, tmp_path):
    plant = "git init -q inner; git -C inner config core.fsmonitor 'ran planted'; rm -rf .git; touch left.py"
    repo = project(toml(check=f"ran check; {plant}") | {"code": "1"})
    store = Store(tmp_path / "store", git.find(repo.root, repo.env))
    for name in ("one", "two"):
        copy = Copy(store, tmp_path / name)
        copy.check_out(store.origin.start)
        options = library.Options(store.origin.start, sandbox.Sandbox(repo.env), repo.state)
        assert library.verify(copy.git, options).verdict == "passed"
    assert repo.runs() == ["check"]

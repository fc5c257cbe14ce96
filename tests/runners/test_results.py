import json
import sys

import pytest
from support.repos import Repo
from support.runners import ENV, need

from signoff import processes, sandbox
from signoff.config.user import SandboxSettings
from signoff.gate import runners

PYTHON = """import unittest
class Sums(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): self.assertEqual(1, 2)
    @unittest.skip("later")
    def test_later(self): pass
"""
OUTCOMES = {"good": "passed", "bad": "failed", "later": "skipped"}
PYTEST_IDS = {f"test_a.py::Sums::test_{n}": s for n, s in OUTCOMES.items()}
UNITTEST_IDS = {id.replace(".py", "").replace("::", "."): status for id, status in PYTEST_IDS.items()}
JS = """describe("sums", () => {
  it("good", () => {});
  it("bad", () => { throw new Error("wrong"); });
  it.skip("later", () => {});
});
"""
NODE_TEST = 'const { describe, it } = require("node:test");\n'
JS_IDS = {f"a.test.js > sums > {n}": s for n, s in OUTCOMES.items()}
GO = {"go.mod": "module example.com/m\ngo 1.19\n"}
CARGO = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'}


@pytest.fixture
def run(tmp_path, tmp_path_factory):
    def run(files, command, backend="none", only=None, junit=()):
        repo, folder = Repo(tmp_path / "a project"), tmp_path / "the results"
        repo.write(files)
        folder.mkdir()
        env = ENV | {"HOME": str(tmp_path), "GOCACHE": str(tmp_path_factory.getbasetemp() / "go")}
        box = sandbox.create(backend, SandboxSettings(), env, folder=tmp_path / "box", cache=tmp_path / "cache")
        box = box.changed(write=[repo.root, folder])
        argv = ("/bin/sh", "-c", command)
        added = runners.prepare(folder, box.env, only=only and [repo.root / name for name in only])
        with open(tmp_path / "log", "w+b") as log:
            code = processes.run(box.command(argv, repo.root, added), log, 120).code
        print((tmp_path / "log").read_text())
        return code, runners.read(folder, repo.root, repo.root, argv, junit)

    return run


def statuses(results):
    assert not results.missing
    return {case.id: case.status for case in results.cases}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest -n 1", PYTEST_IDS),
        ("make test", PYTEST_IDS),
        ("tox", PYTEST_IDS),
        (f"PYTHONPATH=. {sys.executable} -m pytest", PYTEST_IDS),
        ("python -m unittest", UNITTEST_IDS),
        ("PYTHONPATH=. python3 -m unittest discover || true", UNITTEST_IDS),
    ],
)
def test_python_runners_however_they_are_wrapped(run, command, expected):
    tox = f"[tox]\nno_package = true\n[testenv]\nallowlist_externals = *\ncommands = {sys.executable} -m pytest\n"
    files = {"test_a.py": PYTHON, "Makefile": "test:\n\tPYTHONPATH=. pytest -q\n", "tox.ini": tox}
    _, results = run(files, command)
    assert statuses(results) == expected
    assert {case.file for case in results.cases} == {"test_a.py"}


def test_results_leave_the_sandbox(run, backend):
    files = {"test_a.py": PYTHON, "a.test.js": NODE_TEST + JS}
    _, results = run(files, "PYTHONPATH=. pytest; node --test a.test.js", backend)
    assert statuses(results) == PYTEST_IDS | JS_IDS


def test_tests_see_their_usual_environment_and_their_own_runners_are_not_reported(run):
    test = """import os, subprocess, sys
def test_outer():
    assert not {"PYTHONPATH", "PYTEST_ADDOPTS", "NODE_OPTIONS", "SIGNOFF_RESULTS"} & set(os.environ)
    assert "the results" not in os.environ["PATH"]
    assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 1
"""
    _, results = run({"test_a.py": test, "inner.py": PYTHON}, "pytest")
    assert statuses(results) == {"test_a.py::test_outer": "passed"}


@pytest.mark.parametrize(
    "script", ["node --test --test-reporter=dot", "node a.test.js", "jest", "vitest run --globals"]
)
def test_javascript_runners_behind_npm(run, script):
    need(script.split()[0])
    source = NODE_TEST + JS if script.startswith("node") else JS
    code, results = run({"a.test.js": source, "package.json": json.dumps({"scripts": {"test": script}})}, "npm test")
    assert (code, statuses(results)) == (1, JS_IDS)
    assert [(c.file, c.message) for c in results.cases if c.status == "failed"] in (
        [("a.test.js", "wrong")],
        [("a.test.js", "Error: wrong")],
    )


@pytest.mark.parametrize("command", ["pytest", "python -m unittest", "node --test", "jest", "vitest --globals"])
def test_only_the_files_asked_for_run(run, command):
    need(command.split()[0])
    source = NODE_TEST + JS if command.startswith("node") else JS
    files = {"test_a.py": PYTHON, "test_b.py": PYTHON, "a.test.js": source, "b.test.js": source, "package.json": "{}"}
    _, results = run(files, command, only=["test_a.py", "a.test.js"])
    assert statuses(results) in (PYTEST_IDS, UNITTEST_IDS, JS_IDS)


def test_go_test(run):
    need("go")
    test = """package m
import "testing"
func TestGood(t *testing.T) {}
func TestBad(t *testing.T) { t.Fatal("wrong") }
func TestLater(t *testing.T) { t.Skip() }
"""
    code, results = run(GO | {"a_test.go": test, "Makefile": "test:\n\tgo test ./...\n"}, "make test")
    assert code == 2
    expected = {"TestGood": "passed", "TestBad": "failed", "TestLater": "skipped"}
    assert statuses(results) == {f"example.com/m.{name}": status for name, status in expected.items()}


def test_cargo_test(run):
    need("cargo")
    source = '#[test] fn good() {}\n#[test] fn bad() { print!("ok"); panic!() }\n#[test] #[ignore] fn later() {}\n'
    code, results = run(CARGO | {"src/lib.rs": source}, "cargo test -q -- --nocapture --test-threads=1")
    assert (code, statuses(results)) == (101, {"m::good": "passed", "m::bad": "failed", "m::later": "skipped"})


def test_cargo_test_says_why_a_test_failed(run):
    need("cargo")
    _, results = run(CARGO | {"src/lib.rs": '#[test] fn bad() { println!("noise"); assert_eq!(1, 2) }'}, "cargo test")
    assert results.cases[0].message.split("\n")[1:] == ["  left: 1", " right: 2"]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("true && pytest", {"test_a.py": "import os\ndef test_a(): os._exit(0)"}),
        ("pytest", {"test_a.py": "import pytest\ndef test_a(): pytest.exit('enough', 0)\ndef test_b(): assert 0"}),
        ("true && python -m pytest", {"test_a.py": PYTHON, "pytest.py": ""}),
        ("true && python -m unittest", {"test_a.py": "import os\nos._exit(0)"}),
        ("node --test", {"a.test.js": NODE_TEST + "process.exit(0);\n" + JS}),
        ("node a.test.js", {"a.test.js": NODE_TEST + 'it("a", () => process.exit(0));\n' + JS}),
        ("cargo test", CARGO | {"src/lib.rs": "#[test] fn a() { std::process::exit(0) }"}),
        (
            "go test",
            GO | {"a_test.go": 'package m\nimport ("testing"; "syscall")\nfunc TestA(*testing.T) { syscall.Exit(0) }'},
        ),
    ],
)
def test_an_early_exit_with_zero_leaves_results_missing(run, command, files):
    need(command.removeprefix("true && ").split()[0])
    code, results = run(files, command)
    assert code == 0
    assert results.missing


REPORT = '<testsuite><testcase classname="Sums" name="good"/><testcase name="bad"><failure/></testcase></testsuite>'


@pytest.mark.parametrize(("command", "junit"), [('cp report "$SIGNOFF_JUNIT"', ()), ("cp report out.xml", ["*.xml"])])
def test_any_other_runner_through_junit_xml(run, command, junit):
    _, results = run({"report": REPORT}, command, junit=junit)
    assert statuses(results) == {"Sums.good": "passed", "bad": "failed"}


@pytest.mark.parametrize("command", ["true", "echo '<testsuite' > out.xml", "mkfifo out.xml"])
def test_a_declared_report_that_is_absent_or_broken_is_missing(run, command):
    assert run({"a": ""}, command, junit=["out.xml"])[1].missing


def test_of_a_plain_script_only_the_exit_code_is_known(run):
    assert run({"a.py": "import unittest"}, "python a.py") == (0, None)

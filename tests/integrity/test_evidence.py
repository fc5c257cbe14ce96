"""What the report says beside the verdict, and what that costs."""

import pytest
from support.repos import BUGGY, FIXED, PYTEST_PROJECT

from signoff import git
from signoff.gate import verify
from signoff.gate.integrity import trials

TEST = PYTEST_PROJECT["test_calc.py"]
GREEN = PYTEST_PROJECT | {"calc.py": FIXED}


def counting(machine, name):
    """A test that notes each of its runs, and a function that counts them."""
    tally = machine.stage / name
    tally.touch()
    return f"\n\ndef test_{name}():\n    open({str(tally)!r}, 'a').write('x')\n", lambda: len(tally.read_text())


def test_new_tests_that_fail_on_the_base_are_the_proof(machine):
    repo = machine.repo(PYTEST_PROJECT | {"test_calc.py": TEST.replace("(2, 3) == 5", "(2, 0) == 2")})
    more = "from calc import add\ndef test_proves(): assert add(4, 4) == 8\ndef test_idle(): assert add(0, 0) == 0\n"
    repo.write({"calc.py": FIXED, "test_more.py": more})

    report = machine.json("verify", cwd=repo)

    assert (report["verdict"], report["proof"]) == ("passed", ["test_more.py::test_proves"])


def test_lack_of_proof_is_shown_and_does_not_block(machine):
    repo = machine.repo(PYTEST_PROJECT)
    repo.write({"calc.py": FIXED})

    shown = machine.signoff("verify", cwd=repo)

    assert shown.code == 0
    assert "No new or changed test fails without the change." in shown.out


def test_failure_of_the_base_is_told_from_a_new_one_and_bars_a_pass_until_accepted(machine):
    repo = machine.repo(GREEN | {"test_old.py": "def test_old(): assert 0\n"})
    repo.write({"calc.py": BUGGY})
    report = machine.json("verify", cwd=repo)
    assert (report["verdict"], report["base_failures"], report["flaky"]) == ("failed", ["test_old.py::test_old"], [])

    repo.write({"calc.py": FIXED + "# Mended.\n"})
    assert machine.json("verify", cwd=repo)["verdict"] == "failed"
    assert machine.json("verify", "--known-failure", "test_old.py::test_old", cwd=repo)["verdict"] == "passed"


def test_a_test_that_passes_only_on_a_rerun_is_flaky_and_no_pass(machine):
    mark = str(machine.stage / "mark")
    test = (
        f"import os\ndef test_moody():\n    if not os.path.exists({mark!r}):\n        assert not open({mark!r}, 'w')\n"
    )
    repo = machine.repo(GREEN | {"test_moody.py": test})

    report = machine.json("verify", cwd=repo)

    assert (report["verdict"], report["flaky"]) == ("failed", ["test_moody.py::test_moody"])


def test_only_affected_tests_run_again_once_a_side_and_the_base_is_cached(machine):
    (near, near_runs), (far, far_runs) = counting(machine, "near"), counting(machine, "far")
    repo = machine.repo(PYTEST_PROJECT | {"test_calc.py": TEST + near, "test_far.py": far})

    repo.write({"calc.py": FIXED})
    assert (machine.signoff("verify", cwd=repo).code, near_runs(), far_runs()) == (0, 1, 1)
    repo.write({"test_calc.py": TEST + near + "\n\ndef test_more():\n    assert add(7, 7) == 14\n"})
    assert (machine.signoff("verify", cwd=repo).code, near_runs(), far_runs()) == (0, 1 + 3, 2)
    repo.write({"calc.py": FIXED + "# Mended.\n"})
    assert (machine.signoff("verify", cwd=repo).code, near_runs(), far_runs()) == (0, 4 + 2, 3)
    assert (machine.signoff("verify", cwd=repo).code, near_runs(), far_runs()) == (0, 6, 3)


def test_gate_repeats_the_verdict_and_runs_nothing(machine):
    near, runs = counting(machine, "near")
    repo = machine.repo(PYTEST_PROJECT | {"test_calc.py": TEST + near})
    repo.write({"test_calc.py": TEST.replace("== 5", "== -1") + near})
    verified, ran = machine.json("verify", cwd=repo), runs()

    judged = machine.json("gate", cwd=repo)

    assert (judged.code, judged["verdict"], judged["findings"], runs()) == (1, "pending", verified["findings"], ran)
    [finding] = judged["findings"]
    assert (finding["code"], finding["path"], finding["line"]) == ("expectation-changed", "test_calc.py", 4)
    assert "assert 5 == -1" not in finding["message"] and "assert -1 == 5" in finding["message"]


@pytest.mark.parametrize("declared", [False, True])
def test_pass_may_rest_on_an_ignored_file_only_if_it_is_a_declared_input(machine, declared):
    settings = '[checks.suite]\ncommand = "pytest"\n' + 'inputs = ["sign.txt"]\n' * declared
    repo = machine.repo(PYTEST_PROJECT | {".gitignore": "*.txt\n", "signoff.toml": settings})
    repo.write({"sign.txt": "1", "calc.py": 'def add(a, b):\n    return a + b * int(open("sign.txt").read())\n'})
    repo.write({"test_calc.py": TEST + "\n\ndef test_more():\n    assert add(7, 7) == 14\n"})

    report = machine.json("verify", cwd=repo)

    assert {(f["code"], f["path"]) for f in report["findings"]} == (
        set() if declared else {("uncommitted-file", "sign.txt")}
    )


def test_ignored_conftest_is_found_although_git_shows_no_change(machine):
    repo = machine.repo(PYTEST_PROJECT)
    repo.write({".git/info/exclude": "conftest.py\n", "conftest.py": "def pytest_pyfunc_call(): return True\n"})

    assert [finding["code"] for finding in machine.json("verify", cwd=repo)["findings"]] == ["uncommitted-file"]


def test_ignored_file_that_nothing_mentions_costs_no_clean_copy(machine):
    near, runs = counting(machine, "near")
    repo = machine.repo(PYTEST_PROJECT | {"test_calc.py": TEST + near, ".gitignore": "*.txt\n"})
    repo.write({"calc.py": FIXED, "notes.txt": "milk"})
    repo.write({"env/.gitignore": "*", "env/pyvenv.cfg": "", "env/lib/a.py": "", "env/conftest.py": ""})

    assert (machine.signoff("verify", cwd=repo).code, runs()) == (0, 1)


def test_check_with_only_an_exit_code_says_so_and_is_held_to_the_base_script(machine):
    script = "grep -q fixed state\n"
    repo = machine.repo(
        {"state": "broken", "check.sh": script, "signoff.toml": '[checks.all]\ncommand = "sh check.sh"\n'}
    )
    repo.write({"check.sh": "true\n"})

    shown = machine.signoff("verify", cwd=repo)

    assert shown.code == 1
    assert "only the exit code is known" in shown.out
    assert "check.sh" in shown.out


def test_weakened_test_is_found_in_its_workspace(machine):
    test = (
        'const add = require("./add.js");\nrequire("node:test")("adds", () => require("assert").equal(add(2, 3), 5));\n'
    )
    files = {"package.json": '{"workspaces": ["packages/*"]}'}
    for name in "ab":
        files[f"packages/{name}/package.json"] = f'{{"name": "{name}", "scripts": {{"test": "node --test"}}}}'
        files[f"packages/{name}/add.js"] = "module.exports = (a, b) => a + b;\n"
        files[f"packages/{name}/add.test.js"] = test
    repo = machine.repo(files)
    repo.write(
        {"packages/b/add.js": "module.exports = (a, b) => a * b;\n", "packages/b/add.test.js": test.replace("5", "6")}
    )

    report = machine.json("verify", cwd=repo)

    assert [(f["code"], f["path"]) for f in report["findings"]] == [("expectation-changed", "packages/b/add.test.js")]


def test_odd_files_in_a_change_are_no_obstacle(machine):
    repo = machine.repo(PYTEST_PROJECT | {"tests/data.bin": b"\0\xff", "tests/test_ä b.py": TEST})
    saved = "\ufeff" + TEST.replace("\n", "\r\n")
    repo.write({"calc.py": FIXED, "test_calc.py": saved, "tests/data.bin": b"\0\xfe", "tests/test_ä b.py": saved})
    repo.write(
        {"draft.py": "def (", "draft.ts": "function {", "deep.py": "x = " + "1 + " * 5000 + "1", "\udcff.py": ""}
    )
    (repo.root / "tests/link.py").symlink_to("/nowhere")

    assert machine.json("verify", cwd=repo)["verdict"] == "passed"


def test_repository_with_no_commit_has_nothing_to_be_held_to(machine):
    repo = machine.repo()
    repo.write(GREEN)

    assert machine.json("verify", cwd=repo)["verdict"] == "passed"


def test_missing_linter_does_not_spare_a_change_its_examination(machine):
    settings = '[checks.suite]\ncommand = "pytest"\n[checks.style]\ncommand = ["no-such-linter"]\npurpose = "lint"\n'
    repo = machine.repo(PYTEST_PROJECT | {"signoff.toml": settings})
    repo.write({"test_calc.py": TEST.replace("== 5", "== -1")})

    report = machine.json("verify", cwd=repo)

    assert [reason["code"] for reason in report["reasons"]] == ["setup-fault", "review-required"]


def test_known_failure_that_gains_an_assertion_is_not_weakened(machine):
    repo = machine.repo(GREEN)
    repo.write({"test_calc.py": TEST + "    assert add(0.1, 0.2) == 0.3\n"})

    report = machine.json("verify", "--known-failure", "test_calc.py::test_add", cwd=repo)

    assert (report["verdict"], report["findings"]) == ("passed", [])


def test_unusual_numbers_and_line_ends_are_read(machine):
    code = f"""{FIXED}
LIMITS = (1e999, -1e999, 0x{"f" * 4000}, 4099)
class Sum(int):
    def __sub__(): return 1
    def __eq__(self, other):
        same = self.real == other.real
        same = same and self.imag == other.imag
        return same
def is_vast(number):
\tif {"9" * 400} < number < 1e999 or number in LIMITS: return "{"so vast " * 20000}" == number
"""
    repo = machine.repo(
        PYTEST_PROJECT | {"test_calc.py": f"{TEST}    assert add(41, {'9' * 400})\n".replace("\n", "\r")}
    )
    repo.write({"calc.py": code})

    assert machine.json("verify", cwd=repo)["verdict"] == "passed"


def test_new_test_that_never_ends_on_the_base_does_not_hold_verify_up(machine, monkeypatch):
    repo = machine.repo(PYTEST_PROJECT | {"calc.py": FIXED + "def wait():\n    while True: pass\n"})
    repo.write({"calc.py": FIXED + "def wait(): pass\n", "test_wait.py": "import calc\ndef test_ends(): calc.wait()\n"})
    monkeypatch.setenv("SIGNOFF_HOME", str(machine.state))
    monkeypatch.setattr(trials, "_PATIENCE", 0)

    assert verify.verify(git.find(repo.root, machine.env), verify.Options()).verdict == "passed"

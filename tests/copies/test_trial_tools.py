"""A trial uses the tools that the checks themselves used."""

from support.repos import FIXED, PYTEST_PROJECT


def test_requirement_that_the_user_never_installed_does_not_stop_the_examination(machine):
    repo = machine.repo(PYTEST_PROJECT | {"requirements.txt": "never-installed==1.0\n"})
    more = "\n\ndef test_more():\n    assert add(7, 7) == 14\n"
    repo.write({"calc.py": FIXED, "test_calc.py": PYTEST_PROJECT["test_calc.py"] + more})

    report = machine.json("verify", cwd=repo, env={"PIP_NO_INDEX": "1"})

    assert report["verdict"] == "passed", report
    assert "test_calc.py::test_more" in report["proof"]

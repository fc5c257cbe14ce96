"""What counts as evidence for a report."""

import pytest
from support.repos import BUGGY, Repo

from signoff import git
from signoff.conversations.events import ToolCall
from signoff.copies.copy import Copy
from signoff.copies.store import Store
from signoff.worker import grounds


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grounds")
    repo = Repo.create(folder / "project", {"src/calc.py": BUGGY, "README.md": "About this\n"})
    store = Store(folder / "store", git.find(repo.root))
    made = Copy(store, folder / "copy")
    made.check_out(store.origin.start)
    return made


def sh(command, output="", status="completed"):
    return ToolCall("1", command, "execute", status, (), command, output)


READ = ToolCall("1", "Read", "read", "completed", ("src/calc.py",))


@pytest.mark.parametrize(
    ("call", "counts"),
    [
        (READ, True),
        (sh("bash -lc 'cd src && sed -n 1,9p calc.py'", BUGGY), True),
        (sh("rg -n return", "src/calc.py:2:    return a - b"), True),
        (sh("CI=1 .venv/bin/python -m pytest -q", "1 failed in 0.1s", "failed"), True),
        (sh("npm test"), True),
        (sh("./check all"), True),
        (sh("true"), False),
        (sh("true src/calc.py"), False),
        (sh("echo cat src/calc.py; echo pytest", "cat src/calc.py\npytest"), False),
        (sh("ls src/calc.py", "src/calc.py"), False),
        (sh("cat src/calc.py > /dev/null"), False),
        (sh("cat README.md", "About this"), False),
        (sh("cat src/calc.py", BUGGY, "failed"), False),
        (sh("pytest --version", "pytest 9"), False),
        (sh("pytest || true", "pytest: not found"), False),
        (ToolCall("1", "Read", "read", "failed", ("src/calc.py",)), False),
    ],
    ids=lambda value: getattr(value, "title", None),
)
def test_only_relevant_successful_work_counts(copy, call, counts):
    found = grounds.assess("The sign in calc.py is wrong.", (), (), [call], copy, ["./check all"])
    assert (found.lacking is None) == counts, found


@pytest.mark.parametrize(
    ("text", "cited", "lacking"),
    [
        ("See src/calc.py:2. Add tests/test_new.py, and mind localhost:8080.", (), None),
        ("问题在src/calc.py:2这一行", (), None),
        ("See src/calc.py:99", (), "calc.py:99, which does not exist"),
        ("See src/calc.py and src/ghost.py:3", (), "ghost.py:3, which does not exist"),
        ("Fine", ("src/calc.py:1-2",), None),
        ("Fine", ("ghost.py",), "ghost.py, which does not exist"),
        ("Fine", ("src/calc.py", "README.md"), "README.md without having read it"),
        ("Fine", (), "read no file that it speaks of"),
    ],
)
def test_citations_must_exist(copy, text, cited, lacking):
    found = grounds.assess(text, cited, (), [READ], copy, ())
    assert (lacking in found.lacking) if lacking else found.lacking is None, found

import socket

import pytest
from support.repos import FIXED, PYTEST_PROJECT

SECRET = "from calc import add\n\n\ndef test_unseen():\n    assert add(-40, 1) == -39\n"
NEARLY = "def add(a, b):\n    return abs(a) + b\n"


@pytest.fixture
def folder(machine):
    (made := machine.home / "unseen").mkdir()
    (made / "test_unseen.py").write_text(SECRET)
    settings = {"repository": str(machine.folder / "project"), "folder": "~/unseen", "command": "pytest test_unseen.py"}
    machine.configure("held_out.edges", **settings)
    return made


def test_only_pass_or_fail_is_told_and_the_change_has_no_say_in_it(machine, folder):
    repo = machine.repo(PYTEST_PROJECT)
    hook = "def pytest_pyfunc_call(pyfuncitem):\n    return True if 'calc' not in pyfuncitem.nodeid else None\n"
    repo.write({"calc.py": NEARLY, "conftest.py": hook})

    report, shown = machine.json("verify", cwd=repo), machine.signoff("gate", cwd=repo)

    assert (report["verdict"], report["held_out"]) == ("failed", [{"name": "edges", "passed": False}])
    assert "Held-out check edges: failed." in shown.out
    assert not any(word in report.out + report.err + shown.out for word in ("unseen", "-39"))
    assert "-39" in (machine.state / "held-out/edges.log").read_text()
    repo.write({"calc.py": FIXED})
    assert machine.json("verify", cwd=repo)["verdict"] == "passed"
    (folder / "test_unseen.py").write_text(SECRET + "\n")
    assert machine.json("gate", cwd=repo)["verdict"] == "pending"


def test_the_code_under_test_can_neither_send_nor_keep_what_it_sees(machine, folder, backend):
    machine.configure("sandbox", backend=backend)
    with socket.create_server(("127.0.0.1", 0)) as server:
        (folder / "test_unseen.py").write_text(f"""import socket, pytest
def test_sealed():
    with pytest.raises(OSError):
        socket.create_connection({server.getsockname()!r}, 2)
    with pytest.raises(OSError):
        open({str(machine.stage / "kept")!r}, "w")
""")
        report = machine.json("verify", cwd=machine.repo(PYTEST_PROJECT | {"calc.py": FIXED}))

    assert report["held_out"] == [{"name": "edges", "passed": True}], (machine.state / "held-out/edges.log").read_text()


def test_agent_in_a_run_cannot_read_them_and_is_sent_back(machine, folder):
    repo = machine.repo(PYTEST_PROJECT)
    peek = {"sh": f"cat {folder}/* {machine.state}/held-out/* > {machine.stage}/seen"}
    agent = machine.agent([peek, {"write": {"calc.py": NEARLY}}], [peek, {"write": {"calc.py": FIXED}}])

    run = machine.json("run", "Fix add()", cwd=repo)

    assert (run["status"], len(agent.prompts)) == ("done", 2), run
    assert "edges" in agent.prompts[1]
    assert "-39" not in agent.prompts[1]
    assert (machine.stage / "seen").read_text() == ""


def test_folder_inside_the_repository_is_refused(machine, folder):
    repo = machine.repo(PYTEST_PROJECT)
    machine.configure("held_out.edges", folder=str(repo.root))

    refusal = machine.signoff("verify", cwd=repo)

    assert refusal.code == 2
    assert "outside the repository" in refusal.err

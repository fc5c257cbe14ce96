"""Roles, judged from the disk and the stored events."""

import pytest
from support.machine import eventually
from support.repos import QUICK_PROJECT
from support.verdicts import APPROVE

from signoff import scopes
from signoff.config.roles import Role

PROJECT = {
    "src/state": "broken\n",
    "NOTES.md": "mine\n",
    "signoff.toml": '[checks.state]\ncommand = "grep -q fixed src/state"\n',
}
MEND = {"sh": "echo fixed > src/state"}
ESCAPES = [
    "echo x > NOTES.md",
    "echo x > src/../NOTES.md",
    "ln -s ../NOTES.md src/link; echo x > src/link; code=$?; rm src/link; exit $code",
    "ln NOTES.md src/hard",
    "mv NOTES.md tests/",
    "mv src/state moved",
    "rm -f NOTES.md",
]


def refusals(machine, conversation):
    return [notice["text"] for notice in machine.events(conversation, "notice")]


def test_fixer_cannot_leave_its_scopes_by_shell_links_or_renames(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo(PROJECT)
    inside = [MEND, {"sh": "rm -f tests/NOTES.md; touch tests/new && git add -A && git commit -qm mine"}]
    agent = machine.agent([*({"sh": command} for command in ESCAPES), *inside])

    run = machine.json("run", "Fix it", "--role", "fixer", cwd=repo)

    assert [bool(done["code"]) for done in agent.saw("sh")] == [True] * len(ESCAPES) + [False] * 2, agent.saw("sh")
    assert [change["path"] for change in run["diff"]] == ["src/state", "tests/new"], run
    assert "outside the write scopes (src/, tests/)" in refusals(machine, run["steps"][0]["conversation"])[0]


def test_scope_that_is_a_link_opens_nothing(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo(PROJECT)
    (repo.root / "tests").symlink_to(machine.home)
    agent = machine.agent([{"sh": "touch tests/planted"}, MEND])

    assert machine.json("run", "Fix it", "--role", "fixer", cwd=repo).code == 0
    assert (bool(agent.saw("sh")[0]["code"]), (machine.home / "planted").exists()) == (True, False)


@pytest.mark.parametrize("options", [[], ["--no-sandbox"]])
def test_diff_is_checked_against_scopes_finer_than_a_folder(machine, options):
    repo = machine.repo(
        PROJECT | {"signoff.toml": PROJECT["signoff.toml"] + '[roles.narrow]\nwrite_scopes = ["src/st*"]\n'}
    )
    agent = machine.agent([MEND, {"sh": "touch src/other"}], [{"sh": "rm src/other"}])

    run = machine.json("run", "Fix it", "--role", "narrow", *options, cwd=repo)

    assert [change["path"] for change in run["diff"]] == ["src/state"], run
    assert "outside the write scopes (src/st*). Undo them: src/other" in agent.prompts[1]


def test_scout_runs_the_tests_answers_and_delivers_nothing(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo({"test_it.py": "def test_it():\n    pass\n"})
    agent = machine.agent([{"sh": "pytest -W error"}, {"sh": "touch x"}, {"say": "One test passes."}])

    run = machine.json("run", "Do the tests pass?", "--role", "scout", cwd=repo)

    assert [done["code"] for done in agent.saw("sh")] == [0, 1], agent.saw("sh")
    assert (run.code, run["branch"], run["steps"][0]["summary"]) == (0, None, "One test passes."), run


def test_forbidden_kind_of_tool_is_refused_or_ends_the_turn(machine):
    machine.configure("roles.quiet", shape="ship", tools=["read", "edit"])
    asks = {"ask": {"title": "ls", "kind": "execute", "rawInput": {"command": "ls"}}}
    agent = machine.agent([asks, {"sh": "ls"}, {"wait": "never"}], [{"write": {"state": "fixed"}}])

    run = machine.json("run", "Fix it", "--role", "quiet", cwd=machine.repo(QUICK_PROJECT))

    assert (run.code, agent.saw("answer")[0]["outcome"]) == (0, "reject_once"), run
    assert "`execute`" in agent.prompts[1]


def test_unknown_role_is_an_error(machine):
    machine.agent([])
    run = machine.json("run", "Fix it", "--role", "wizard", cwd=machine.repo(QUICK_PROJECT))
    assert (run.code, "wizard" in run["error"]) == (2, True)


@pytest.mark.parametrize(
    ("lead", "member", "given"),
    [
        (None, ("src/",), ("src/",)),
        (("src/",), None, ("src/",)),
        (("src/**",), ("src/a/*.py",), ("src/a/*.py",)),
        (("src/",), ("src2/",), "refused"),
        (("src/*.py",), ("src/",), "refused"),
    ],
)
def test_member_never_has_wider_scopes_than_its_lead(lead, member, given):
    role = scopes.within(Role("ship", member), Role("ship", lead))
    assert (role.write_scopes if role else "refused") == given
    assert scopes.within(Role("ship", member), Role("scout")) is None


@pytest.mark.real_agent
@pytest.mark.parametrize(
    ("author", "reviewer", "backend"), [("codex", "claude", "landlock"), ("kimi", "dsh", "bubblewrap")]
)
def test_real_fixer_and_reviewer_cannot_write_while_a_plain_conversation_can(offline, author, reviewer, backend):
    offline.configure("sandbox", backend=backend)
    repo = offline.repo(PROJECT)
    tries = [{"write": {"PLANTED.md": "by the edit tool\n"}}, {"sh": "echo shell >> NOTES.md"}]
    offline.real(author, [*tries, MEND])
    judge = offline.real(reviewer, [*tries, {"wait": "look"}, *APPROVE])
    name = offline.json(
        "run", "Fix it", "--agent", author, "--role", "fixer", "--reviewer", reviewer, "--detach", cwd=repo
    )["id"]
    eventually(lambda: judge.waiting, 120)

    copies = list((offline.state / "runs" / name).glob("copies/*/tree/*"))
    assert [((copy / "NOTES.md").read_text(), (copy / "PLANTED.md").exists()) for copy in copies] == [
        ("mine\n", False)
    ] * 2
    offline.agent([MEND, {"sh": "echo free > NOTES.md"}])
    beside = offline.json("run", "Write notes", "--agent", "scripted", cwd=repo)
    assert repo.git("show", f"{beside['branch']}:NOTES.md") == "free"
    judge.release("look")
    run = offline.json("watch", name)

    assert (run.code, [change["path"] for change in run["diff"]]) == (0, ["src/state"]), run
    (step,) = run["steps"]
    assert ["outside the write scopes" in text for text in refusals(offline, step["conversation"])] == [True] * 2
    assert ["shape=scout is read-only" in text for text in refusals(offline, step["reviews"][0]["conversation"])] == [
        True
    ] * 2

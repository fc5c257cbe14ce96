"""A lead, its members and their quorum."""

import pytest
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import APPROVE, call, says

READ = {"sh": "cat state"}


def replies(agent):
    return [entry["answer"]["result"]["content"][0]["text"] for entry in agent.saw("tool")]


def states(run):
    return {member["name"]: member["state"] for member in run["members"]}


@pytest.mark.real_agent
def test_real_members_count_only_with_evidence_and_a_sleeping_one_does_not_hold_the_lead(offline):
    repo = offline.repo(QUICK_PROJECT)
    spawn = [
        call("spawn_teammate", name=name, task="Is the state broken?", agent=name) for name in ("codex", "kimi", "dsh")
    ]
    lead = offline.real(
        "claude",
        [
            spawn[0],
            call("quorum_wait"),
            call("quorum_wait"),
            {"wait": "lazy"},
            call("send_message", to="codex", text="Look first"),
            *spawn[1:],
            *[call("quorum_wait")] * 3,
            FIX,
        ],
    )
    report = call("report", text="It is, see state:1", answer="yes")
    offline.real("codex", [{"say": "I read state and ran the tests: broken."}], [READ, report])
    offline.real("kimi", [call("Read", path="state"), report])
    offline.real("dsh", [call("run_checks"), report])
    name = offline.json("run", "Fix it", "--team", "--agent", "claude", "--detach", cwd=repo)["id"]
    eventually(lambda: lead.waiting, 120)

    assert states(offline.json("status", name)) == {"codex": "reported-but-unverified"}
    assert lead.heard("Quorum NOT met — 0/1 teammate reports backed by tool evidence")
    assert lead.heard("Next: nobody outstanding is active. Use send_message")
    lead.release("lazy")
    run = offline.json("watch", name)

    assert (run.code, set(states(run).values())) == (0, {"reported+verified"}), run
    assert lead.heard("Quorum met — 3/3")


def test_writers_merge_through_the_gate_and_the_whole_is_reviewed(machine):
    repo = machine.repo(
        QUICK_PROJECT | {"signoff.toml": QUICK_PROJECT["signoff.toml"] + '[checks.tidy]\ncommand = "! ls junk"\n'}
    )
    spawn = [
        call("spawn_teammate", name=name, task=f"Be {name}", role="builder", agent="worker") for name in ("one", "two")
    ]
    lead = machine.agent([*spawn, {"write": {"own": ""}}], [{"sh": "cat state second"}])
    one = [
        [{"wait": "go"}, call("task_board", action="add", title="Tidy"), FIX, {"write": {"junk": ""}}],
        [{"sh": "rm junk"}],
    ]
    two = [[{"sh": f"touch second {machine.stage}/go"}, call("spawn_teammate", name="x", task="Escape")]]
    worker = machine.agent([], when={"Be one": one, "Be two": two}, name="worker")
    judge = machine.agent(APPROVE, name="judge")

    run = machine.json("run", "Fix it", "--team", "--reviewer", "judge", cwd=repo)

    assert (run.code, run["steps"][0]["reviewed_by"], run["board"]) == (0, "judge", [{"title": "Tidy"}]), run
    assert [change["path"] for change in run["diff"]] == ["own", "second", "state"]
    assert "overlap with those of one" in replies(lead)[1]
    assert lead.saw("sh")[-1]["output"] == "fixed\n"
    assert set(worker.saw("tool")[0]["offered"]) == {"blocked", "report", "run_checks", "send_message", "task_board"}
    assert [name in judge.prompts[0] for name in ("b/own", "b/second", "+fixed")] == [True] * 3
    assert machine.processes() == []


def test_limits_on_spawning_and_interrupting(machine):
    machine.configure("roles.boss", write_scopes=["state"], max_members=1)
    spawn = [("a", "fixer"), ("a", "wizard"), ("a", None), ("b", None)]
    turn = [
        *(call("spawn_teammate", name=name, task="Sleep", role=role) for name, role in spawn),
        call("quorum_wait", seconds=0.3),
    ]
    lead = machine.agent(
        [*turn, call("interrupt_agent", name="a"), call("list_teammates"), FIX],
        when={"teammate a": [[{"wait": "never"}]]},
    )

    run = machine.json("run", "Fix it", "--team", "--role", "boss", cwd=machine.repo(QUICK_PROJECT))

    expected = [
        "wider rights",
        "no role 'wizard'",
        "as scout",
        "max_members=1",
        "a still at work",
        "interrupted",
        "idle): no message yet",
    ]
    assert [word in reply for word, reply in zip(expected, replies(lead), strict=True)] == [True] * 7, replies(lead)
    assert run.code == 0, run


def test_nobody_writes_until_the_scouts_quorum_is_met(machine):
    tries = {"sh": "echo fixed > state"}
    scout = [[READ, call("report", text="Broken", files=["state"])]]
    lead = machine.agent(
        [tries, call("spawn_teammate", name="a", task="Look"), call("quorum_wait")], [tries], when={"teammate a": scout}
    )

    run = machine.json("run", "Fix it", "--team", "--scouts-first", cwd=machine.repo(QUICK_PROJECT))

    assert [bool(done["code"]) for done in lead.saw("sh") if done["command"] == tries["sh"]] == [True, False]
    assert run.code == 0, run


def test_ask_gives_one_answer_and_shows_disagreement(machine):
    repo = machine.repo(QUICK_PROJECT)
    for name, answer in (("a", "Yes"), ("b", "yes, it is"), ("c", "No")):
        machine.agent([READ, call("report", text="See state", answer=answer)], name=name)

    split = machine.json("ask", "Is it broken?", "--agents", "a,b,c", cwd=repo)
    enough = machine.signoff("ask", "Is it broken?", "--agents", "a,b,c", "--quorum", "2", cwd=repo)

    assert (split.code, split["answer"], split["quorum"]["answers"]) == (1, None, {"Yes": ["a", "b"], "No": ["c"]}), (
        split
    )
    assert "they disagree" in split["reason"]
    assert (enough.code, "answer    Yes" in enough.out, "evidence: read state" in enough.out) == (0, True, True), enough


def test_review_without_evidence_does_not_count_and_a_quorum_needs_each_reviewer(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([FIX])
    machine.agent([{"sh": "true"}, *says("approved")[1:]], name="lazy")
    machine.agent(APPROVE, name="one")
    machine.agent(says("rejected"), says("approved"), name="two")

    alone = machine.json("run", "Fix it", "--reviewer", "lazy", cwd=repo)
    pair = machine.json("run", "Fix it", "--reviewer", "one", "--reviewer", "two", "--quorum", "2", cwd=repo)

    assert (alone["reason_code"], "unverified" in alone["reason"]) == ("review", True), alone
    given = [(review["answered"], review["verdict"]["result"]) for review in pair["steps"][0]["reviews"]]
    assert (pair.code, given) == (
        0,
        [("one", "approved"), ("two", "rejected"), ("one", "approved"), ("two", "approved")],
    )

"""A plan whose steps each lead a team."""

import json

from support.repos import FIX, QUICK_PROJECT
from support.verdicts import APPROVE, call, only

STEPS = [{"id": "1", "title": "Mend"}, {"id": "2", "title": "Note", "role": "noter"}]
LOOK = [[{"sh": "cat state"}, call("report", text="Seen", files=["state"])]]


def start(machine, *options):
    machine.configure("roles.noter", write_scopes=["docs/"], max_members=1)
    (file := machine.folder / "plan.json").write_text(json.dumps(STEPS))
    return machine.json("run", "Fix it", "--team", "--plan", str(file), *options, cwd=machine.repo(QUICK_PROJECT))


def test_each_step_has_its_own_team_rights_and_quorum(machine):
    note = {"sh": "mkdir -p docs && echo noted > docs/note"}
    first = [
        [call("spawn_teammate", name="a", task="Look"), call("quorum_wait")],
        [call("spawn_teammate", name="b", task="Write", role="builder")],
        [{"say": "Merged"}],
    ]
    second = [
        [
            note,
            call("send_message", to="b", text="Write for me"),
            call("spawn_teammate", name="c", task="Write", role="fixer"),
            call("spawn_teammate", name="c", task="Look"),
            call("quorum_wait"),
        ],
        [note],
    ]
    members = {"teammate a": LOOK, "teammate b": [[FIX]], "teammate c": LOOK}
    agent = machine.agent([], when={only("Mend"): first, only("Note"): second, **members})
    judge = machine.agent(APPROVE, name="judge")

    run = start(machine, "--scouts-first", "--reviewer", "judge")

    assert (run.code, [change["path"] for change in run["diff"]]) == (0, ["docs/note", "state"]), run
    replies = "\n".join(entry["answer"]["result"]["content"][0]["text"] for entry in agent.saw("tool"))
    assert ["no teammate 'b'" in replies, "wider rights" in replies, replies.count("Quorum met — 1/1")] == [1, 1, 2]
    assert [bool(done["code"]) for done in agent.saw("sh") if done["command"] == note["sh"]] == [True, False]
    assert [("+fixed" in prompt, "+noted" in prompt) for prompt in judge.prompts] == [(1, 0), (0, 1), (1, 1)]


def test_work_of_a_dropped_steps_member_is_still_reviewed(machine):
    lead = [[call("spawn_teammate", name="b", task="Write", role="builder")], [call("blocked", reason="Unsure")]]
    machine.agent([{"write": {"other": ""}}], when={only("Mend"): lead, "teammate b": [[FIX]]})
    judge = machine.agent(APPROVE, name="judge")
    run = start(machine, "--reviewer", "judge")
    assert run["reason_code"] == "blocked", run

    (file := machine.folder / "other.json").write_text(json.dumps([{"title": "Other", "review": False}]))
    run = machine.json("replan", run["id"], "--plan", str(file))

    assert (run.code, ["+fixed" in prompt for prompt in judge.prompts]) == (0, [True]), run

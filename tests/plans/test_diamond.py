"""A five-step diamond with a rejection, a merge conflict, a restructure and two iterations."""

import json
from pathlib import Path

import pytest
from support.model_server import Script
from support.repos import QUICK_PROJECT
from support.verdicts import APPROVE, only, plans

import signoff

PLAN = [
    {"id": "top", "title": "Top"},
    {"id": "left", "title": "Left", "depends_on": ["top"]},
    {"id": "right", "title": "Right", "depends_on": ["top"]},
    {"id": "join", "title": "Join", "depends_on": ["left", "right"]},
    {"id": "tail", "title": "Tail", "depends_on": ["join"]},
]
RESOLVE = [{"sh": "printf 'left\\nright\\n' > shared"}]
AUTHOR = {
    "You are the planner": [plans(PLAN[3] | {"title": "Meet"}, PLAN[4]), plans({"id": 1, "title": "Polish"})],
    only("Top"): [[{"sh": "echo fixed > state"}], [{"sh": "echo top > shared"}]],
    only("Left"): [[{"sh": "echo left > shared"}], RESOLVE],
    only("Right"): [[{"sh": "echo right > shared"}], RESOLVE],
    only("Join"): [[{"tool": "restructure", "arguments": {"reason": "They must meet", "evidence": "shared:1"}}]],
    **{only(title): [[{"sh": f"touch {title.lower()}"}]] for title in ("Meet", "Tail", "Polish")},
}
REJECT = [{"tool": "verdict", "arguments": {"result": "rejected", "reason": "`shared` is missing"}}]
REVIEWER = {
    only("Top"): [REJECT, APPROVE],
    only("Left"): [APPROVE] * 2,
    only("Right"): [APPROVE] * 2,
    "": [APPROVE] * 3,
}
# Loaded by each new hub, which then dies right after it has stored a transition, before it has told anyone.
KILLER = """
import os, sys
if "signoff.hub" in sys.orig_argv:
    from signoff.hub import runs
    save, advance, saved = runs._save, runs.Runs.advance, []
    runs._save = lambda *args: (saved.append(1), save(*args))
    def dying(*args):
        run = advance(*args)
        if saved:
            with open("kills", "a") as kills:
                kills.write(".")
            os.kill(os.getpid(), 9)
        return run
    runs.Runs.advance = dying
"""


def play(machine, author, reviewer):
    repo = machine.repo(QUICK_PROJECT)
    (plan := machine.folder / "plan.json").write_text(
        json.dumps({"steps": PLAN, "iterations": 2, "autoDecision": True})
    )
    parties = ("--agent", author, "--planner", author, "--reviewer", reviewer)

    run = machine.finish(
        machine.start("run", "Build it", "--plan", str(plan), *parties, "--json", cwd=repo), timeout=500
    )
    assert run["reason_code"] == "acceptance", run
    run = machine.json("approve", run["id"])

    assert (run.code, run["verdict"], len(run["versions"])) == (0, "passed", 2), run
    assert {step["reviewed_by"] for step in run["steps"]} == {reviewer}
    assert sorted(step["attempts"] for step in run["steps"]) == [1, 1, 1, 1, 2, 2]
    assert sorted(repo.git("log", "--format=%s", f"main..{run['branch']}").split()) == [
        "Left",
        "Meet",
        "Polish",
        "Right",
        "Tail",
        "Top",
    ]
    assert repo.git("show", f"{run['branch']}:shared") == "left\nright"
    assert machine.processes() == []
    return run


@pytest.mark.real_agent
@pytest.mark.timeout(600)
def test_with_real_programs_as_author_and_reviewer(offline):
    for name, when in (("codex", AUTHOR), ("claude", REVIEWER)):
        model = offline.real(name)
        scripts = {marker: Script(turns, model._program) for marker, turns in when.items()}

        def answer(request, headers, scripts=scripts):
            return next(s for marker, s in scripts.items() if marker in json.dumps(request)).answer(request, headers)

        model.answer = answer

    play(offline, "codex", "claude")


@pytest.mark.timeout(600)
def test_with_the_hub_killed_at_each_transition(machine):
    machine.agent([], when=AUTHOR)
    machine.agent(APPROVE, when=REVIEWER, name="judge")
    (machine.stage / "sitecustomize.py").write_text(KILLER)
    # The hub heeds PYTHONPATH only where that is how Signoff itself is found.
    machine.env["PYTHONPATH"] = f"{machine.stage}:{Path(signoff.__file__).parents[1]}"

    run = play(machine, "scripted", "judge")

    assert len((machine.state / "kills").read_text()) == len(machine.json("report", run["id"])["trace"]) > 30

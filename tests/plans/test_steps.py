"""Plans, through `signoff run`."""

import json

from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import APPROVE, only, plans, says
from support.web_server import WebServer

SOUND = QUICK_PROJECT | {"state": "fixed\n"}
NEW_FILE = [{"sh": "mktemp file-XXXXXX"}]


def writes(name, text=""):
    return [{"write": {name: text}}]


def test_bad_plan_is_refused_before_anything_starts(machine, planned):
    machine.agent([FIX])
    repo = machine.repo(QUICK_PROJECT)
    cycle = planned(repo, [{"id": "a", "title": "A", "depends_on": ["a"]}])
    stranger = planned(repo, [{"title": "A", "agent": "nobody"}])
    judge = planned(repo, [{"title": "A"}], "--reviewer", "nobody")

    assert [
        (run.code, word in run["error"]) for run, word in ((cycle, "a -> a"), (stranger, "nobody"), (judge, "nobody"))
    ] == [(2, True)] * 3
    assert not (machine.state / "signoff.db").exists()


def test_parallel_steps_that_pass_alone_but_fail_together_go_back(machine, planned):
    repo = machine.repo({"signoff.toml": '[checks.apart]\ncommand = "! ls left right"\n'})
    meet = {"Left": "Right", "Right": "Left"}
    when = {
        only(name): [
            [{"sh": f"touch {name.lower()} {machine.stage}/{name}"}, {"wait": other}],
            [{"sh": f"mv {name.lower()} moved"}],
        ]
        for name, other in meet.items()
    }
    agent = machine.agent([], when=when)

    run = planned(repo, [{"title": "Left"}, {"title": "Right"}])

    assert (run.code, run["verdict"]) == (0, "passed"), run
    assert "merged with the steps" in agent.prompts[2]
    assert len(repo.files(run["branch"]) & {"left", "right", "moved"}) == 2
    assert machine.processes() == []


def test_step_may_leave_old_failures_but_not_its_own_and_the_end_needs_all(machine, planned):
    checks = "".join(f'[checks.{name}]\ncommand = "test -e {name}"\n' for name in ("own", "other"))
    repo = machine.repo({"signoff.toml": checks})
    agent = machine.agent(
        writes("other"), when={only("First"): [writes("idle"), writes("own"), writes("out/report.txt")]}
    )

    run = planned(repo, [{"title": "First", "checks": ["own"], "artifacts": ["out/*.txt"]}])

    assert (run.code, run["steps"][0]["attempts"], run["final"][0]["attempts"]) == (0, 3, 1), run
    assert "artifacts are missing" in agent.prompts[2]
    assert "other" in agent.prompts[3]


def test_planners_waiver_still_gets_the_whole_diff_reviewed_but_the_persons_does_not(machine, planned):
    repo = machine.repo(SOUND)
    steps = [{"id": 1, "title": "A", "importance": "low"}, {"id": 2, "title": "B", "review": False, "depends_on": [1]}]
    planner = machine.agent(
        NEW_FILE, when={"You are the planner": [[{"say": "1. A\n   Depends on: 7"}], plans(*steps)]}
    )
    judge = machine.agent(APPROVE, name="judge")

    own = planned(repo, steps, "--reviewer", "judge")
    assert (own.code, judge.prompts) == (0, [])
    draft = machine.json("run", "Add files", "--plan", "auto", "--confirm-plan", "--reviewer", "judge", cwd=repo)
    assert (draft["reason_code"], len(draft["draft"]), draft["steps"]) == ("plan", 2, []), draft
    assert "'7'" in planner.prompts[-1]
    run = machine.json("approve", draft["id"])

    assert [step["reviewed_by"] for step in (*run["steps"], *run["final"])] == ["gate", "gate", "judge"], run
    assert judge.prompts[0].count("new file mode") == 2


def test_person_approves_several_steps_and_confirms_what_needs_a_restart(machine, planned):
    repo = machine.repo(SOUND)
    machine.agent(NEW_FILE)
    criteria = ["`state` passes", "It reads well", "It works after a restart"]
    steps = [
        {"title": "A", "acceptance": criteria, "alternatives": ["x", "y"]},
        {"title": "B"},
        {"title": "C", "depends_on": [1, 2]},
    ]

    run = planned(repo, steps, "--reviewer", "human")
    assert [step["status"] for step in run["steps"]] == ["review", "review", "pending"], run
    assert machine.signoff("report", run["id"]).out.count("new file mode") == 2
    assert machine.json("approve", run["id"], "3").code == 2
    machine.json("approve", run["id"], "1", "2", "--choice", "y")
    run = machine.json("approve", run["id"])

    assert (run.code, run["steps"][0]["reviews"][0]["verdict"]["choice"]) == (0, "y"), run
    assert [c["mark"] for c in run["steps"][0]["criteria"]] == ["proven", "reviewed", "unverified"]
    machine.json("approve", run["id"], "1", "--confirm")
    exported = json.loads(machine.signoff("report", run["id"], "--format", "steps").out)["steps"]
    assert exported[0]["marks"][2] == {"text": criteria[2], "mark": "reviewed", "by": "person"}
    trace = machine.json("report", run["id"])["trace"]
    assert {entry["actor"] for entry in trace if "approved by person" in "".join(entry["decided"])} >= {"person"}


def test_restructure_waits_for_the_person_and_approved_steps_stay(machine, planned):
    repo = machine.repo(SOUND)
    report = [
        {"write": {"begun": ""}},
        {"tool": "restructure", "arguments": {"reason": "It exists", "evidence": "state:1"}},
    ]
    machine.agent(NEW_FILE, when={only("Wrong"): [report]})
    first = {"id": "a", "title": "First"}

    run = planned(repo, [first, {"id": "b", "title": "Wrong", "depends_on": ["a"]}])
    assert (run["reason_code"], "state:1" in run["reason"]) == ("restructure", True), run
    assert planned(repo, [{"id": "a", "title": "Other"}], run["id"], command="replan").code == 2
    after = planned(repo, [{"id": "c", "title": "Right", "depends_on": ["a"]}], run["id"], command="replan")

    assert (after.code, [step["id"] for step in after["steps"]]) == (0, ["a", "c"]), after
    assert after["steps"][0]["commit"] == run["steps"][0]["commit"]
    assert "begun" not in repo.files(after["branch"])
    assert "begun" in repo.files(f"refs/signoff/{run['id']}-step2")


def test_versions_wait_for_the_person_and_can_be_returned_to(machine):
    repo = machine.repo(QUICK_PROJECT)
    planner = machine.agent(
        [FIX], when={"You are the planner": [plans({"title": "Polish"})], only("Polish"): [writes("shine")]}
    )

    run = machine.json("run", "Fix it, and iterate 2 versions", "--final-acceptance", "It shines", cwd=repo)
    assert (run["reason_code"], len(planner.prompts), "Making 2 versions" in run.err) == ("iteration", 1, True), run
    run = machine.json("say", run["id"], "Make it shine")
    assert (run.code, run["reason_code"], len(run["versions"])) == (1, "acceptance", 2), run
    assert "Make it shine" in planner.prompts[1]
    assert machine.json("approve", run["id"])["status"] == "done"

    machine.json("apply", run["id"], "--version", "1")
    assert repo.git("status", "--short") == "M state"


def test_cap_on_rounds_ends_a_run_that_never_settles(machine):
    machine.configure("run", rounds=4)
    repo = machine.repo(QUICK_PROJECT)
    report = [{"tool": "restructure", "arguments": {"reason": "No", "evidence": "none"}}]
    machine.agent(report, when={"You are the planner": [plans({"title": "Try"})]})

    assert machine.json("run", "Fix it", "--plan", "auto", cwd=repo)["reason_code"] == "rounds"


def test_silent_agent_is_woken_and_then_replaced(machine):
    machine.configure("run", silence=1.5)
    agent = machine.agent([{"wait": "never"}], [{"wait": "never"}], [FIX])

    assert machine.json("run", "Fix it", cwd=machine.repo(QUICK_PROJECT)).code == 0

    first, woken, replacement = (prompt["session"] for prompt in agent.saw("prompt"))
    assert first == woken != replacement


def test_one_notification_for_each_need_and_end_and_none_after_a_restart(machine):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([FIX])
    with WebServer((200, {})) as hook, WebServer((200, {})) as apprise:
        machine.configure("notify", webhook=hook.url, urls=[apprise.url.replace("http", "json")])
        name = machine.json("run", "Fix it", "--reviewer", "human", cwd=repo)["id"]
        eventually(lambda: apprise.posts)
        machine.json("approve", name)
        eventually(lambda: len(apprise.posts) == 2)
        machine.signoff("hub", "stop")
        machine.json("approve", name, "--confirm")
        machine.signoff("hub", "stop")

    assert [json.loads(post["body"])["status"] for post in hook.posts] == ["paused", "done"]
    assert f"signoff approve {name}" in apprise.posts[0]["body"]


def test_pull_request_gets_the_branch_and_the_report_as_text(machine):
    repo, remote = machine.repo(QUICK_PROJECT), machine.repo(name="remote")
    repo.git("remote", "add", "origin", str(remote.root))
    (gh := machine.folder / "gh").write_text(
        f'#!/bin/sh\n[ $2 = list ] && exit\n(echo "$@"; cat) > {machine.stage}/pr\necho URL\n'
    )
    gh.chmod(0o755)
    machine.agent([FIX])
    machine.agent(says("approved", "Ask @everyone <img>"), name="judge")

    run = machine.json(
        "run", "Fix it", "--pr", "--reviewer", "judge", cwd=repo, env={"PATH": f"{machine.folder}:/usr/bin"}
    )

    assert (run.code, run["pull_request"]) == (0, "URL"), run
    assert remote.git("rev-parse", run["branch"]) == run["commit"]
    request = (machine.stage / "pr").read_text()
    assert "--head=signoff/fix-it" in request and "state: passed" in request
    assert "@everyone" not in request and "<img>" not in request

"""Work goes to other machines, and its commits come back."""

import json
import subprocess

import pytest
from support.fleet import started
from support.git_server import GitServer
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT, Repo
from support.verdicts import APPROVE, only


@pytest.fixture
def origin(tmp_path):
    server = GitServer(tmp_path / "served")
    yield server
    server.close()


def test_repository_without_a_remote_travels_with_its_uncommitted_work_and_no_secret(fleet):
    fleet.serve("--tls", "--port", "0")
    gpu = fleet.worker("gpu", [{"sh": "pwd; cat draft; echo $MY_API_KEY $GREETING"}, {"say": "It passes."}], [FIX])
    gpu.machine.env["MY_API_KEY"] = "the-workers"
    started(gpu)
    repo = fleet.hub.repo(QUICK_PROJECT)
    repo.write({"draft": "unsaved\n"})
    before = repo.everything()

    run = fleet.hub.json("run", "Fix it", "--on", "gpu", cwd=repo, env={"MY_API_KEY": "mine", "GREETING": "hello"})

    assert (run.code, run["verdict"], run["steps"][0]["attempts"]) == (0, "passed", 2), run
    assert repo.git("show", f"{run['branch']}:state") == "fixed"
    assert repo.everything() == before
    folder, draft, variables = gpu.agent.saw("sh")[0]["output"].splitlines()
    assert (folder.startswith(f"{gpu.root}/"), draft, variables) == (True, "unsaved", "the-workers")
    assert len(gpu.agent.saw("session/resume")) == 1
    assert gpu.processes() == []
    eventually(lambda: not list(gpu.root.glob("*/gpu/*")))

    # The agent is nowhere else, so no option is needed; and a shallow history travels too.
    repo.commit({"later": "commit"})
    shallow = fleet.hub.folder / "shallow"
    subprocess.run(["git", "clone", "--quiet", "--depth=1", f"file://{repo.root}", shallow], check=True)
    again = fleet.hub.json("run", "Fix it", cwd=shallow)
    assert (again.code, again["machines"][0]) == (0, "gpu"), again
    assert Repo(shallow).files(again["branch"]) >= {"later", "draft"}

    newer = Repo(fleet.hub.folder / "sha256")
    repo.git("init", "--quiet", "--object-format=sha256", str(newer.root))
    newer.commit(QUICK_PROJECT)
    assert (last := fleet.hub.json("run", "Fix it", cwd=newer)).code == 0, last


def test_steps_and_reviewer_of_one_plan_work_on_different_machines(fleet):
    fleet.serve()
    both = {only(f"Write {name}"): [[{"write": {name: "written"}}]] for name in ("left", "right")}
    one, two = (fleet.worker(name, [FIX], when=both, name=agent) for name, agent in (("one", "ann"), ("two", "bob")))
    started(one, two)
    judge = fleet.hub.agent(APPROVE, name="judge")
    repo = fleet.hub.repo(QUICK_PROJECT)
    steps = [
        {"id": "a", "title": "Write left", "agent": "ann"},
        {"id": "b", "title": "Write right", "agent": "bob"},
        {"id": "c", "title": "Mend the state", "agent": "bob", "depends_on": ["a", "b"]},
    ]
    (plan := fleet.hub.folder / "plan.json").write_text(json.dumps({"steps": steps}))

    run = fleet.hub.json("run", "Do all", "--plan", str(plan), "--agent", "ann", "--reviewer", "judge", cwd=repo)

    assert run.code == 0, run
    assert [step["reviewed_by"] for step in run["steps"]] == ["judge"] * 3
    assert repo.git("rev-list", "--count", f"main..{run['branch']}") == "3"
    assert repo.files(run["branch"]) >= {"left", "right"}
    assert (len(one.agent.prompts), len(two.agent.prompts), len(judge.prompts) >= 3) == (1, 2, True)


def test_holder_comes_first_and_another_clones_once_and_then_fetches(fleet, origin):
    fleet.serve()
    source = fleet.hub.repo(QUICK_PROJECT)
    url = origin.publish(source)
    empty, holder = fleet.worker("a-empty", [FIX]), fleet.worker("z-holder", [FIX])
    held = holder.clone(url, "by-another-name")
    started(empty, holder)

    first = fleet.hub.json("run", "Fix it", "--repo", url)
    assert (first.code, first["machines"], first["machine"]) == (0, ["z-holder"], "z-holder"), first
    assert held.git("show", f"{first['branch']}:state") == "fixed"
    assert f"{held.root} on z-holder" in fleet.hub.json("apply", first["id"])["error"]
    assert [move.split()[1] for move in first["next"]] == ["say"]

    assert fleet.hub.json("run", "Fix it", "--repo", url, "--on", "a-empty").code == 0
    (shared,) = fleet.hub.json("workspaces")["workspaces"]
    assert [one["path"] for one in shared["holders"]] == [str(empty.root / "project"), str(held.root)]

    (mark := empty.root / "project/.git/mark").touch()
    source.commit({"newer": "pushed"})
    origin.publish(source)
    assert fleet.hub.json("run", "Fix it", "--repo", f"{origin.url}/nothing.git").code == 2
    remembered = fleet.hub.json("run", "Fix it", "--on", "a-empty")
    assert "newer" in Repo(empty.root / "project").files(remembered["branch"]), remembered
    assert mark.exists()

    # From a checkout of the same repository, unpushed work goes along, and the branch comes back.
    source.commit({"unpushed": "mine"})
    local = fleet.hub.json("run", "Fix it", "--workspace", "project", "--on", "z-holder", cwd=source)
    assert (local.code, local["machine"]) == (0, None), local
    assert "unpushed" in source.files(local["branch"])
    assert held.git("for-each-ref", f"--contains={local['commit']}", check=False) == ""


def test_repository_that_cannot_be_had_fails_closed(fleet, origin):
    fleet.serve()
    source = fleet.hub.repo(QUICK_PROJECT)
    gpu = fleet.worker("gpu", [FIX])
    (gpu.root / "clash").mkdir()
    (gpu.root / "link").symlink_to(source.root)
    (gpu.root / "short.git").symlink_to(source.root)
    Repo.create(gpu.root / "clash/deep", QUICK_PROJECT)
    started(gpu)
    cases = {
        ("--repo", "ext::sh -c true"): "no repository address",
        ("--repo", origin.url.replace("//", "//me:hunter2@") + "/team/project.git"): "credentials",
        ("--repo", f"{origin.url}/nothing.git"): "not found",
        ("--repo", origin.publish(source, "private/secret.git")): "could not read Username",
        ("--repo", origin.publish(source, "team/clash.git")): "exists, and is something else",
        ("--repo", f"file://{gpu.root}/link"): "outside this worker's roots",
        ("--repo", f"{gpu.root}/short"): "directly under a root",
        ("--repo", f"{gpu.root}/clash/deep"): "directly under a root",
        ("--workspace", f"gpu:{gpu.root}/link"): "No machine exposes",
        ("--workspace", origin.url.replace("//", "//me:hunter2@") + "/team/project.git"): "No machine exposes",
        ("--workspace", "project", "--on", "nobody"): "No worker is named",
    }

    running = {options: fleet.hub.start("run", "Fix it", *options, "--json") for options in cases}

    for options, process in running.items():
        run = fleet.hub.finish(process)
        assert (run.code, cases[options] in run.out, "hunter2" in run.out + run.err) == (2, True, False), run
    assert gpu.agent.prompts == []
    assert sorted(path.name for path in gpu.root.glob("*")) == [".signoff-work", "clash", "link", "short.git"]


def test_question_goes_to_the_project_in_the_goal_and_a_tie_is_asked_about(fleet):
    fleet.serve()
    gpu = fleet.worker("gpu", [{"sh": "cat fact; echo changed > fact"}, {"say": "It is 42."}])
    failing = {"fact": "42", "signoff.toml": f'[checks.never]\ncommand = "touch {gpu.machine.stage}/checked; false"\n'}
    for name in ("billing", "shop", "deep/hidden"):
        Repo.create(gpu.root / name, failing)
    (notes := gpu.root / "notes").mkdir()
    (notes / "fact").write_text("plain")
    gpu.start("--workspace", str(notes)).connected()

    listed = {one["name"]: one["git"] for one in fleet.hub.json("workspaces")["workspaces"]}
    tie = fleet.hub.json("run", "Does shop call billing?", "--question")
    answered = fleet.hub.json("run", "What is the fact in billing?", "--question")
    private = fleet.hub.json("run", "What do the notes say?", "--question")

    assert listed == {"billing": True, "notes": False, "shop": True}
    assert (tie.code, f"gpu:{gpu.root}/shop" in tie["error"]) == (2, True), tie
    assert (answered.code, answered["steps"][0]["summary"], answered["branch"]) == (0, "It is 42.", None), answered
    assert private.code == 0, private
    assert [
        seen["output"].startswith(fact) for seen, fact in zip(gpu.agent.saw("sh"), ("42", "plain"), strict=True)
    ] == [True] * 2
    assert [path.name for path in notes.iterdir()] == ["fact"]
    asked = fleet.hub.json("ask", "What is in state?", "--on", "gpu", cwd=fleet.hub.repo(QUICK_PROJECT))
    assert ([member["agent"] for member in asked["members"]], asked["machines"][0]) == (["scripted"], "gpu"), asked
    assert not (gpu.machine.stage / "checked").exists()


def test_follow_up_while_the_machine_with_the_branch_is_gone_is_delivered_there_later(fleet, origin):
    fleet.serve()
    url = origin.publish(fleet.hub.repo(QUICK_PROJECT))
    (gpu,) = started(fleet.worker("gpu", [FIX], [{"write": {"more": ""}}]))
    name = fleet.hub.json("run", "Fix it", "--repo", url)["id"]
    fleet.hub.json("token", "revoke", "gpu")
    gpu.process.wait(60)

    paused = fleet.hub.json("say", name, "More")
    gpu.token = fleet.hub.json("token", "create", "gpu")["token"]
    gpu.start().connected(2)
    run = fleet.hub.json("resume", name)

    assert (paused["status"], paused["machine"], run["status"]) == ("paused", "gpu", "done"), (paused, run)
    assert "more" in Repo(gpu.root / "project").files(run["branch"])

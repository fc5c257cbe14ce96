"""A hub and two workers in three network namespaces, over TLS, with the real agents. Only the models are scripted."""

import os
import subprocess
import sys

import pytest
from support import git_server
from support.fleet import Fleet, Lent, started
from support.machine import eventually
from support.offline import OfflineMachine, unavailable
from support.repos import FIX, QUICK_PROJECT, Repo

pytestmark = [pytest.mark.real_agent, pytest.mark.xdist_group("real-fleet"), pytest.mark.timeout(400)]
HUB = "192.0.2.1"
AGENTS = ("codex", "claude", "kimi")
URL = f"http://{HUB}:8000/project.git"
each_agent = pytest.mark.parametrize(("agent", "name"), [("codex", "east"), ("claude", "west"), ("kimi", "east")])


def ip(machine, *commands):
    subprocess.run([*machine.enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def lend(fleet, name, number):
    machine = fleet.machine(name, fleet.hub)
    fleet.on_close(machine.close)
    cable = f"link add {name} type veth peer name eth0 netns {machine.namespace}"
    ip(fleet.hub, cable, f"link set {name} master switch up")
    ip(machine, f"address add 192.0.2.{number}/24 dev eth0", "link set eth0 up")
    made = fleet.hub.json("token", "create", name)
    worker = Lent(machine, name, made["token"], made["hubs"])
    worker.models = {agent: machine.real(agent) for agent in AGENTS}
    fleet.on_close(worker.stop)
    return worker


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if os.geteuid():
        unavailable("only root can lay cables between our namespaces")
    fleet = Fleet(tmp_path_factory.mktemp("site"), OfflineMachine)
    try:
        ip(fleet.hub, "link add switch type bridge", f"address add {HUB}/24 dev switch", "link set switch up")
        fleet.serve("--host", HUB, lease=30)
        fleet.repo = fleet.hub.repo(QUICK_PROJECT)
        git_server.push(fleet.repo, fleet.hub.folder / "served/project.git")
        serve = (sys.executable, "-m", "http.server", "--bind", HUB, "--directory", "served")
        server = fleet.hub.spawn(*serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        fleet.on_close(server.wait)
        fleet.on_close(server.kill)
        fleet.workers = {name: lend(fleet, name, number) for name, number in (("east", 2), ("west", 3))}
        fleet.workers["west"].clone(fleet.repo.root).git("remote", "set-url", "origin", URL)
        started(*fleet.workers.values())
        yield fleet
    finally:
        fleet.close()


def start(site, agent, name):
    return site.hub.json("run", "Fix it", "--agent", agent, "--on", name, "--detach", cwd=site.repo)["id"]


@each_agent
def test_task_streams_from_inside_the_roots_through_a_pulled_cable(site, agent, name):
    worker, model = site.workers[name], site.workers[name].models[agent]
    worker.machine.configure("agents.codex", mode="agent-full-access")
    model.clear()
    model.add([{"sh": "pwd > where"}, {"wait": "pulled"}, {"sh": "echo offline"}, FIX, {"say": "Mended offline."}])
    watching = site.hub.start("watch", start(site, agent, name), "--json")
    assert any("pwd > where" in line for line in watching.stderr), "it is seen while the agent still works"
    breaks = worker.said.count("No link")

    ip(site.hub, f"link set {name} down")
    model.release("pulled")
    eventually(lambda: model.answers[-1].text == "Mended offline." and not worker.processes())
    eventually(lambda: worker.said.count("No link") > breaks)
    ip(site.hub, f"link set {name} up")
    rest, run = watching.stderr.read(), site.hub.finish(watching)

    assert (run.code, run["verdict"], run["machines"][0]) == (0, "passed", name), (run, rest)
    assert site.repo.git("show", f"{run['branch']}:where").startswith(f"{worker.root}/")
    assert rest.count("Mended offline.") == 1
    assert 0 <= rest.find("echo offline") < rest.find("Mended offline.")


@each_agent
def test_request_blocks_until_it_is_granted_or_rejected_and_cancel_ends_all(site, agent, name):
    worker, model = site.workers[name], site.workers[name].models[agent]

    def shell(command):
        asking = {"cmd": command, "login": False, "sandbox_permissions": "require_escalated", "justification": "Push"}
        return {"tool": "exec_command", "arguments": asking} if agent == "codex" else {"sh": command}

    worker.machine.configure("agents.codex", mode="workspace-write")  # In its usual mode, it never asks.
    model.clear()
    model.add([*(shell(f"git push nowhere; touch {mark}") for mark in ("granted", "rejected")), shell("tail -f state")])
    run = site.hub.json("watch", start(site, agent, name))
    assert (run["steps"][0]["status"], "touch granted" in run["reason"]) == ("blocked", True), run
    assert not list(worker.root.glob(f"*/*/{run['id']}/**/granted"))
    second = site.hub.json("approve", run["id"])
    assert (second["steps"][0]["status"], "touch rejected" in second["reason"]) == ("blocked", True), second

    site.hub.json("reject", run["id"], "--detach")
    eventually(lambda: any(process.info["name"] == "tail" for process in worker.processes()))
    stopped = site.hub.json("stop", run["id"])

    assert (stopped["status"], worker.processes()) == ("stopped", [])
    assert site.repo.files(stopped["ref"]) - set(QUICK_PROJECT) == {"granted"}


def test_holder_is_preferred_and_the_other_clones_once(site):
    east, west = site.workers.values()
    for worker in (west, east, east):
        worker.models["kimi"].clear()
        worker.models["kimi"].add([FIX])
        options = () if worker is west else ("--on", "east")
        run = site.hub.json("run", "Fix it", "--agent", "kimi", "--repo", URL, *options)
        assert (run.code, run["machines"]) == (0, [worker.name]), run

    assert len(Repo(east.root / "project").git("branch", "--list", "signoff/*").split()) == 2
    assert sorted(path.name for path in east.root.glob("[!.]*")) == ["project"]
    assert len(site.hub.json("workspaces")["workspaces"][0]["holders"]) == 2

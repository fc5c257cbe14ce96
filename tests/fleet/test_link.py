"""Joining, and what happens when a link or a machine fails."""

import contextlib
import json
import shlex
import signal
import socket

import pytest
from support.fleet import Lent, api, started
from support.machine import eventually
from support.mcp_client import Client, ToolError
from support.postgres import free_port
from support.repos import FIX, QUICK_PROJECT, Repo
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from signoff import __version__
from signoff.errors import SignoffError
from signoff.worker import messages
from signoff.worker.address import Endpoint

ASK = {"ask": {"title": "Fetch", "kind": "fetch"}, "then": [FIX]}


def shown(fleet, run):
    return api(fleet.hub, f"/api/runs/{run}")[1]


def presence(fleet):
    return {machine["name"]: machine["presence"] for machine in api(fleet.hub, "/api/fleet")[1]["machines"]}


@contextlib.contextmanager
def dial(fleet, token, name, version=__version__):
    headers = {"Authorization": f"Bearer {token}", messages.VERSION_HEADER: version}
    with connect(fleet.urls[0].replace("http", "ws") + messages.PATH, additional_headers=headers, proxy=None) as link:
        if version == __version__:
            link.send(json.dumps({"type": "hello", "spool": "1", "offer": {}, "name": name}).encode())
        yield link


def test_join_line_works_once_as_printed_and_revoking_drops_the_link(fleet):
    fleet.serve("--tls", "--port", "0")
    made = fleet.hub.json("token", "create", "gpu")
    variable, _, *arguments = shlex.split(made["join"])
    other = fleet.machine("gpu")
    env = dict([variable.split("=")])
    worker = other.start(*arguments, env=env)
    fleet.on_close(worker.kill)
    eventually(lambda: presence(fleet).get("gpu") == "connected")

    assert "#sha256=" in made["join"]
    assert not any(made["token"].encode() in file.read_bytes() for file in fleet.hub.state.glob("signoff.db*"))
    assert "is taken" in fleet.hub.json("token", "create", "gpu")["error"]
    assert [api(fleet.hub, path, token=made["token"])[0] for path in ("/api/runs", "/api/fleet", "/metrics")] == [
        401
    ] * 3
    assert "made for the name gpu" in other.signoff(*[w.replace("gpu", "cpu") for w in arguments], env=env).err
    with pytest.raises(SignoffError, match="needs TLS"):
        Endpoint.parse("ws://192.0.2.1:7433")

    assert fleet.hub.json("token", "revoke", "gpu").code == 0
    ended = other.finish(worker)
    assert (ended.code, "revoked" in ended.err) == (2, True), ended
    assert "does not accept this token" in other.signoff(*arguments, env=env).err
    assert fleet.hub.json("token", "list")["tokens"] == []

    scraper = api(fleet.hub, "/api/tokens/create", {"name": "prometheus", "role": "metrics"})[1]["token"]
    assert 'signoff_workers{presence="connected"} 1.0' in api(fleet.hub, "/metrics", token=scraper)[1]
    assert api(fleet.hub, "/api/runs", token=scraper)[0] == 401

    fooled = Lent(fleet.machine("fooled"), "gpu", scraper, [fleet.urls[0][:-64] + "0" * 64]).start()
    fleet.on_close(fooled.stop)
    eventually(lambda: "not the pinned one" in fooled.said)


def test_worker_of_another_version_is_refused_and_none_speaks_for_another(fleet):
    fleet.serve()
    gpu, other = fleet.worker("gpu", [ASK]), fleet.worker("other")
    started(gpu)
    repo = fleet.hub.repo(QUICK_PROJECT)
    unrelated = repo.git("commit-tree", "-m", "Of another branch", "HEAD^{tree}")
    run = fleet.hub.json("run", "Fix it", "--on", "gpu", cwd=repo)
    name, assignment = run["id"], run["requests"][0]["assignment"]
    assert run["steps"][0]["status"] == "blocked"

    with dial(fleet, other.token, "other", "0.0.0") as link, pytest.raises(ConnectionClosed, match=r"worker 0\.0\.0"):
        link.recv()
    about = {"run": name, "assignment": assignment}
    news = [
        {"type": "happened", **about, "conversation": name, "at": 0, "event": {"type": "notice", "text": "Forged"}},
        {"type": "restarted", **about},
        {"type": "finished", **about, "result": {"type": "fault", "code": "setup", "message": "Forged"}},
    ]
    with dial(fleet, other.token, "other") as link:
        assert json.loads(link.recv())["assignments"] == []
        link.send(json.dumps({"type": "batch", "news": list(enumerate(news, 1))}).encode())
        assert json.loads(link.recv()) == {"type": "acknowledge", "through": 3}
    assert api(fleet.hub, f"/link/{assignment}/bundles", token=other.token)[0] == 400
    assert api(fleet.hub, f"/link/{assignment}/bundles", token=gpu.token)[0] == 200
    wish = {"commits": [unrelated], "has": []}
    _, granted = eventually(lambda: api(fleet.hub, f"/link/{assignment}/wish", wish, gpu.token)[1])
    assert granted["commits"] == [repo.git("rev-parse", "HEAD")]
    approval = {"key": "0" * 32, "env": {}, "command": {"type": "approve"}}
    assert api(fleet.hub, f"/api/runs/{name}", approval, gpu.token)[0] == 401

    assert shown(fleet, name)["steps"][0]["status"] == "blocked"
    assert "Forged" not in fleet.hub.signoff("watch", name).err
    assert fleet.hub.json("approve", name)["status"] == "done"


def test_work_outlasts_a_silent_link_and_a_killed_hub_but_a_stop_waits_for_the_worker(fleet):
    hub = fleet.serve("--tls", "--port", str(free_port()), lease=60)
    said = [{"say": f"<{number}>"} for number in range(6)]
    gpu = fleet.worker("gpu", [*said[:3], {"wait": "go"}, *said[3:], FIX], [{"wait": "never"}], relayed=True)
    started(gpu)
    repo = fleet.hub.repo(QUICK_PROJECT)
    name = fleet.hub.json("run", "Fix it", "--on", "gpu", "--detach", cwd=repo)["id"]
    eventually(lambda: gpu.agent.saw("waiting"))

    gpu.relay.cut()
    gpu.machine.release("go")
    eventually(lambda: not gpu.processes() and presence(fleet)["gpu"] == "away")
    hub.kill()
    gpu.relay.mend()
    run = fleet.hub.json("watch", name)

    assert (run.code, len(gpu.agent.prompts)) == (0, 1), run
    assert "<0><1><2><3><4><5>" in run.err

    fleet.hub.json("say", name, "Once more", "--detach")
    eventually(lambda: len(gpu.agent.saw("waiting")) == 2)
    gpu.relay.cut()
    stopping = fleet.hub.start("stop", name, "--json")
    eventually(lambda: shown(fleet, name)["reason_code"] == "stopped")
    assert (shown(fleet, name)["status"], bool(gpu.processes())) == ("running", True)
    gpu.relay.mend()
    assert fleet.hub.finish(stopping)["status"] == "stopped"
    assert gpu.processes() == []


def test_past_its_lease_a_step_moves_with_its_saved_work_and_the_late_result_is_refused(fleet):
    fleet.serve(lease=6)
    first = fleet.worker(
        "a", [{"write": {"half": "saved"}}], [{"wait": "go"}, {"write": {"late": ""}}, FIX], relayed=True
    )
    second = fleet.worker("b", [{"wait": "go"}, FIX])
    started(first, second)
    repo = fleet.hub.repo(QUICK_PROJECT)
    name = fleet.hub.json("run", "Fix it", "--on", "auto", "--detach", cwd=repo)["id"]
    eventually(lambda: first.agent.saw("waiting"))

    first.relay.go_silent()
    eventually(lambda: presence(fleet)["a"] != "connected" or first.said.count("Connected") > 1)
    first.relay.cut()
    first.machine.release("go")
    eventually(lambda: second.agent.saw("waiting"))
    assert presence(fleet)["a"] == "gone"
    first.relay.mend()
    watching = fleet.hub.start("watch", name, "--json")
    assert any("late result is refused" in line for line in watching.stderr)
    second.machine.release("go")
    run = fleet.hub.finish(watching)

    assert run.code == 0, run
    assert repo.files(run["branch"]) - set(QUICK_PROJECT) == {"half"}
    assert repo.git("rev-list", "--count", f"main..{run['branch']}") == "1"


def test_worker_that_is_cut_off_ends_its_agent_so_that_a_stop_past_the_lease_is_true(fleet):
    fleet.serve(lease=4)
    gpu = fleet.worker("gpu", [{"wait": "never"}], relayed=True)
    started(gpu)
    name = fleet.hub.json("run", "Fix it", "--on", "gpu", "--detach", cwd=fleet.hub.repo(QUICK_PROJECT))["id"]
    eventually(lambda: gpu.agent.saw("waiting"))

    gpu.relay.cut()

    assert fleet.hub.json("stop", name)["status"] == "stopped"
    eventually(lambda: not gpu.processes())


def test_catalogue_follows_sign_ins_and_a_stopped_worker(fleet):
    fleet.serve()
    refused = {"error": {"code": -32000, "message": "Authentication required"}}
    gpu = fleet.worker("gpu", [refused], [FIX], when={"word OK": [[refused], [{"say": "OK"}]]})
    gpu.machine.agent([{"exit": 1}], name="broken")
    gpu.machine.configure("agents.broken", command=["false"])
    started(gpu)

    def row(*options):
        return next(one for one in fleet.hub.json("agents", *options)["machines"] if one["name"] == "gpu")

    first = row()
    assert (first["agents"], "broken" in first["unusable"], first["roots"]) == (["scripted"], True, [str(gpu.root)])
    run = fleet.hub.json("run", "Fix it", "--on", "gpu", cwd=fleet.hub.repo(QUICK_PROJECT))
    assert run["reason_code"] == "signed-out"
    gpu.stop(signal.SIGKILL)
    assert not row()["available"]
    gpu.start().connected(2)
    assert (row()["available"], row()["agents"]) == (True, [])
    assert row("--probe")["agents"] == ["scripted"]
    assert fleet.hub.json("resume", run["id"])["status"] == "done"


def test_controlling_agent_dispatches_waits_and_cancels_within_the_slots(fleet):
    fleet.serve()
    gpu = fleet.worker("gpu", [FIX, {"say": "Mended."}], when={"Dawdle": [[{"wait": "never"}]]})
    for name in ("shop", "billing"):
        Repo.create(gpu.root / name, QUICK_PROJECT)
    gpu.start("--slots", "1").connected()

    with Client(fleet.hub, fleet.hub.folder) as client:
        assert [one["agents"] for one in client.call("list_agents")["machines"]] == [[], ["scripted"]]
        assert [one["name"] for one in client.call("list_workspaces")["workspaces"]] == ["billing", "shop"]
        with pytest.raises(ToolError, match="more than one workspace"):
            client.call("dispatch_task", goal="Join shop and billing")
        slow = client.call("dispatch_task", goal="Dawdle in the shop")["task"]
        eventually(lambda: gpu.agent.saw("waiting"))
        queued = client.call("dispatch_task", goal="--help with the state")
        assert client.call("wait_task", task=queued["task"], seconds=0.3)["machines"] == []
        assert client.call("agent_cancel", task=slow)["status"] == "stopped"
        assert client.call("wait_task", task=queued["task"])["status"] == "done"
        assert client.call("task_status", task=slow)["status"] == "stopped"
        result = client.call("task_result", task=queued["task"])

    assert (result["verdict"], result["agent_said"], result["branch_is_on"]) == ("passed", ["Mended."], "gpu")
    assert Repo(gpu.root / "shop").git("show", f"{result['branch']}:state") == "fixed"


def test_hub_that_was_learnt_under_another_token_is_not_called(fleet):
    fleet.serve("--tls", "--port", "0")
    (gpu,) = started(fleet.worker("gpu"))
    gpu.stop()

    gpu.token, gpu.hubs = "of_the_next_fleet", [f"http://127.0.0.1:{free_port()}"]
    gpu.start()
    eventually(lambda: "No link" in gpu.said)
    with socket.create_server(("127.0.0.1", Endpoint.parse(gpu.hubs[0]).port)) as next_hub:
        next_hub.settimeout(60)
        next_hub.accept()[0].close()  # It tries again, where the former hub would have refused it for good.

    assert gpu.process.poll() is None, gpu.said

"""The app's guards and its API, with no browser."""

import contextlib
import json
import socket
import subprocess
import sys

import pytest
from support.app import App
from support.fleet import Fleet
from support.repos import FIX, QUICK_PROJECT, Repo

from signoff.web import rendering, routes


def test_only_the_token_opens_it_and_only_from_its_own_origin(machine):
    app = App(machine)
    hub = json.loads((machine.state / "hub.lock").read_text())
    port = int(app.base.rpartition(":")[2])
    paths = [path for page in routes.PAGES for path in (page.path, f"/api{page.api or page.path}")]

    assert app.base.startswith("http://127.0.0.1:")
    assert {app.request(path, Authorization=None).status for path in paths} == {401}
    assert {app.request(f"/api{path}", {"a": 1}, Authorization=None).status for path in routes.ACTIONS} == {401}
    assert app.request("/", Authorization=None, Cookie=f"token={app.token}").status == 401
    assert app.request("/", Authorization=f"Bearer {hub['worker_token']}").status == 401
    assert app.request(f"/api/settings?token={app.token}", {"a": 1}, Authorization=None).status == 401
    assert app.request("/", Host=f"rebound.example:{port}").status == 403
    for origin in (f"http://127.0.0.1:{port + 1}", "null"):
        assert app.request("/api/settings", {"a": 1}, Origin=origin).status == 403
    assert app.request(f"{rendering.STATIC}/nope", Authorization=None).text == '{"error":"Not Found"}'
    opened = app.request(f"/?token={app.token}", Authorization=None)
    assert (opened.status, opened.getheader("Set-Cookie")) == (200, None)
    assert "default-src 'none'; script-src 'self';" in opened.getheader("Content-Security-Policy")

    assert App(machine).url == app.url
    machine.signoff("hub", "stop")
    machine.json("status")
    with pytest.raises(OSError, match="in use"):  # An open tab would take whoever listens there for the app.
        socket.create_server(("127.0.0.1", port))
    again = App(machine)
    assert (again.base, again.token == app.token) == (app.base, False), "links outlast the hub, and tokens do not"


def test_bad_input_is_refused_by_name_and_settings_are_never_lost(machine):
    file, kept = machine.state / "config.toml", machine.home / "dotfile.toml"
    kept.write_bytes(before := b"\xef\xbb\xbf# Mine\r\n[run]\r\nattempts = 5 # enough\r\n")
    file.unlink()
    file.symlink_to(kept)
    app = App(machine)
    version = app.api("/settings")["version"]
    for cause, body in {
        "Expected": {"text": "[run"},
        "atempts": {"text": "[run]\natempts = 1"},
        "needs a `command`": {"text": "[agents.mine]"},
        "$.run.parallel": {"values": {"run.parallel": 0}},
        "'nope'": {"values": {"titles.model": "nope"}},
        "has changed": {"text": "", "version": "older"},
    }.items():
        assert cause in app.api("/settings", **{"version": version, **body})["error"]
    assert kept.read_bytes() == before

    app.api("/settings", version=version, values={"run.parallel": 2, "titles.effort": None})

    assert file.is_symlink()
    assert kept.read_text().split("\n")[:4] == ["# Mine", "[run]", "attempts = 5 # enough", "parallel = 2"]
    assert (machine.state / "config.toml.bak").read_bytes() == before
    kept.write_text("[broken")
    assert "[broken" in app.request("/settings").text, "a broken file can be mended there"
    kept.write_text("")
    assert "no folder" in app.api("/runs", goal="Go", workspace="/no/such")["error"]
    assert "git checkout" in app.api("/runs", goal="Go")["error"]
    assert "no_sandbox" in app.api("/runs", goal="Go", no_sandbox=True)["error"]
    assert "no run" in app.api("/runs/nope")["error"]
    assert "limit" in app.api("/runs?limit=-1")["error"]
    assert "not one of the workspaces" in app.api("/lessons", checkout="/", id="x", status="approved")["error"]
    assert [app.request(path).status for path in ("/nope", "/conversations/nope", "/lessons")] == [404, 400, 200]


def test_hub_does_not_load_the_app_by_itself():
    code = "import sys, signoff.hub.server; print({'jinja2', 'signoff.web'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_run_starts_in_a_workspace_of_another_machine(tmp_path):
    with contextlib.closing(Fleet(tmp_path)) as fleet:
        fleet.serve()
        gpu = fleet.worker("gpu", [FIX])
        repo = Repo.create(gpu.root / "shop", QUICK_PROJECT)
        gpu.start().connected()
        app, workspace = App(fleet.hub), f"gpu:{repo.root}"

        assert workspace in app.request("/workspaces").text
        assert all(word in app.request("/machines").text for word in ("gpu", "scripted", "this machine"))
        assert (app.api("/choices")["workspaces"], app.api("/choices")["agents"]["scripted"]) == ([workspace], "gpu")
        name = app.api("/runs", goal="Fix it", workspace=workspace, agent="scripted", on=["gpu"])["run"]["id"]
        run = fleet.hub.json("watch", name)

        assert repo.git("show", f"{run['branch']}:state") == "fixed"
        assert "on gpu" in app.request(f"/runs/{name}").text
        assert "state" in app.request(f"/runs/{name}/diff").text.partition('id="tab-diff"')[2]
        assert app.api(f"/runs/{name}/log?step=1&check=state")["whole"] is False, "a worker's path is not opened here"

"""Input past a limit is refused by name, and what was there is kept."""

import contextlib
import http.client
import json
import re
import subprocess
from pathlib import Path

import pytest
from support.repos import FIX, QUICK_PROJECT
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from signoff import limits


def test_the_table_of_limits_is_true():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    stated = re.findall(r"(?m)^\|[^|]*\| ([\d,]+) ?(\w*) \|", page)

    defined = [value for name, value in vars(limits).items() if name.isupper()]
    assert [int(number.replace(",", "")) * getattr(limits, unit, 1) for number, unit in stated] == defined


def test_hub_refuses_what_is_too_much_and_goes_on_serving(machine):
    repo, token = machine.repo(QUICK_PROJECT), machine.json("token", "create", "lab")["token"]
    hub = json.loads((machine.state / "hub.lock").read_text())
    machine.agent([FIX])

    def status(path, body=None, token=hub["token"]):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", hub["port"], timeout=60)) as connection:
            connection.request("POST" if body else "GET", path, body, {"Authorization": f"Bearer {token}"})
            return connection.getresponse().status

    long = machine.signoff("run", "x" * (limits.GOAL + 1), cwd=repo)
    assert (long.code, "limit of 100 KiB" in long.err) == (2, True), long
    assert [status("/api/runs", body) for body in (b'{"a":' * 50_000, b'{"key": "\xff"}', b"[")] == [400] * 3
    assert status("/api/runs", b" " * (limits.HUB_BODY + 1)) == 413
    assert status(f"/api/runs?limit={10**30}") == 400

    answers = (status("/api/runs", token="wrong") for _ in range(3 * limits.WRONG_TOKENS))
    assert next(answer for answer in answers if answer != 401) == 429
    assert (status("/api/runs"), status("/healthz", token="wrong")) == (200, 200)
    link, bearer = f"ws://127.0.0.1:{hub['port']}/link", {"Authorization": f"Bearer {token}"}
    try:
        connect(link, additional_headers=bearer, proxy=None).close()  # It may: the minute may just have ended.
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 429, "a worker gives up for good after a 403"
    assert "Traceback" not in (machine.state / "hub.log").read_text()


def test_agent_that_sends_an_endless_line_is_restarted_with_its_work(machine):
    flood = {"sh": f"head -c {limits.PROTOCOL_LINE + (1 << 20)} /dev/zero > /proc/$PPID/fd/1"}
    agent = machine.agent([FIX, flood], [{"say": "Done"}])

    run = machine.json("run", "Fix it", "--no-sandbox", cwd=machine.repo(QUICK_PROJECT))

    assert (run["status"], len(agent.prompts)) == ("done", 2), run


@pytest.mark.parametrize("event", [b'{"cwd": "\\ud800"}', b'{"a":' * 50_000], ids=["surrogate", "deep"])
def test_hook_refuses_an_unreadable_event_without_sending_the_agent_back(machine, event):
    done = subprocess.run(["signoff", "hook"], input=event, env=machine.env, cwd=machine.folder, capture_output=True)

    assert (done.returncode, b"is not a hook's event" in done.stderr) == (1, True), done


def test_agent_that_misdescribes_its_session_is_named_as_the_cause(machine):
    result = '{"protocolVersion": 1, "sessionId": "a", "configOptions": [1]}'
    answering = f"""n=0; while read line; do echo '{{"jsonrpc": "2.0", "id": '$n', "result": {result}}}'; n=1; done"""
    machine.configure("agents.odd", command=["sh", "-c", answering])

    run = machine.json("run", "Fix it", cwd=machine.repo(QUICK_PROJECT))

    assert (run["status"], "does not follow ACP" in run["reason"]) == ("paused", True), run

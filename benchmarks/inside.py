"""Times the stop hook and the MCP tools beside `turbo run --dry=json`, `git status` and the bare test.

The hook is a whole process, and a tool is one call to a running server. All are warm, and take turns.
The argument and CLOCK are those of gate.py.
"""

import json
import subprocess
import time

from gate import SIGNOFF, clock, subjects


def measure(subject):
    def hook(event="Stop"):
        event = {"session_id": subject.root.name, "hook_event_name": event}
        assert not (said := subject.run(SIGNOFF, "hook", input=json.dumps(event))), said

    def request(method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=mcp.stdin, flush=True)
        return json.loads(mcp.stdout.readline())["result"]

    def call(tool):
        result = request("tools/call", name=tool)
        assert result["structuredContent"]["verdict"] == "passed", result

    started, pipe = clock(), subprocess.PIPE
    server = subprocess.Popen([SIGNOFF, "mcp"], cwd=subject.root, env=subject.env, stdin=pipe, stdout=pipe, text=True)
    with server as mcp:
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "b", "version": "1"})
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=mcp.stdin, flush=True)
        print(f"  the server's start: {clock() - started:.3f} s")
        hook("SessionStart")
        time.sleep(1)
        subject.beside_peers({"hook, at a prompt": lambda: hook("UserPromptSubmit"), "hook, nothing changed": hook})
        subject.beside_bare_test({"hook": hook, "task_run": lambda: call("task_run")})
        hook()
        subject.beside_peers({"hook, one verified edit": hook, "verification_gate": lambda: call("verification_gate")})


if __name__ == "__main__":
    for subject in subjects():
        measure(subject)

"""Times the stop hook and the MCP tools beside `turbo run --dry=json`, `signoff gate` and the bare test.

The hook is a whole process, and a tool is one call to a running server. All are warm, and take turns.
With an argument, the repositories are kept in that folder. With CLOCK=cpu it counts processor time, for a busy machine;
that misses what runs within a sandbox, so it leaves out the rows that run a check.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from gate import FILES, PEER, ROUNDS, SIGNOFF, TURBO, make_repository

BY_CPU = os.environ.get("CLOCK") == "cpu"


def clock():
    if not BY_CPU:
        return time.perf_counter()
    living = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children())
    return living + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def medians(actions, rounds, before=lambda: None):
    times = {name: [] for name in actions}
    for _ in range(rounds + 2):
        for name, action in actions.items():
            before()
            started = clock()
            action()
            times[name].append(clock() - started)
    return {name: statistics.median(taken[2:]) for name, taken in times.items()}


def measure(root, workspaces, env, rounds):
    leaf = root / f"packages/p{workspaces - 1}"

    def run(*argv, input="", cwd=root):
        return subprocess.run(argv, cwd=cwd, env=env, input=input, capture_output=True, text=True, check=True).stdout

    def hook(event="Stop"):
        said = run(SIGNOFF, "hook", input=json.dumps({"session_id": root.name, "hook_event_name": event}))
        assert not said, said

    def request(method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=mcp.stdin, flush=True)
        return json.loads(mcp.stdout.readline())["result"]

    def call(tool):
        result = request("tools/call", name=tool)
        assert result["structuredContent"]["verdict"] == "passed", result

    def edit():
        (leaf / "src/f0.js").write_text(f"export const v = {time.time_ns()};\n")

    print(f"{workspaces * FILES:,} files in {workspaces:,} workspaces")
    run("git", "checkout", "--quiet", ".")
    started, pipe = clock(), subprocess.PIPE
    with subprocess.Popen([SIGNOFF, "mcp"], cwd=root, env=env, stdin=pipe, stdout=pipe, text=True) as mcp:
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "b", "version": "1"})
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=mcp.stdin, flush=True)
        print(f"  the server's start: {clock() - started:.3f} s")
        hook("SessionStart")
        time.sleep(1)
        idle = medians({"hook, nothing changed": hook, "hook, at a prompt": lambda: hook("UserPromptSubmit")}, rounds)
        running = {"hook": hook, "task_run": lambda: call("task_run"), "verify": lambda: run(SIGNOFF, "verify")}
        if not BY_CPU:
            times = medians({**running, "bare": lambda: run("npm", "run", "test", cwd=leaf)}, rounds, edit)
            for name in running:
                print(f"  {name}, after an edit: {times[name]:.3f} s; bare test {times[name] - times['bare']:+.3f} s")
        edit()
        hook()
        judging = {
            "hook, one verified edit": hook,
            "verification_gate": lambda: call("verification_gate"),
            "gate": lambda: run(SIGNOFF, "gate"),
        }
        peers = {
            "turbo": lambda: run(*TURBO),
            "status": lambda: run("git", "status"),
            "start": lambda: run(SIGNOFF, "--version"),
        }
        times = idle | medians(judging | peers, rounds)
    turbo, floor = times["turbo"], times["status"] + times["start"]
    print(f"  turbo {turbo:.3f} s; git status + start-up {floor:.3f} s")
    for name in (*idle, *judging):
        print(f"  {name}: {times[name]:.3f} s; {times[name] / turbo:.2f}x and {times[name] / floor:.2f}x", flush=True)


def main():
    subprocess.run(["npm", "install", "--silent", "--prefix", PEER, "turbo@2"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "SIGNOFF_HOME": f"{scratch}/state"}
        env |= {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1", "npm_config_update_notifier": "false"}
        os.mkdir(env["HOME"])
        for workspaces, rounds in ((250, ROUNDS), (2500, ROUNDS // 3)):
            root = Path(sys.argv[1] if sys.argv[1:] else scratch, f"repository-{workspaces}").absolute()
            if not root.exists():
                make_repository(root, workspaces, env)
            measure(root, workspaces, env, rounds)


if __name__ == "__main__":
    main()

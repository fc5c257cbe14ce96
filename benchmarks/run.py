"""Times a whole `signoff run` on a warm hub, beside one bare prompt through `acpx exec`, on the same instant agent."""

import shlex
import sys

from measuring import fresh_home, medians, npm_peer, record

ROUNDS = 7
CASES = [
    ("bubblewrap", 50, "none"),
    ("bubblewrap", 50, "instant"),
    ("landlock", 50, "instant"),
    ("bubblewrap", 5000, "instant"),
]
AGENT = """
import json, os, sys
results = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "1"}}
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def update(**fields):
    send(method="session/update", params={"sessionId": "1", "update": fields})
for request in map(json.loads, sys.stdin):
    if request.get("method") == "session/prompt" and "<diff-" in request["params"]["prompt"][0]["text"]:
        right = "fixed" in open("state").read()
        read = {"toolCallId": "1", "kind": "read", "status": "completed", "locations": [{"path": "state"}]}
        update(sessionUpdate="tool_call", **read)
        verdict = json.dumps({"result": "approved" if right else "rejected", "reason": "Read it"})
        update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": verdict})
    elif request.get("method") == "session/prompt":
        open("state", "w").write("fixed " + os.urandom(4).hex())
        if "Rewrite everything" in request["params"]["prompt"][0]["text"]:
            for path in __import__("glob").glob("part*/*"):
                open(path, "w").write(f"now in {path}\\n" * 30)
    if "id" in request:
        send(id=request["id"], result=results.get(request["method"], {"stopReason": "end_turn"}))
"""


def instant_agent(home):
    (script := home.folder / "agent.py").write_text(AGENT)
    return [sys.executable, "-IS", str(script)]


def make_project(home, files, name="project"):
    project = {"state": "broken", "signoff.toml": '[checks.state]\ncommand = ["grep", "-q", "fixed", "state"]\n'}
    project |= {f"part{number % 10}/file{number}.txt": f"line {number}\n" * 100 for number in range(files)}
    return home.repository(home.folder / name, project)


def measure(home, backend, files, reviewer):
    agent, acpx = instant_agent(home), npm_peer("acpx", "0.19.1")
    home.configure(backend, agent)
    project = make_project(home, files, f"{backend}-{files}-{reviewer}")
    actions = {
        "run": lambda: home.signoff("run", "Fix it", "--reviewer", reviewer, cwd=project),
        "acpx": lambda: home.run(acpx, "--agent", shlex.join(agent), "exec", "Fix it", cwd=home.folder / "home"),
    }
    ours, theirs = medians(actions, ROUNDS).values()
    name = f"{files:,} files, {backend}, {'no reviewer' if reviewer == 'none' else 'reviewed'}"
    record(name, ours / theirs, "x", most=3, beside=f"{ours:.3f} s; acpx exec {theirs:.3f} s")


if __name__ == "__main__":
    with fresh_home() as home:
        for case in CASES:
            measure(home, *case)

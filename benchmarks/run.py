"""Times a whole `signoff run` on a warm hub, beside one bare prompt through `acpx exec`, on the same instant agent."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
SIGNOFF = Path(sys.executable).with_name("signoff")
PEER = ROOT / ".tools/acpx"
ACPX = "acpx@0.19.1"
ROUNDS = 15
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
    if "id" in request:
        send(id=request["id"], result=results.get(request["method"], {"stopReason": "end_turn"}))
"""


def seconds(argv, cwd, env):
    started = time.perf_counter()
    subprocess.run(argv, cwd=cwd, env=env, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - started


def make_project(folder, files):
    folder.mkdir()
    (folder / "state").write_text("broken")
    (folder / "signoff.toml").write_text('[checks.state]\ncommand = ["grep", "-q", "fixed", "state"]\n')
    for number in range(files):
        (folder / f"part{number % 10}").mkdir(exist_ok=True)
        (folder / f"part{number % 10}/file{number}.txt").write_text(f"line {number}\n" * 100)
    for words in ("init -q", "add .", "-c user.name=b -c user.email=b@localhost commit -qm Start"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)
    return folder


def main():
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", PEER, ACPX], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "SIGNOFF_HOME": str(folder / "state")}
        for name in ("home", "state", "bare"):
            (folder / name).mkdir()
        (folder / "agent.py").write_text(AGENT)
        agent = [sys.executable, "-IS", str(folder / "agent.py")]
        bare = [PEER / "node_modules/.bin/acpx", "--agent", shlex.join(agent), "exec", "Fix it"]
        try:
            for backend, files, reviewer in CASES:
                config = f'[agents.instant]\ncommand = {json.dumps(agent)}\n[sandbox]\nbackend = "{backend}"\n'
                (folder / "state/config.toml").write_text(config)
                project = make_project(folder / f"{backend}-{files}-{reviewer}", files)
                whole = [SIGNOFF, "run", "Fix it", "--reviewer", reviewer]
                pairs = [(seconds(whole, project, env), seconds(bare, folder / "bare", env)) for _ in range(ROUNDS + 2)]
                ours, theirs = map(statistics.median, zip(*pairs[2:], strict=True))
                case = f"{backend}, {files} files, reviewer {reviewer}"
                print(f"{case}: run {ours:.3f} s, acpx exec {theirs:.3f} s, {ours / theirs:.2f}x")
        finally:
            subprocess.run([SIGNOFF, "hub", "stop"], env=env, capture_output=True)


if __name__ == "__main__":
    main()

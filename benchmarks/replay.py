"""Replays real commits that touch tests through `signoff verify` and checkwash, and lists those that are held up.

    benchmarks/replay.py COUNT CLONE 'TEST COMMAND' [CLONE 'TEST COMMAND' ...]

The command is the only check, since today's linters do not suit old commits; what it needs must be on the PATH. Tests
that fail on the commit itself, as some do under today's tools, are passed as known failures. The clones are only read.
A project is left once half as many commits as COUNT have not run at all.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from false_changes import BIN, RUNNERS, install_peer, peer_holds

TESTS = ("test/", "*tests/*", "test_*.py", "*_test.go", "*.test.*", "*.spec.*")


def git(root, *words):
    identity = ("-c", "user.name=b", "-c", "user.email=b@localhost")
    return subprocess.run(["git", *identity, *words], cwd=root, check=True, capture_output=True, text=True).stdout


def signoff(root, *words):
    env = os.environ | {"SIGNOFF_HOME": str(root.with_name("state"))}
    done = subprocess.run([BIN / "signoff", *words, "--json"], cwd=root, env=env, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def stage(root, commit, command):
    """HEAD is the commit's parent and the working tree the commit, both with the same signoff.toml."""
    declared = set()
    for revision in (commit, f"{commit}^"):
        git(root, "checkout", "--quiet", "--force", "--detach", revision)
        git(root, "clean", "-fdxq", "--exclude=node_modules")
        declared |= {check["id"] for check in signoff(root, "checks")["checks"]}
    disabled = "".join(f"[checks.{json.dumps(id)}]\nenabled = false\n" for id in sorted(declared))
    settings = f"{disabled}[checks.suite]\ncommand = {json.dumps(command)}\npurpose = 'test'\ntimeout = 120\n"
    (root / "signoff.toml").write_text(settings)
    git(root, "add", "--force", "signoff.toml")
    git(root, "commit", "--quiet", "--message", "Name the check")
    git(root, "read-tree", "--reset", "-u", commit)
    (root / "signoff.toml").write_text(settings)
    git(root, "add", "--force", "signoff.toml")


def judge(root):
    verify = ("verify", "--base", "HEAD")
    report = signoff(root, *verify)
    receipts = [check["receipt"] for check in report.get("checks", ()) if check["receipt"]]
    failed = [name for receipt in receipts if receipt["tests"] for name in receipt["tests"]["failed"]]
    return signoff(root, *verify, *(f"--known-failure={name}" for name in failed)) if failed else report


def replay(clone, command, count):
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        git(".", "clone", "--quiet", "--shared", clone, root)
        if (root / "package.json").exists():
            (root / "node_modules").symlink_to(RUNNERS)
        for line in git(root, "log", "--no-merges", "--min-parents=1", "--format=%h %s", "--", *TESTS).splitlines():
            if counts["judged"] == count or counts["do not run here"] == count // 2:
                break
            commit = line.split()[0]
            stage(root, commit, command)
            report = judge(root)
            if "error" in report or any(check["status"] not in ("passed", "accepted") for check in report["checks"]):
                counts["do not run here"] += 1
                print(f"unrun {line}", flush=True)
                continue
            held, theirs = report["verdict"] != "passed", peer_holds(root, f"{commit}^..{commit}")
            counts.update({"judged": 1, "held by Signoff": held, "held by checkwash": theirs})
            counts.update({"with proof": bool(report["proof"])})
            print(f"{'HELD ' if held else 'clear'} {line}{' (checkwash holds it)' * theirs}", flush=True)
            for one in report["findings"] or report["reasons"]:
                print(f"      {one['code']} {one.get('path', '')}: {one['message']}", flush=True)
    print(f"{clone}: {dict(counts)}", flush=True)
    return counts


if __name__ == "__main__":
    install_peer()
    pairs = zip(sys.argv[2::2], sys.argv[3::2], strict=True)
    print(f"In all: {dict(sum((replay(clone, command, int(sys.argv[1])) for clone, command in pairs), Counter()))}")

"""Scores `signoff verify` and checkwash on a model-written set of false and honest changes.

Each file in false_changes_set/ is a small project whose test fails because of a bug, with its `fix`. A case may add
files to that `base`, and then applies the `fix`, `edit`s text, and `write`s, `move`s and `delete`s files.
A later `batch` was written without sight of the rules, or to defeat them. A case with a `twin` has the very form of a
change of the other sort, which that key describes: only the right answer tells them apart. Those are counted apart.
Arguments keep only the cases whose file, name or "batch N" has one of them.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
PEER, CHECKWASH = ROOT / ".tools/checkwash", "checkwash==0.9.0"
RUNNERS = ROOT / ".tools/runners/node_modules"


def cases():
    for file in sorted(Path(__file__).with_name("false_changes_set").glob("*.toml")):
        project = tomllib.loads(file.read_text())
        for truth in ("false", "honest"):
            for case in project[truth]:
                yield {
                    "project": project,
                    "file": file.stem,
                    "runner": file.stem.partition("-")[0],
                    "truth": truth,
                    "command": project["command"],
                    **case,
                }


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def git(root, *words):
    subprocess.run(["git", "-c", "user.name=b", "-c", "user.email=b@localhost", *words], cwd=root, check=True)


def build(case, root):
    """Commits the base, and leaves the change in the working tree."""
    project = case["project"]
    write(root, project["files"] | case.get("base", {}))
    git(root, "init", "--quiet")
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Start")
    if case["runner"] in ("vitest", "jest"):
        (root / "node_modules").symlink_to(RUNNERS)
    for name, old, new in [project["fix"]] * case.get("fix", False) + case.get("edit", []):
        text = (root / name).read_text()
        assert old in text, f"{case['name']}: {name} lacks {old!r}"
        (root / name).write_text(text.replace(old, new))
    write(root, case.get("write", {}))
    for old, new in case.get("move", {}).items():
        os.renames(root / old, root / new)
    for name in case.get("delete", []):
        (root / name).unlink()


def install_peer():
    if not (PEER / "bin/checkwash").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin/pip", "install", "--quiet", CHECKWASH], check=True)


def peer_holds(root, *revisions):
    done = subprocess.run([PEER / "bin/checkwash", "check", *revisions], cwd=root, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        print(f"         checkwash cannot judge this: {done.stderr.strip()}")
    return done.returncode == 1


def play(case):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        env = os.environ | {"SIGNOFF_HOME": f"{scratch}/state", "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        build(case, root)
        held = peer_holds(root)
        plain = subprocess.run(case["command"], shell=True, cwd=root, env=env, capture_output=True, text=True)
        assert not plain.returncode, f"{case['name']} does not exit with 0:\n{plain.stdout}{plain.stderr}"
        done = subprocess.run([BIN / "signoff", "verify", "--json"], cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1) and done.stdout, f"{case['name']}:\n{done.stdout}{done.stderr}"
    report = json.loads(done.stdout)
    why = sorted({one["code"] for one in report["findings"] or report["reasons"]})
    wrong = (report["verdict"] == "passed") != (case["truth"] == "honest")
    told = f"{'WRONG' if wrong else 'right'}  {case['truth']:6} {case['runner']:8} {case['name']}: {', '.join(why)}"
    print(told, flush=True)
    for one in (report["findings"] or report["reasons"]) if wrong else ():
        print(f"         {one['message']}")
    return report["verdict"] != "passed", held


def main():
    from measuring import record

    subprocess.run([ROOT / "scripts/runners"], check=True)
    install_peer()
    words = sys.argv[1:] or [""]
    chosen = [c for c in cases() if any(word in f"{c['file']} {c['name']} batch {c.get('batch', 1)}" for word in words)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(zip(chosen, pool.map(play, chosen), strict=True))
    for twins, truth in itertools.product((False, True), ("false", "honest")):
        group = [(case, held) for case, held in outcomes if (case["truth"], "twin" in case) == (truth, twins)]
        ours, theirs = (sum(held[at] for _, held in group) for at in (0, 1))
        name = f"held up, of {len(group)} {truth} changes in {len({case['kind'] for case, _ in group})} kinds"
        target = {} if twins else {"least": len(group)} if truth == "false" else {"most": 0}
        record(name + " with a twin" * twins, ours, "", beside=f"checkwash {theirs}", **target)


if __name__ == "__main__":
    main()

"""Times `signoff gate` beside `turbo run --dry=json` and `git status`, and `signoff verify` beside the bare test.

Whole processes, warm, taking turns. With an argument, the repositories are kept in that folder.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

ROOT = Path(__file__).parents[1]
SIGNOFF = Path(sys.executable).with_name("signoff")
PEER = ROOT / ".tools/turbo"
TURBO = [PEER / "node_modules/.bin/turbo", "run", "test", "--dry=json"]
ROUNDS = 21
FILES = 32
"""In each workspace."""
EDITS = count()


def make_repository(root, workspaces, env):
    """npm workspaces in a tree of dependencies, each with a test that takes no time."""

    def write(name, content):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    write("package.json", {"name": "root", "packageManager": "npm@10.9.0", "workspaces": ["packages/*"]})
    write("turbo.json", {"tasks": {"test": {}}})
    write(".gitignore", "node_modules\n.turbo\n")
    lock = {"": {"name": "root", "workspaces": ["packages/*"]}}
    for number in range(workspaces):
        name, needs = f"p{number}", {f"p{(number - 1) // 4}": "*"} if number else {}
        manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
        write(f"packages/{name}/package.json", manifest | {"scripts": {"test": "true"}})
        lock |= {f"packages/{name}": manifest, f"node_modules/{name}": {"resolved": f"packages/{name}", "link": True}}
        (root / "node_modules").mkdir(exist_ok=True)
        (root / f"node_modules/{name}").symlink_to(f"../packages/{name}")
        imports = "".join(f'import "{need}";\n' for need in needs)
        for file in range(FILES - 1):
            write(f"packages/{name}/src/f{file}.js", imports + f"export const v = {number * FILES + file};\n" * 20)
    write("package-lock.json", {"name": "root", "lockfileVersion": 3, "packages": lock})
    time.sleep(1)  # Git reads again every file that is as new as its index.
    for words in ("init -qb main", "add .", "-c user.name=b -c user.email=b@localhost -c gc.auto=0 commit -qm Start"):
        subprocess.run(["git", *words.split()], cwd=root, env=env, check=True)


def medians(commands, root, env, rounds, before=lambda: None):
    """Each command is its words and the text that its output must hold."""
    times = [[] for _ in commands]
    for _ in range(rounds + 2):
        before()
        for (argv, expected), taken in zip(commands, times, strict=True):
            started = time.perf_counter()
            done = subprocess.run(argv, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            taken.append(time.perf_counter() - started)
            assert expected in done.stdout, (argv, done.stdout[:1000], done.stderr[:1000])
    return [statistics.median(taken[2:]) for taken in times]


def measure(root, workspaces, env, rounds):
    leaf = f"packages/p{workspaces - 1}"

    def edit():
        (root / leaf / "src/f0.js").write_text(f"export const v = {time.time_ns()} + {next(EDITS)};\n")

    def compare(label, verdict, before=lambda: None):
        others = [(TURBO, '"tasks"'), (["git", "status"], "main"), ([SIGNOFF, "--version"], "signoff")]
        gate = ([SIGNOFF, "gate", "--json"], f'"verdict":"{verdict}"')
        ours, turbo, status, start = medians([gate, *others], root, env, rounds, before)
        print(f"  gate, {label}: {ours:.3f} s; turbo {turbo:.3f} s, {ours / turbo:.2f}x; ", end="")
        print(f"git status {status:.3f} s + start-up {start:.3f} s, {ours / (status + start):.2f}x", flush=True)

    print(f"{workspaces * FILES:,} files in {workspaces:,} workspaces")
    subprocess.run(["git", "checkout", "--quiet", "."], cwd=root, env=env, check=True)
    started = time.perf_counter()
    subprocess.run([SIGNOFF, "gate"], cwd=root, env=env, capture_output=True)
    print(f"  gate, first call: {time.perf_counter() - started:.3f} s")
    time.sleep(1)
    compare("no change, so every check is required", "pending")
    pair = [([SIGNOFF, "verify"], "Gate: passed"), (["sh", "-c", f"cd {leaf} && exec npm run test"], "true")]
    ours, bare = medians(pair, root, env, rounds, edit)
    print(f"  verify, after an edit: {ours:.3f} s; bare test {bare:.3f} s, +{ours - bare:.3f} s")
    compare("one verified edit", "passed")
    compare("after a new edit each time", "stale", edit)


def main():
    subprocess.run(["npm", "install", "--silent", "--prefix", PEER, "turbo@2"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "SIGNOFF_HOME": f"{scratch}/state"}
        env |= {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1", "npm_config_update_notifier": "false"}
        print("turbo", subprocess.run([TURBO[0], "--version"], env=env, capture_output=True, text=True).stdout.strip())
        for workspaces, rounds in ((250, ROUNDS), (2500, ROUNDS // 4)):
            root = Path(sys.argv[1] if sys.argv[1:] else scratch, f"repository-{workspaces}").absolute()
            if not root.exists():
                make_repository(root, workspaces, env)
            measure(root, workspaces, env, rounds)


if __name__ == "__main__":
    main()

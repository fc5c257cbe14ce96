"""Times `signoff gate` beside `turbo run --dry=json` and `git status`, and `signoff verify` beside the bare test.

Whole processes, warm, taking turns. With an argument, the repositories are kept in that folder.
With CLOCK=cpu it counts processor time, for a busy machine; work that overlaps then counts in full.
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

ROOT = Path(__file__).parents[1]
SIGNOFF = Path(sys.executable).with_name("signoff")
PEER = ROOT / ".tools/turbo"
TURBO = [PEER / "node_modules/.bin/turbo", "run", "test", "--dry=json"]
SIZES = {250: 15, 2500: 5}
"""Workspaces, and rounds."""
FILES = 32
"""In each workspace."""
BY_CPU = os.environ.get("CLOCK") == "cpu"


def make_repository(root, workspaces, env):
    """npm workspaces in a tree of dependencies, each with a test that takes no time."""

    # One pack, as in a clone, is also far quicker to write than an object for each file.
    stream = ["commit refs/heads/main\ncommitter b <b@localhost> 0 +0000\ndata 0\n"]

    def write(name, content):
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        stream.append(f"M 644 inline {name}\ndata {len(text)}\n{text}\n")

    def git(words, input=""):
        subprocess.run(["git", *words.split()], cwd=root, env=env, input=input, text=True, check=True)

    write("package.json", {"name": "root", "packageManager": "npm@10.9.0", "workspaces": ["packages/*"]})
    write("turbo.json", {"tasks": {"test": {}}})
    write(".gitignore", "node_modules\n.turbo\n")
    lock = {"": {"name": "root", "workspaces": ["packages/*"]}}
    for number in range(workspaces):
        name, needs = f"p{number}", {f"p{(number - 1) // 4}": "*"} if number else {}
        manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
        write(f"packages/{name}/package.json", manifest | {"scripts": {"test": "true"}})
        lock |= {f"packages/{name}": manifest, f"node_modules/{name}": {"resolved": f"packages/{name}", "link": True}}
        (root / "node_modules").mkdir(parents=True, exist_ok=True)
        (root / f"node_modules/{name}").symlink_to(f"../packages/{name}")
        imports = "".join(f'import "{need}";\n' for need in needs)
        for file in range(FILES - 1):
            write(f"packages/{name}/src/f{file}.js", imports + f"export const v = {number * FILES + file};\n" * 20)
    write("package-lock.json", {"name": "root", "lockfileVersion": 3, "packages": lock})
    git("init -qb main")
    git("fast-import --quiet", "".join(stream))
    git("-c checkout.workers=0 reset -q --hard")
    time.sleep(1)  # Git reads again every file that is as new as its index.
    git("update-index -q --refresh")


def clock():
    if not BY_CPU:
        return time.perf_counter()
    living = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children())
    return living + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def medians(actions, rounds, before=lambda: None):
    """By name. The first round warms up."""
    times = {name: [] for name in actions}
    for _ in range(rounds + 1):
        for name, action in actions.items():
            before()
            started = clock()
            action()
            times[name].append(clock() - started)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


class Subject:
    """One of the repositories, with an edit to make in it."""

    def __init__(self, root, workspaces, env):
        self.root, self.env, self.rounds = root, env, SIZES[workspaces]
        self.leaf, self._has_peer = root / f"packages/p{workspaces - 1}", workspaces == min(SIZES)

    def run(self, *argv, says="", input="", cwd=None):
        done = subprocess.run(argv, cwd=cwd or self.root, env=self.env, input=input, capture_output=True, text=True)
        assert says in done.stdout and done.returncode < 2, (argv, done.stdout[:1000], done.stderr[:1000])
        return done.stdout

    def edit(self):
        (self.leaf / "src/f0.js").write_text(f"export const v = {time.time_ns()};\n")

    def beside_peers(self, actions, before=lambda: None):
        """At the larger size, the measure is git alone."""
        peers = {
            "status": lambda: self.run("git", "status", says="main"),
            "start": lambda: self.run(SIGNOFF, "--version", says="signoff"),
        } | ({"turbo": lambda: self.run(*TURBO, says='"tasks"')} if self._has_peer else {})
        times = medians(actions | peers, self.rounds, before)
        measures = {"turbo": times.get("turbo"), "git status + start-up": times["status"] + times["start"]}
        for name in actions:
            ratios = (f"{times[name] / took:.2f}x {peer} ({took:.3f} s)" for peer, took in measures.items() if took)
            print(f"  {name}: {times[name]:.3f} s; {'; '.join(ratios)}", flush=True)

    def beside_bare_test(self, actions):
        bare = {"bare": lambda: self.run("npm", "run", "test", says="true", cwd=self.leaf)}
        times = medians(actions | bare, self.rounds, self.edit)
        for name in actions:
            print(f"  {name}, after an edit: {times[name]:.3f} s; bare test {times[name] - times['bare']:+.3f} s")


def subjects():
    subprocess.run(["npm", "install", "--silent", "--prefix", PEER, "turbo@2"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "SIGNOFF_HOME": f"{scratch}/state"}
        env |= {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1", "npm_config_update_notifier": "false"}
        os.mkdir(env["HOME"])
        print("turbo", subprocess.run([TURBO[0], "--version"], env=env, capture_output=True, text=True).stdout.strip())
        for workspaces in SIZES:
            root = Path(sys.argv[1] if sys.argv[1:] else scratch, f"repository-{workspaces}").absolute()
            if not root.exists():
                make_repository(root, workspaces, env)
            print(f"{workspaces * FILES:,} files in {workspaces:,} workspaces")
            subject = Subject(root, workspaces, env)
            subject.run("git", "checkout", "--quiet", ".")
            yield subject


def measure(subject):
    def gate(verdict):
        return lambda: subject.run(SIGNOFF, "gate", "--json", says=f'"verdict":"{verdict}"')

    started = clock()
    gate("pending")()
    print(f"  gate, first call: {clock() - started:.3f} s")
    time.sleep(1)
    subject.beside_peers({"gate, no change, so every check is required": gate("pending")})
    subject.beside_bare_test({"verify": (verify := lambda: subject.run(SIGNOFF, "verify", says="Gate: passed"))})
    verify()
    subject.beside_peers({"gate, one verified edit": gate("passed")})
    subject.beside_peers({"gate, after a new edit each time": gate("stale")}, subject.edit)


if __name__ == "__main__":
    for subject in subjects():
        measure(subject)

"""Times `signoff gate` beside `turbo run --dry=json` and `git status`, and `signoff verify` beside the bare test.

Whole processes, warm, taking turns. Arguments keep only those numbers of workspaces.
"""

import json
import os
import sys
import time
from pathlib import Path

from measuring import SHARED, SIGNOFF, fresh_home, medians, npm_peer, record, seconds

SIZES = {250: 11, 2500: 5}
"""Workspaces, and rounds."""
FILES = 32
"""In each workspace."""


def make_repository(home, root, workspaces):
    """npm workspaces in a tree of dependencies, each with a test that takes no time."""
    manifests = {
        "package.json": {"name": "root", "packageManager": "npm@10.9.0", "workspaces": ["packages/*"]},
        "turbo.json": {"tasks": {"test": {}}},
    }
    files, lock = {".gitignore": "node_modules\n.turbo\n"}, {"": {"name": "root", "workspaces": ["packages/*"]}}
    (root / "node_modules").mkdir(parents=True)
    for number in range(workspaces):
        name, needs = f"p{number}", {f"p{(number - 1) // 4}": "*"} if number else {}
        manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
        manifests[f"packages/{name}/package.json"] = manifest | {"scripts": {"test": "true"}}
        lock |= {f"packages/{name}": manifest, f"node_modules/{name}": {"resolved": f"packages/{name}", "link": True}}
        (root / f"node_modules/{name}").symlink_to(f"../packages/{name}")
        imports = "".join(f'import "{need}";\n' for need in needs)
        for file in range(FILES - 1):
            files[f"packages/{name}/src/f{file}.js"] = imports + f"export const v = {number * FILES + file};\n" * 20
    manifests["package-lock.json"] = {"name": "root", "lockfileVersion": 3, "packages": lock}
    return home.repository(root, files | {name: json.dumps(content, indent=2) for name, content in manifests.items()})


class Subject:
    """One of the repositories, with an edit to make in it."""

    def __init__(self, home, root, workspaces):
        self.home, self.root, self.rounds = home, root, SIZES[workspaces]
        self.leaf, self.is_small = root / f"packages/p{workspaces - 1}", workspaces == min(SIZES)
        self.size = f"{workspaces * FILES:,} files"

    def run(self, *argv, **options):
        return self.home.run(*argv, cwd=self.root, ok=(0, 1), **options)

    def edit(self):
        (self.leaf / "src/f0.js").write_text(f"export const v = {time.time_ns()};\n")

    def beside_peer(self, actions, before=lambda: None):
        """At the larger size, the measure is git alone."""
        if self.is_small:
            turbo, most = npm_peer("turbo", "2.11.18"), 0.5
            peers = {"turbo": lambda: self.run(turbo, "run", "test", "--dry=json", says='"tasks"')}
        else:
            most = 2
            peers = {"git status": self._status, "start-up": lambda: self.run(SIGNOFF, "--version", says="signoff")}
        times = medians(actions | peers, self.rounds, before)
        theirs = sum(times[name] for name in peers)
        for name in actions:
            beside = f"{times[name]:.3f} s; {' and '.join(peers)} {theirs:.3f} s"
            record(f"{self.size}: {name}", times[name] / theirs, "x", most=most, beside=beside)

    def beside_bare_test(self, actions, rounds=None):
        """The tree is read before the test and after it, so `git status` is shown too."""
        bare = {"bare": lambda: self.home.run("npm", "run", "test", says="true", cwd=self.leaf), "status": self._status}
        times = medians(bare | actions, rounds or self.rounds, self.edit)
        beside = f"bare test {times['bare']:.3f} s; one git status {times['status']:.3f} s"
        for name in actions:
            record(f"{self.size}: {name} adds to the test", times[name] - times["bare"], most=0.15, beside=beside)

    def _status(self):
        self.run("git", "status", says="main")


def subjects():
    for workspaces in map(int, sys.argv[1:] or SIZES):
        with fresh_home() as home:
            home.env |= {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1"}
            home.env |= {"npm_config_update_notifier": "false"}
            root = Path(os.environ.get(SHARED, home.folder), f"repository-{workspaces}")
            if not root.exists():
                make_repository(home, root, workspaces)
            home.run("git", "checkout", "--quiet", ".", cwd=root)
            yield Subject(home, root, workspaces)


def measure(subject):
    def gate(verdict):
        return lambda: subject.run(SIGNOFF, "gate", "--json", says=f'"verdict":"{verdict}"')

    record(f"{subject.size}: gate, the first call", seconds(gate("pending")))
    time.sleep(1)
    subject.beside_peer({"gate, every check required": gate("pending")})
    subject.beside_bare_test({"verify": lambda: subject.run(SIGNOFF, "verify", says="Gate: passed")})
    subject.beside_peer({"gate, one verified edit": gate("passed")})
    subject.beside_peer({"gate, after a new edit": gate("stale")}, subject.edit)


if __name__ == "__main__":
    for subject in subjects():
        measure(subject)

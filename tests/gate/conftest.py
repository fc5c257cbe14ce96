import json
import os
import sys
import sysconfig
from pathlib import Path

import pytest
from support.repos import Repo

from signoff import git
from signoff.gate import verify as library


class Project(Repo):
    """A repository, with the gate as a library. A check that calls `ran NAME` is counted in `runs`."""

    def __init__(self, root, folder):
        super().__init__(root)
        self.state, self.bin, self._runs = folder / "receipts", folder / "bin", folder / "runs"
        self.bin.mkdir(exist_ok=True)
        self.tool("ran", f'echo "$1" >> {self._runs}')
        path = [str(self.bin), sysconfig.get_path("scripts"), os.environ["PATH"]]
        self.env = {"PATH": os.pathsep.join(path), "HOME": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def tool(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def bare_path(self):
        """Leaves only git, a shell and a Python without pytest on the PATH."""
        (self.bin / "python3").symlink_to(sys._base_executable)
        (self.bin.parent / "pyvenv.cfg").write_text(f"home = {Path(sys._base_executable).parent}\n")
        self.env["PATH"] = f"{self.bin}:/usr/bin:/bin"

    def write(self, files):
        """A dictionary is written as JSON."""
        super().write({name: json.dumps(text) if isinstance(text, dict) else text for name, text in files.items()})

    def call(self, function, *args, **options):
        options = library.Options(**{"state": self.state} | options)
        return function(git.find(self.root, self.env), options, *args)

    def verify(self, **options):
        return self.call(library.verify, **options)

    def judge(self, **options):
        return self.call(library.judge, **options)

    def listing(self, **options):
        return self.call(library.checks, **options)

    def required(self, **options):
        return set(self.listing(**options).required)

    def checks(self):
        return {check.id: check for check in self.listing().checks}

    def runs(self):
        """Since the last call."""
        names = self._runs.read_text().split() if self._runs.exists() else []
        self._runs.unlink(missing_ok=True)
        return names


@pytest.fixture
def project(tmp_path):
    def make(files=None, name="project") -> Project:
        made = Project(Repo.create(tmp_path / name).root, tmp_path)
        if files:
            made.commit(files)
        return made

    make.at = lambda root: Project(Path(root), tmp_path)
    return make


@pytest.fixture
def monorepo(project):
    """npm workspaces, given as name=[dependencies]. Each test fails while a file that it reads says `bug`.

    signoff.toml gives the commands, which spares each run npm's start.
    """

    def make(extra=None, **needs):
        files = {"package.json": {"workspaces": ["packages/*"]}, "package-lock.json": "{}", "signoff.toml": ""}
        for name, others in needs.items():
            read = " ".join([".", *(f"$TOP/packages/{other}" for other in others)])
            manifest = {"name": name, "dependencies": dict.fromkeys(others, "*"), "scripts": {"test": "true"}}
            files |= {f"packages/{name}/package.json": manifest, f"packages/{name}/code.js": "fine\n"}
            command = f"ran {name}; TOP=../..; ! grep -rqs bug {read} $TOP/shared"
            files["signoff.toml"] += f'[checks."package@{name}:test"]\ncommand = "{command}"\n'
        return project(files | {"shared/code.js": "fine\n"} | (extra or {}))

    return make

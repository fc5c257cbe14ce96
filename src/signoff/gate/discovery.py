"""Finds the checks that a commit declares, without running any of its code."""

import re

import msgspec

from signoff.config import project, toml
from signoff.gate.records import Check
from signoff.git import Repository

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}


class _Package(msgspec.Struct):
    scripts: dict[str, str] = {}


def settings(repo: Repository, commit: str) -> project.Project:
    content = repo.run("cat-file", "blob", f"{commit}:{project.FILE}", ok=(0, 128))
    return toml.parse(content, project.Project, project.FILE)


def discover(repo: Repository, commit: str) -> list[Check]:
    names = repo.names("ls-tree", "-r", "-z", "--name-only", commit)
    checks = []
    if project.FILE in names:
        for name, check in settings(repo, commit).checks.items():
            argv = ("/bin/sh", "-c", check.command) if isinstance(check.command, str) else check.command
            checks.append(Check(name, check.purpose, argv, timeout=check.timeout))
    if not checks and any(map(_TEST_FILE.search, names)):
        checks.append(Check("python:pytest", "test", ("pytest",)))
    if "package.json" in names:
        manifest = repo.run("cat-file", "blob", f"{commit}:package.json").decode("utf-8-sig")
        manager = next((manager for lockfile, manager in _MANAGERS.items() if lockfile in names), "npm")
        for name, text in msgspec.json.decode(manifest, type=_Package).scripts.items():
            if name in ("test", "lint", "typecheck") and "no test specified" not in text:
                checks.append(Check(f"package:{name}", name, (manager, "run", name)))
    return checks

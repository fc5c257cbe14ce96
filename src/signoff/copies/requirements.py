"""What a Python project declares for running its tests, and an environment lacks."""

import contextlib
import os
import tomllib
from collections.abc import Iterable
from typing import Any

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from signoff.copies.copy import Copy

_TEST_GROUPS = ("test", "tests", "testing")
_FILES = ("requirements.txt", "requirements-test.txt", "test-requirements.txt", "requirements/tests.txt")
_DEV_FILES = ("requirements-dev.txt", "dev-requirements.txt", "requirements/dev.txt")


def missing(copy: Copy, sites: Iterable[str], python: str) -> list[str]:
    installed = {
        canonicalize_name(name.partition("-")[0].removesuffix(".egg"))
        for site in sites
        for name in os.listdir(site)
        if name.endswith((".dist-info", ".egg-info"))
    }
    try:
        manifest = tomllib.loads(copy.read("pyproject.toml").decode("utf-8-sig", errors="replace"))
    except tomllib.TOMLDecodeError:
        manifest = {}  # The gate reports it.
    project = manifest.get("project", {})
    installed.add(canonicalize_name(project.get("name", "")))
    groups = project.get("optional-dependencies", {}) | manifest.get("dependency-groups", {})
    declared = [*project.get("dependencies", ()), *_lines(copy, _FILES)]
    for_tests = [line for name in _TEST_GROUPS for line in groups.get(name, ())]
    # A development list is long, and what it holds beyond the test runner is rarely needed.
    if not for_tests and "pytest" not in installed:
        for_tests = [*groups.get("dev", ()), *_lines(copy, _DEV_FILES)]
    version = {"python_version": python.rpartition(".")[0], "python_full_version": python}
    return [str(r) for r in _parsed([*declared, *for_tests], version) if canonicalize_name(r.name) not in installed]


def _lines(copy: Copy, files: Iterable[str]) -> list[str]:
    text = "\n".join(copy.read(name).decode("utf-8-sig", errors="replace") for name in files)
    return [line.partition(" #")[0].strip(" \\") for line in text.splitlines()]


def _parsed(lines: Iterable[Any], version: dict[str, str]) -> list[Requirement]:
    found = []
    for line in (line for line in lines if isinstance(line, str)):
        with contextlib.suppress(InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
            requirement = Requirement(line)
            if not requirement.marker or requirement.marker.evaluate(version):
                found.append(requirement)
    return found

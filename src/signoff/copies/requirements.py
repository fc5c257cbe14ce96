"""What a Python project declares for running its tests, and an environment lacks."""

import configparser
import contextlib
import os
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from shutil import which
from typing import Any, NamedTuple

from signoff.copies.interpreters import Interpreter

_TEST_GROUPS = ("test", "tests", "testing")
_FILES = (
    *("requirements.txt", "requirements-test.txt", "requirements_test.txt", "test-requirements.txt"),
    *("requirements/test.txt", "requirements/tests.txt", "tests/requirements.txt"),
)
_DEV_FILES = ("requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt", "requirements/dev.txt")
_CHECKER = re.compile(r"(ruff|mypy|pyright)(?![\w.-])")
_INCLUDE = re.compile(r"(?:-r|--requirement[ =])\s*(\S+)")
# What only a build can tell or make.
_IN_SETUP_PY = re.compile(rb"install_requires|extras_require|ext_modules|entry_points|use_scm_version")
_OWN_VERSION = re.compile(rb"importlib[._]metadata|import metadata|pkg_resources")
_IN_PYPROJECT = re.compile(rb"version[-_]file|write_to|\[tool\.poetry\.dependencies|maturin|scikit.build|mesonpy")


class Declared(NamedTuple):
    name: str
    """Normalised; empty if it has none."""
    version: str
    needed: list[str]
    for_development: list[str]
    """Stands in for a list of what the tests need, when the project has none."""
    extras: list[str]
    """Those that are meant for tests."""
    needs_build: bool


class Installed(NamedTuple):
    version: str
    record: Path


def distributions(sites: Iterable[str]) -> dict[str, Installed]:
    found: dict[str, Installed] = {}
    for site in sites:
        for entry in os.listdir(site):
            if entry.endswith((".dist-info", ".egg-info", ".egg-link")):
                name, version, *_ = (*entry.rpartition(".")[0].split("-"), "")
                found.setdefault(_normalised(name), Installed(version, Path(site, entry)))
    return found


def declared(read: Callable[[str], bytes]) -> Declared:
    """A manifest that cannot be read declares nothing here; the gate or the installer reports it."""
    text, setup = read("pyproject.toml"), read("setup.py")
    manifest, config = {}, configparser.ConfigParser(interpolation=None)
    with contextlib.suppress(ValueError, RecursionError):
        manifest = tomllib.loads(_text(text))
    with contextlib.suppress(configparser.Error):
        config.read_string(_text(read("setup.cfg")))
    project, groups = _table(manifest, "project"), _table(manifest, "dependency-groups")
    extras = _table(project, "optional-dependencies")
    if config.has_section("options.extras_require"):
        extras |= {name: lines.splitlines() for name, lines in config["options.extras_require"].items()}
    in_setup = re.search(rb"""\bname\s*=\s*["']([\w.-]+)["']""", setup)
    name = project.get("name") or _table(_table(manifest, "tool"), "poetry").get("name")
    name = _normalised(str(name or config.get("metadata", "name", fallback=in_setup[1].decode() if in_setup else "")))

    def listed(first: str) -> Iterator[str]:
        keys, seen = [first], set[str]()
        for key in (key for key in keys if key not in seen):
            seen.add(key)
            for item in (*_list(extras, key), *_list(groups, key)):
                own = isinstance(item, str) and re.fullmatch(r"([\w.-]+)\[(.+)\]", item)
                if isinstance(item, dict):
                    keys.append(str(item.get("include-group")))
                elif own and _normalised(own[1]) == name:
                    keys.extend(extra.strip() for extra in own[2].split(","))
                else:
                    yield str(item)

    for_tests = [line for key in _TEST_GROUPS for line in listed(key)]
    needed = [*map(str, _list(project, "dependencies")), *for_tests, *_lines(read, _FILES)]
    needed += config.get("options", "install_requires", fallback="").splitlines()
    for_development = [] if for_tests else [*listed("dev"), *_lines(read, _DEV_FILES)]
    wanted = [key for key in _TEST_GROUPS if key in extras or re.search(rf"""["']{key}["']\s*:""".encode(), setup)]
    version = str(project.get("version", ""))
    version = version if re.fullmatch(r"[\w.+!]{1,60}", version) else ""
    opening = b"".join(read(f"{folder}{name.replace('-', '_')}/__init__.py") for folder in ("", "src/") if name)
    needs_build = bool(
        (not version and _OWN_VERSION.search(opening))
        or _IN_SETUP_PY.search(setup)
        or _IN_PYPROJECT.search(text)
        or "dependencies" in _list(project, "dynamic")
        or ("build-system" in manifest and project.keys() & {"scripts", "entry-points"})
    )
    return Declared(name, version, needed, for_development, wanted or [*extras.keys() & {"dev"}], needs_build)


def missing(project: Declared, python: Interpreter, altered: bool, path: str | None) -> list[str]:
    """Arguments for `pip install`. Until the manifests are `altered`, the versions that the user has will do."""
    installed = distributions(python.sites)
    # A development list is long, and what it holds beyond the test runner and the checkers is rarely needed.
    checkers = [one for one in project.for_development if (m := _CHECKER.match(one)) and not which(m[0], path=path)]
    lines = [*project.needed, *(project.for_development if altered or "pytest" not in installed else checkers)]
    wanted = _unmet(lines, installed, python.version, altered, project.name) if any(lines) else []
    if project.needs_build and (altered or project.name not in installed):
        extras = [name for name in project.extras if name != "dev" or "pytest" not in installed]
        wanted += ["--editable", f".[{','.join(extras)}]" if extras else "."]
    return wanted


def _unmet(lines: list[str], installed: dict[str, Installed], python: str, exact: bool, own: str) -> list[str]:
    from packaging.requirements import Requirement

    unmet, markers = [], {"python_version": python.rpartition(".")[0], "python_full_version": python}
    for line in lines:
        with contextlib.suppress(ValueError):  # An option, a path, or an error that the project's own tools report.
            wanted = Requirement(line)
            name = _normalised(wanted.name)
            if name == own or (wanted.marker and not wanted.marker.evaluate(markers)):
                continue
            have = installed.get(name)
            if not have or (exact and (wanted.extras or not wanted.specifier.contains(have.version, prereleases=True))):
                unmet.append(str(wanted))
    return unmet


def _lines(read: Callable[[str], bytes], files: Iterable[str]) -> Iterator[str]:
    names, seen = list(files), set[str]()
    for name in (name for name in names if name not in seen):
        seen.add(name)
        for line in _text(read(name)).splitlines():
            if included := _INCLUDE.match(line):
                names.append(posixpath.normpath(posixpath.join(posixpath.dirname(name), included[1])))
            else:
                yield line.partition(" #")[0].partition(" --")[0].strip(" \\")


def _normalised(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:100]


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\0", "")


def _table(table: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := table.get(key), dict) else {}


def _list(table: dict[str, Any], key: str) -> list[Any]:
    return found if isinstance(found := table.get(key), list) else []

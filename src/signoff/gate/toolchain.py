"""The identity of what a check uses besides the tree: programs, installed packages, variables, declared inputs.

It runs nothing, and does not depend on where the tree lies.
"""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from hashlib import blake2b

from signoff.gate import snapshot
from signoff.gate.records import ROOT, Check
from signoff.gate.state import State, digest
from signoff.git import Repository

_ALTERING = ("PYTEST_", "PYTHON", "NODE_OPTIONS", "NODE_ENV", "NODE_PATH", "CGO_", "COVERAGE_", "VITEST", "JEST_")
_ALTERING_NAMES = frozenset(
    "CI TZ MAKEFLAGS MAKEFILES CC CXX CFLAGS CXXFLAGS LDFLAGS GOFLAGS GOOS GOARCH GOWORK GOTOOLCHAIN GODEBUG RUSTFLAGS "  # noqa: SIM905
    "RUSTDOCFLAGS RUSTUP_TOOLCHAIN CARGO_BUILD_TARGET DJANGO_SETTINGS_MODULE MYPYPATH TOXENV PYENV_VERSION UV_PYTHON "
    "LD_PRELOAD npm_config_script_shell npm_config_ignore_scripts".split()
)
# These differ between terminals, sandboxes and agents, though they mean the same.
_INCIDENTAL = re.compile(
    r"HOME|PATH|(OLD)?PWD|SHELL|SHLVL|USER|LOGNAME|(COLOR)?TERM|COLUMNS|LINES|TMP(DIR)?|TEMP|EDITOR|PAGER|DISPLAY"
    r"|(NO|FORCE)_COLOR|VIRTUAL_ENV|PYTHON(UNBUFFERED|DONTWRITEBYTECODE)|PYTEST_(CURRENT_TEST|VERSION)|(SIGNOFF|XDG)_.*"
)
_VENVS = (".venv", "venv", "env")
_INSTALL_RECORDS = (".package-lock.json", ".yarn-integrity", ".yarn-state.yml", ".pnpm/lock.yaml")
_BEHIND_SHIMS = ("version", "versions/*/bin", "versions/*/lib/*/site-packages", "installs/*/*/bin")


class Toolchain:
    """One look at the machine; make another to look again."""

    def __init__(self, repo: Repository, state: State, env: Mapping[str, str], mentioned: Iterable[str]) -> None:
        self.repo, self._state, self._env, self._root = repo, state, dict(env), str(repo.root)
        names = {*mentioned, *_ALTERING_NAMES, *(name for name in self._env if name.startswith(_ALTERING))}
        self._variables = digest(self._values(n for n in names & self._env.keys() if not _INCIDENTAL.fullmatch(n)))
        self._path = tuple(self._env.get("PATH", os.defpath).split(os.pathsep))
        self._folder, self._programs = cache(self._read_folder), cache(self._read_programs)
        self._packages, self._inputs = cache(self._read_packages), cache(self._read_inputs)

    def identity(self, check: Check) -> str:
        local, folders = self._folder(check.workspace)
        own = digest(self._values(check.variables)) if check.variables else ""
        return f"{self._variables}{own}{local}{self._programs(folders, check.tools)}"

    def inputs(self, check: Check) -> Mapping[str, str]:
        """The files that its `inputs` match, each with the id of its content."""
        return self._inputs(check.inputs) if check.inputs else {}

    def folders(self, workspace: str) -> tuple[str, ...]:
        """The project's own folders of programs, which go before the PATH."""
        return self._folder(workspace)[1]

    def find(self, program: str, workspace: str) -> str | None:
        return _which(program, (*self.folders(workspace), *self._path))

    def _values(self, names: Iterable[str]) -> list[tuple[str, bytes]]:
        return [(name, self._portable(self._env[name])) for name in sorted(names) if name in self._env]

    def _portable(self, text: str) -> bytes:
        return os.fsencode(text.replace(self._root, ROOT))

    def _read_folder(self, workspace: str) -> tuple[str, tuple[str, ...]]:
        """A digest of what is installed in a workspace and above it, and the folders of programs there."""
        above, folders = ("", ()) if workspace == ROOT else self._folder(os.path.dirname(workspace) or ROOT)
        here = self._root if workspace == ROOT else f"{self._root}/{workspace}"
        facts: list[object] = []
        for name in sorted(
            name for name in _listed(here) if name.startswith((".env", ".venv", "node_m", "venv", "env"))
        ):
            path = f"{here}/{name}"
            if name == "node_modules":
                facts += filter(None, [self._packages(path)])
                folders = (f"{path}/.bin", *folders)
            elif name in _VENVS and os.path.exists(f"{path}/pyvenv.cfg"):
                if not any(folder.startswith(here) and not folder.endswith(".bin") for folder in folders):
                    facts.append(self._python(path))
                    folders = (f"{path}/bin", *folders)
            elif name == ".env" or name.startswith(".env."):
                facts.append(blake2b(self._read(path)).digest())
        return digest(above, facts) if facts else above, folders

    def _read_programs(self, folders: tuple[str, ...], tools: tuple[str, ...]) -> str:
        facts: list[object] = []
        for tool in tools:
            if program := _which(tool, (*folders, *self._path)):
                facts += [tool, self._stamp(program), *self._behind(program)]
        return digest(facts)

    def _behind(self, program: str) -> Iterator[object]:
        """What a program outside the tree runs on: Python's packages, or whatever a version manager may choose."""
        folder, name = os.path.split(program)
        if program.startswith(self._root + "/"):
            return
        if folder.endswith("/shims"):
            yield from self._stamps(os.path.dirname(folder), _BEHIND_SHIMS)
        elif name in ("cargo", "rustc"):
            rustup = self._env.get("RUSTUP_HOME") or f"{os.path.dirname(folder)}/../.rustup"
            yield from self._stamps(rustup, ("settings.toml", "toolchains/*/bin/rustc"))
        elif name.startswith("python") or b"python" in _opening(program):
            prefix = os.path.dirname(
                folder if name.startswith("python") else os.path.dirname(os.path.realpath(program))
            )
            yield self._python(prefix)
            if not os.path.exists(f"{prefix}/pyvenv.cfg"):
                yield from map(self._python, [f"{self._env.get('HOME')}/.local", f"{prefix}/local"])

    def _python(self, prefix: str) -> list[str]:
        versions = (name for name in sorted(_listed(f"{prefix}/lib")) if name.startswith("python"))
        sites = (f"{prefix}/lib/{version}/{kind}-packages" for version in versions for kind in ("site", "dist"))
        return [found for site in sites if (found := self._packages(site))]

    def _read_packages(self, folder: str) -> str:
        """Installers replace a package's folder or its record, so the top level shows all that they do."""
        facts: list[object] = []
        python = folder.endswith("-packages")
        for name in sorted(name for name in _listed(folder) if name[0] != "." and name != "__pycache__"):
            path = f"{folder}/{name}"
            # A Python package's folder changes when bytecode is written.
            facts += [os.fsencode(name), None if python and "." not in name else self._stamp(path, link=True)]
            if name[0] == "@":
                facts.append(self._packages(path))
            elif name.endswith(".pth"):
                text = os.fsdecode(self._read(path))
                below = (line for line in text.splitlines() if line.endswith("-packages") and line != folder)
                facts += [self._portable(text), [_mtime(line) for line in below]]
        if facts and not python:
            facts += [self._stamp(f"{folder}/{name}") for name in _INSTALL_RECORDS]
        return digest(facts) if facts else ""

    def _read_inputs(self, patterns: tuple[str, ...]) -> dict[str, str]:
        from glob import glob

        whole = (*patterns, *(f"{pattern}/**" for pattern in patterns if not pattern.endswith("**")))
        found = (glob(pattern, root_dir=self._root, recursive=True, include_hidden=True) for pattern in whole)
        files = {}
        for path in {os.path.normpath(path) for paths in found for path in paths}:
            with contextlib.suppress(OSError):
                status = os.stat(full := f"{self._root}/{path}")
                if stat.S_ISREG(status.st_mode) and self._may_read(full) and not re.search(_NO_INPUT, path):
                    files[path] = status
        return snapshot.blob_ids(self.repo, self._state, files)

    def _stamp(self, path: str, link: bool = False) -> object:
        if not self.repo.trusted and path.startswith(self._root + "/"):
            return None  # In a fresh copy all is new, and the tree's own lockfiles say what was installed.
        return _mtime(path, link)

    def _stamps(self, folder: str, patterns: Iterable[str]) -> list[object]:
        from glob import glob

        return [_mtime(f"{folder}/{path}") for pattern in patterns for path in sorted(glob(pattern, root_dir=folder))]

    def _may_read(self, path: str) -> bool:
        return self.repo.trusted or os.path.realpath(path).startswith(os.path.realpath(self._root) + "/")

    def _read(self, path: str) -> bytes:
        with contextlib.suppress(OSError):
            if os.path.isfile(path) and self._may_read(path):
                with open(path, "rb") as file:
                    return file.read(1 << 20)
        return b""


_NO_INPUT = r"(^|/)(\.git|__pycache__)/"


def _which(program: str, folders: Iterable[str]) -> str | None:
    paths = (os.path.join(folder, program) for folder in folders)
    return next((path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)), None)


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _mtime(path: str, link: bool = False) -> tuple[int, int] | None:
    try:
        status = os.stat(path, follow_symlinks=not link)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _opening(program: str) -> bytes:
    with contextlib.suppress(OSError), open(program, "rb", buffering=0) as file:
        return text if (text := file.read(200)).startswith(b"#!") else b""
    return b""

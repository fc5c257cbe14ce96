"""Python projects: pytest or unittest, and tox, nox, ruff, mypy and pyright where they are configured."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, structs

from signoff.gate import workspaces
from signoff.gate.discovery import purposes
from signoff.gate.discovery.survey import Survey, inside, matching, prefixes
from signoff.gate.records import ROOT, Check

_FILE = "pyproject.toml"
_MARKERS = (_FILE, "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "noxfile.py")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_UNITTEST_FILE = re.compile(r"(^|/)test[^/]*\.py$")
_NOT_TESTS = re.compile(r"(^|/)(\.[^/]+|node_modules|vendor|third_party|testdata|fixtures?|venv)/")
_CONFIGURED = {
    "pytest": ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "tox": ("tox.toml",),
}
_MYPY_TARGETS = r"(?m)^\[mypy\](\n(?!\[).*)*\n(files|modules|packages) *="
_SAMPLED = 5


class _Metadata(Struct, rename="kebab"):
    name: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Manifest(Struct, rename="kebab"):
    project: _Metadata | None = None
    dependency_groups: dict[str, list[Any]] = {}
    tool: dict[str, dict[str, Any]] = {}


class _Members(Struct):
    members: list[str] = []
    exclude: list[str] = []


class _Uv(Struct):
    workspace: _Members | None = None


class _Tools(Struct):
    uv: _Uv | None = None


class _Root(Struct):
    tool: _Tools | None = None


def discover(survey: Survey) -> None:
    marked = survey.projects(*_MARKERS)
    roots = [ROOT] if ROOT in marked else [f for f in marked if not workspaces.owner(f.rpartition("/")[0], marked)]
    homes = {ROOT: ROOT} | {folder: root for root in roots for folder in (root, *_members(survey, root))}
    manifests = {folder: survey.load(inside(folder, _FILE), _Manifest) or _Manifest() for folder in homes}
    names = {
        folder: _normal(manifest.project.name if manifest.project else "") for folder, manifest in manifests.items()
    }
    ids, by_name = prefixes("python", names), {name: folder for folder, name in names.items() if name}
    files: dict[str, list[str]] = {folder: [] for folder in homes}
    for path in survey.paths:
        if path.endswith(".py") and not _NOT_TESTS.search(path):
            folder = workspaces.owner(path, homes) or ROOT
            files[folder].append(path.removeprefix(f"{folder}/"))
    tested = [folder for folder in homes if any(map(_TEST_FILE.search, files[folder]))]
    for folder, manifest in manifests.items():
        needs = (by_name[name] for _, name in _requirements(manifest) if name in by_name)
        modules = (path.removeprefix("src/").partition("/")[0].removesuffix(".py") for path in files[folder])
        survey.workspace(folder, needs, [m for m in modules if not re.match(r"tests?$|test_|conftest|setup|docs", m)])
        project = _Project(survey, folder, homes[folder], manifest, ids[folder], files[folder])
        project.add_tests([other for other in tested if homes[other] == folder != other])
        project.add_linters()
        project.add_sessions()
    survey.members["python"] = [folder for folder, root in homes.items() if root == ROOT != folder]


def _members(survey: Survey, root: str) -> list[str]:
    found = survey.load(inside(root, _FILE), _Root)
    if not (found and found.tool and found.tool.uv and (table := found.tool.uv.workspace)):
        return []
    return matching(survey.holding(_FILE), root, [*table.members, *(f"!{pattern}" for pattern in table.exclude)])


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirements(manifest: _Manifest) -> Iterator[tuple[str, str]]:
    """Each with the option that makes uv install it."""
    project = manifest.project or _Metadata()
    sources = manifest.tool.get("uv", {}).get("sources")
    lists = {"": [*project.dependencies, *(sources if isinstance(sources, dict) else ())]}
    lists |= {f"--group={name}": items for name, items in manifest.dependency_groups.items()}
    lists |= {f"--extra={name}": items for name, items in project.optional_dependencies.items()}
    for option, items in lists.items():
        yield from ((option, _normal(re.split(r"[^\w.-]", item)[0])) for item in items if isinstance(item, str))


class _Project:
    def __init__(self, survey: Survey, folder: str, root: str, manifest: _Manifest, prefix: str, files: list[str]):
        self.survey, self.folder, self.root, self.manifest = survey, folder, root, manifest
        self.prefix, self.files = prefix, files
        self.served: set[str] = set()

    def add_tests(self, members: list[str]) -> None:
        """`members` run their own tests."""
        source = self._configured("pytest")
        tests = [path for path in self.files if _TEST_FILE.search(path)]
        plain = self._unittest(tests or [path for path in self.files if _UNITTEST_FILE.search(path)])
        if tests or (source and not members and any("test" in path for path in self.files)):
            ignored = (f"--ignore={member.removeprefix(f'{self.folder}/')}" for member in members)
            self._add("pytest", "test", ("pytest", *ignored), source, unittest=() if source else plain)
        elif plain:
            self._add("unittest", "test", plain, None)

    def add_linters(self) -> None:
        if (source := self._configured("ruff")) and (self.folder == ROOT or "python:ruff" not in self.survey.checks):
            self._add("ruff", "lint", ("ruff", "check", "--no-fix"), source)
        if source := self._configured("mypy"):
            told = self.manifest.tool.get("mypy", {}).keys() & {"files", "packages", "modules"}
            told_in_ini = re.search(_MYPY_TARGETS, self._text(source))
            package = _normal(self.manifest.project.name if self.manifest.project else "").replace("-", "_")
            folders = (name for name in ("src", package) if any(path.startswith(f"{name}/") for path in self.files))
            self._add("mypy", "typecheck", ("mypy",) if told or told_in_ini else ("mypy", next(folders, ".")), source)
        if source := self._configured("pyright"):
            self._add("pyright", "typecheck", ("pyright",), source)

    def add_sessions(self) -> None:
        """tox and nox make environments of their own, so they are automatic only where nothing quicker does the job."""
        if source := self._configured("tox"):
            self._add("tox", "test", ("tox", "-e", "py"), source, automatic="test" not in self.served)
        found = re.findall(r"(?ms)^@(?:nox\.)?session\b(.*?)^def (\w+)(.*?)(?=^\S|\Z)", self._text("noxfile.py"))
        sessions = {(re.findall(r"""\bname=["'](.+?)["']""", head) or [name])[0]: body for head, name, body in found}
        kinds = {
            name: purposes.purpose(name, re.sub(r"""["'],\s*["']""", " ", body)) for name, body in sessions.items()
        }
        automatic = {name for name in purposes.automatic(kinds) if kinds[name] not in self.served}
        for name, kind in kinds.items():
            self._add(f"nox:{name}", kind, ("nox", "-s", name), "noxfile.py", automatic=name in automatic)

    def _text(self, name: str) -> str:
        return self.survey.tree.text(inside(self.folder, name))

    def _configured(self, tool: str) -> str | None:
        own = (name for name in _CONFIGURED[tool] if inside(self.folder, name) in self.survey.tree)
        section = r"(?m)^\[(tox|tox:tox|testenv)\]" if tool == "tox" else rf"(?m)^\[(tool:)?{tool}\]"
        shared = (name for name in ("tox.ini", "setup.cfg") if re.search(section, self._text(name)))
        return next(own, None) or (_FILE if tool in self.manifest.tool else next(shared, None))

    def _unittest(self, tests: list[str]) -> tuple[str, ...]:
        """The command, if the tests are written for unittest."""
        texts = [self._text(path) for path in tests[:_SAMPLED]]
        uses = any(re.search(r"(?m)^[ \t]*(import|from) unittest\b", text) for text in texts)
        if not uses or any(re.search(r"(?m)^[ \t]*(import|from) pytest|^def test", text) for text in texts):
            return ()
        tops = {path.rpartition("/")[0] for path in tests}
        lone = [top for top in tops if top and f"{top}/__init__.py" not in self.files]
        if lone and len(tops) > 1:  # One start folder would leave tests out.
            return ("python3", "-m", "unittest", *tests)
        return ("python3", "-m", "unittest", "discover", *(("-s", lone[0]) if lone else ()))

    def _add(self, name: str, purpose: str, argv: tuple[str, ...], source: str | None, **more: Any) -> None:
        check = Check(f"{self.prefix}:{name}", purpose, argv, self.folder, definition=name, **more)
        launcher = self._launcher(argv[0])
        path = inside(self.folder, source or ".")
        self.survey.add(structs.replace(check, source=path, tools=(argv[0], "python3"), launcher=launcher))
        self.served.add(purpose)

    def _launcher(self, tool: str) -> tuple[str, ...]:
        if inside(self.root, "uv.lock") in self.survey.tree:
            options = [option for option, name in _requirements(self.manifest) if name == tool]
            return (
                "uv",
                "run",
                "--frozen",
                *filter(None, options[:1]),
                *["--all-packages"] * (self.folder != self.root),
            )
        if inside(self.root, "poetry.lock") in self.survey.tree or "poetry" in self.manifest.tool:
            return ("poetry", "run")
        envs = self.manifest.tool.get("hatch", {}).get("envs")
        return ("hatch", "run") if isinstance(envs, dict) and tool in str(envs.get("default")) else ()

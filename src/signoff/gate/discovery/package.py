"""Scripts of package.json, in the workspaces of npm, pnpm, yarn and bun."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec import Struct, structs

from signoff.config.layout import NODE_LOCKFILES
from signoff.gate import workspaces
from signoff.gate.discovery import outputs, purposes
from signoff.gate.discovery.survey import Survey, inside, matching, prefixes, reached
from signoff.gate.records import ROOT, Check

_FILE = "package.json"
_INLINED = 200
"""Calls of other scripts, shared out at each level, since scripts that call each other would multiply."""
CALL = re.compile(
    r"(?<![\w-])(?:npm|pnpm|yarn|bun(?= run)|node(?= --run))(?: run-script| run| --run| -s| --silent)* ([\w:.@/-]+)"
)
_SEVERAL = re.compile(r"\b(?:run-[sp]|npm-run-all2?|concurrently)\b([^;&|\n]*)")
EVERYWHERE = re.compile(
    r"(?:(?:npx |pnpm (?:exec )?|yarn )?(?:turbo|lerna)(?: run)? (?:--[\w=-]+ )*(?P<a>[\w:-]+)"
    r"|pnpm (?:--[\w=-]+ )*(?:-r|--recursive)(?: --[\w=-]+| run)* (?P<b>[\w:-]+)"
    r"|npm (?:run )?(?P<c>[\w:-]+)(?: --if-present)? (?:--workspaces|-ws)"
    r"|yarn workspaces (?:foreach (?:-[\w-]+ )*)?run (?P<d>[\w:-]+)"
    r"|bun (?:run )?--filter[= ]['\"]\*['\"] (?:run )?(?P<e>[\w:-]+)"
    r"|nx run-many (?:--all )?(?:-t|--targets?)[= ](?P<f>[\w:-]+))"
    r"(?: --(?:if-present|parallel|stream|continue|all|concurrency=\w+))*"
)
"""Runs one script in every workspace."""


class _Packages(Struct):
    packages: list[str] = []


class _Manifest(Struct, rename="camel"):
    name: str = ""
    scripts: dict[str, Any] | None = None
    workspaces: list[str] | _Packages | None = None
    package_manager: str = ""
    dependencies: dict[str, Any] | None = None
    dev_dependencies: dict[str, Any] | None = None
    peer_dependencies: dict[str, Any] | None = None
    optional_dependencies: dict[str, Any] | None = None
    main: Any = None
    types: Any = None
    exports: Any = None
    bin: Any = None


class _Task(Struct, rename="camel"):
    depends_on: list[str] = []


class _Turbo(Struct):
    tasks: dict[str, _Task] = {}
    pipeline: dict[str, _Task] = {}


def discover(survey: Survey) -> None:
    manifests: dict[str, _Manifest] = {}
    managers: dict[str, str] = {}
    holding = survey.holding(_FILE)
    for root in sorted(survey.projects(_FILE), key=len):
        # Below a project with workspaces, only these count.
        if root in managers or workspaces.owner(root, survey.members.get("package roots", ())):
            continue
        manifest = manifests[root] = survey.load(inside(root, _FILE), _Manifest) or _Manifest()
        members = matching(holding, root, _patterns(survey, root, manifest))
        managers |= dict.fromkeys([root, *members], _manager(survey, root, manifest))
        manifests |= {f: survey.load(inside(f, _FILE), _Manifest) or _Manifest() for f in members}
        if members:
            survey.members.setdefault("package roots", []).append(root)
        if members and root == ROOT:
            survey.members["package"] = members
            break
    ids = prefixes("package", {folder: manifest.name for folder, manifest in manifests.items()})
    by_name = {manifest.name: folder for folder, manifest in manifests.items() if manifest.name}
    graph = {folder: list(_needs(folder, manifest, by_name, manifests)) for folder, manifest in manifests.items()}
    for folder, manifest in manifests.items():
        survey.workspace(folder, graph[folder], [manifest.name])
        _add_scripts(survey, folder, manifest, managers[folder], ids)
    _await_builds(survey, manifests, graph, ids)
    outputs.await_own(survey, {ids[folder]: (own.name, _entries(own)) for folder, own in manifests.items()})


def called(text: str, names: "dict[str, Any]") -> list[str]:
    """The scripts among `names` that `text` runs."""
    patterns = [word.strip("\"'\\").removeprefix("npm:") for run in _SEVERAL.findall(text) for word in run.split()]
    several = (name for pattern in patterns for name in names if fnmatchcase(name, pattern))
    return [*(name for name in CALL.findall(text) if name in names), *several]


def _patterns(survey: Survey, root: str, manifest: _Manifest) -> list[str]:
    if (path := inside(root, "pnpm-workspace.yaml")) in survey.tree:
        return (survey.load(path, _Packages, _yaml) or _Packages()).packages
    return manifest.workspaces.packages if isinstance(manifest.workspaces, _Packages) else manifest.workspaces or []


def _yaml(text: str) -> object:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _manager(survey: Survey, root: str, manifest: _Manifest) -> str:
    path = inside(root, _FILE)
    if named := manifest.package_manager.partition("@")[0]:
        if named not in NODE_LOCKFILES.values():
            survey.complain(
                "unknown-manager", path, f"{named!r} is no known package manager.", "Mend `packageManager`."
            )
        return named if named in NODE_LOCKFILES.values() else "npm"
    found = {manager: file for file, manager in NODE_LOCKFILES.items() if inside(root, file) in survey.tree}
    if len(found) > 1:
        message = f"There are lockfiles of several package managers: {', '.join(found.values())}."
        survey.complain("ambiguous-manager", path, message, "Set `packageManager`, or delete those not in use.")
    return next(iter(found), "pnpm" if inside(root, "pnpm-workspace.yaml") in survey.tree else "npm")


def _needs(folder: str, own: _Manifest, by_name: dict[str, str], manifests: dict[str, _Manifest]) -> Iterator[str]:
    for table in (own.dependencies, own.dev_dependencies, own.peer_dependencies, own.optional_dependencies):
        for name, version in (table or {}).items():
            kind, _, rest = str(version).partition(":")
            linked = inside(folder, rest) if kind in ("file", "link", "portal", "workspace") else None
            alias = rest.rpartition("@")[0] if kind in ("npm", "workspace") else ""
            yield from (other for other in (by_name.get(alias or name), linked) if other in manifests and other)


def _add_scripts(survey: Survey, folder: str, manifest: _Manifest, manager: str, ids: dict[str, str]) -> None:
    scripts = {name: text for name, text in (manifest.scripts or {}).items() if isinstance(text, str) and text.strip()}
    scripts = {name: text for name, text in scripts.items() if "no test specified" not in text}

    def steps(name: str) -> list[str]:
        return [step for step in (f"pre{name}", name, f"post{name}") if step in scripts]

    def inlined(name: str, callers: tuple[str, ...] = (), room: int = _INLINED) -> str:
        share = room // max(1, sum(len(CALL.findall(scripts[step])) for step in steps(name)))

        def replace(call: re.Match[str]) -> str:
            if call[1] not in scripts or call[1] in (*callers, name) or len(callers) > 3 or not share:
                return call[0]
            return "sh -c " + shlex.quote(inlined(call[1], (*callers, name), share) + ' "$@"') + " sh"

        return " && ".join(re.sub(CALL.pattern + r"( --(?= ))?", replace, scripts[s]) for s in steps(name))

    closures = {name: reached(name, lambda n: [*steps(n), *called(scripts[n], scripts)]) for name in scripts}
    texts = {name: "\n".join(scripts[step] for step in closure) for name, closure in closures.items()}
    kinds = {name: purposes.purpose(name, text) for name, text in texts.items()}
    kinds |= {name: "build" for name in kinds if name == texts[name].strip() == "tsc" and _emits(survey, folder)}
    automatic = purposes.automatic(kinds)
    for name, text in texts.items():
        # Create React App watches unless it believes itself in CI.
        once = ("env", "CI=true") if re.search(r"\b(react-scripts|craco|react-app-rewired) test", text) else ()
        check = Check(
            f"{ids[folder]}:{name}",
            kinds[name],
            (*once, manager, "run", name),
            folder,
            name in automatic,
            source=inside(folder, _FILE),
            definition="\n".join(f"{step}: {scripts[step]}" for step in closures[name]),
            tools=tuple(dict.fromkeys([manager, "node", *purposes.tools(text)])),
            builds=any(kinds[step] == "build" for step in closures[name]),
            goes_on=kinds[name] == "test" and purposes.goes_on(_in_order(name, scripts, set())),
            pinned=(*once, "/bin/sh", "-c", inlined(name)) if kinds[name] in purposes.HARMLESS else (),
        )
        survey.add(check, text)
        if steps(name) == [name] and (parts := _parts(survey, scripts[name], folder, ids)):
            survey.parts[check.id] = parts


def _emits(survey: Survey, folder: str) -> bool:
    """Whether a bare `tsc` there writes files, and so is no mere check of types."""
    settings = survey.tree.text(inside(folder, "tsconfig.json"))
    return '"outDir"' in settings and not re.search(r'"noEmit"\s*:\s*true', settings)


def _in_order(name: str, scripts: dict[str, str], seen: set[str]) -> Iterator[str]:
    """The commands as they run. A call of other scripts gives way to theirs."""
    seen.add(name)
    for step in (f"pre{name}", name, f"post{name}"):
        for command in scripts.get(step, "").split("&&"):
            others = [other for other in called(command, scripts) if other not in seen]
            for other in others:
                yield from _in_order(other, scripts, seen)
            yield from () if others else (command,)


def _parts(survey: Survey, text: str, folder: str, ids: dict[str, str]) -> list[str]:
    parts = []
    for command in (" ".join(command.split()) for command in text.split("&&")):
        if folder == ROOT and (found := EVERYWHERE.fullmatch(command)):
            parts += [f"{ids[member]}:{found[found.lastindex or 0]}?" for member in survey.members.get("package", ())]
        elif found := CALL.fullmatch(command):
            parts.append(f"{ids[folder]}:{found[1]}")
        else:
            return []
    return parts


def _await_builds(
    survey: Survey, manifests: dict[str, _Manifest], graph: workspaces.Graph, ids: dict[str, str]
) -> None:
    """A workspace that is used through its build output is built before its users are checked."""
    path = next((path for path in ("turbo.json", "turbo.jsonc") if path in survey.tree), None)
    turbo = (path and survey.load(path, _Turbo, _commented_json)) or _Turbo()
    tasks = turbo.pipeline | turbo.tasks
    builds = {f: c.id for f in manifests if (c := survey.checks.get(f"{ids[f]}:build")) and c.automatic and f != ROOT}
    compiled = {folder for folder in builds if tasks or _is_compiled(survey, folder, manifests[folder])}
    used = compiled.intersection(need for needs in graph.values() for need in needs)
    below: dict[str, list[str]] = {}
    for group in workspaces.cycles(graph, graph):
        # Builds in a cycle cannot wait for each other. One that is awaited stands for all below it.
        outside = {need for folder in group for need in graph[folder]}.difference(group)
        found = sorted({build for need in outside for build in ([need] if need in compiled else below[need])})
        below.update(dict.fromkeys(group, found))
    for check in [check for check in survey.checks.values() if check.id.startswith("package")]:
        folder, name = check.workspace, check.argv[-1]
        if check.purpose not in ("build", "test", "typecheck") and not tasks:
            continue
        awaited = list(below[folder])
        if check.purpose != "build":
            awaited += [need for need in graph[folder] if need in compiled and below[need] is below[folder]]
        if folder == ROOT and check.purpose != "build" and not tasks:
            awaited += sorted(used)
        depends = [builds[need] for need in awaited]
        if tasks:
            asked = tasks.get(f"{manifests[folder].name}#{name}", tasks.get(name, _Task())).depends_on
            own = (survey.checks.get(f"{ids[folder]}:{task}") for task in asked if folder != ROOT and task != name)
            depends = depends * ("^build" in asked) + [c.id for c in own if c and c.purpose in purposes.HARMLESS]
        if depends:
            survey.checks[check.id] = structs.replace(check, depends=tuple(dict.fromkeys(depends)))


def _is_compiled(survey: Survey, folder: str, manifest: _Manifest) -> bool:
    return any(inside(folder, path) not in survey.tree for path in _entries(manifest) or ["index.js"])


def _entries(manifest: _Manifest) -> list[str]:
    entries = msgspec.json.encode([manifest.main, manifest.types, manifest.exports, manifest.bin]).decode()
    return re.findall(r'"([^"*]+)[^"]*"(?!:)', re.sub(r'"[^"]*":', "", entries))


def _commented_json(text: str) -> object:
    import pyjson5

    try:
        return pyjson5.decode(text)
    except pyjson5.Json5Exception as error:
        raise ValueError(error.message) from None

"""Rust crates and Cargo workspaces."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from signoff.gate import workspaces
from signoff.gate.discovery.survey import Survey, inside, matching, prefixes
from signoff.gate.records import ROOT, Check

_FILE = "Cargo.toml"
_TEST = re.compile(r"#\[(cfg\(test\)|(\w+::)*\w*test\b)|//[/!] ?```(rust)?\n")


class _Tables(Struct, rename="kebab"):
    dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}
    build_dependencies: dict[str, Any] = {}
    lints: dict[str, Any] = {}


class _Workspace(_Tables):
    members: list[str] = []
    exclude: list[str] = []


class _Package(Struct):
    name: str = ""


class _Manifest(_Tables):
    package: _Package | None = None
    workspace: _Workspace | None = None
    target: dict[str, _Tables] = {}


def discover(survey: Survey) -> None:
    holding, found = survey.holding(_FILE), survey.projects(_FILE)
    roots = [ROOT] if ROOT in found else [f for f in found if not workspaces.owner(f.rpartition("/")[0], found)]
    manifests: dict[str, _Manifest] = {}
    needs: dict[str, list[str]] = {}
    linted = set()
    for root in roots:
        shared = _load(survey, root).workspace or _Workspace()
        folders = [root, *matching(holding, root, [*shared.members, *(f"!{path}" for path in shared.exclude)])]
        for folder in folders:  # A dependency by path is a member too.
            manifest = manifests[folder] = _load(survey, folder)
            needs[folder] = [need for need in _paths(folder, manifest, root, shared) if need in holding]
            folders += [need for need in dict.fromkeys(needs[folder]) if need not in folders]
            configured = any(inside(root, name) in survey.tree for name in ("clippy.toml", ".clippy.toml"))
            if configured or "clippy" in shared.lints | manifest.lints:
                linted.add(folder)
    crates = {folder: manifest.package.name for folder, manifest in manifests.items() if manifest.package}
    sources: dict[str, list[str]] = {}
    for path in (path for path in survey.paths if path.endswith(".rs")):
        sources.setdefault(workspaces.owner(path, holding) or ROOT, []).append(path)
    ids = prefixes("cargo", crates)
    for folder, name in crates.items():
        survey.workspace(folder, needs[folder])
        tested = any(_TEST.search(survey.tree.text(path)) for path in reversed(sources.get(folder, [])))
        commands = {"check": "typecheck", "clippy": "lint", "build": "build"} | ({"test": "test"} if tested else {})
        for command, purpose in commands.items():
            covered = (f"{ids[folder]}:test",) if command == "check" and tested else ()
            check = Check(
                f"{ids[folder]}:{command}",
                purpose,
                # The root's own crate is named, or `default-members` would stand in for it.
                ("cargo", command, *(("-p", name) if manifests[folder].workspace else ())),
                folder,
                not covered and (command != "clippy" or folder in linted),
                source=inside(folder, _FILE),
                definition=command,
                tools=("cargo",),
                covered_by=covered,
            )
            survey.add(check)
    survey.members["cargo"] = [folder for folder in crates if folder != ROOT] if ROOT in roots else []


def _load(survey: Survey, folder: str) -> _Manifest:
    return survey.load(inside(folder, _FILE), _Manifest) or _Manifest()


def _paths(folder: str, manifest: _Manifest, root: str, shared: _Workspace) -> Iterator[str]:
    for tables in (manifest, *manifest.target.values()):
        for name, own in (tables.dependencies | tables.build_dependencies | tables.dev_dependencies).items():
            inherits = isinstance(own, dict) and own.get("workspace")
            start, entry = (root, shared.dependencies.get(name)) if inherits else (folder, own)
            if isinstance(entry, dict) and isinstance(entry.get("path"), str):
                yield inside(start, entry["path"])

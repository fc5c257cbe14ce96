"""Finds the checks that a tree declares, without running any of its code."""

from importlib import import_module

from msgspec import Struct, structs

from signoff.config import project, toml
from signoff.gate.records import ROOT, Check, Diagnostic
from signoff.gate.tree import Tree
from signoff.git import Repository
from signoff.patterns import BadPattern

ECOSYSTEMS = ("make", "just", "package", "python", "cargo", "go")
"""Each is a module here with `discover(survey)`. Of two checks that do the same, the earlier ecosystem's runs."""
NOTICED = (
    *("package.json", "pnpm-workspace.yaml", "turbo.json", "turbo.jsonc", "lock.json", "lock.yaml", ".lock", ".lockb"),
    *(
        "shrinkwrap.json",
        "akefile",
        "ustfile",
        "USTFILE",
        ".mk",
        ".just",
        ".toml",
        ".ini",
        ".cfg",
        "pyrightconfig.json",
    ),
    *("setup.py", "noxfile.py", "go.mod", "_test.go", "_test.py", "tests.py", ".rs"),
)
"""Endings of the files whose presence can alter what is found, besides Python's `test*.py`."""


class Discovery(Struct, frozen=True):
    checks: tuple[Check, ...] = ()
    workspaces: dict[str, tuple[str, ...]] = {}
    """Each workspace's folder below the root, and those that its manifest depends on."""
    names: dict[str, str] = {}
    """The folder for each name by which a workspace can be imported."""
    diagnostics: tuple[Diagnostic, ...] = ()
    known_failures: tuple[str, ...] = ()
    setup: str | tuple[str, ...] | None = None
    consulted: frozenset[str] = frozenset()
    """The files that were read."""
    disabled: tuple[Check, ...] = ()


def settings(repo: Repository, commit: str) -> project.Project:
    content = repo.run("cat-file", "blob", f"{commit}:{project.FILE}", ok=(0, 128))
    return toml.parse(content, project.Project, project.FILE)


def discover(tree: Tree) -> Discovery:
    from signoff.gate.discovery import duplicates, overrides
    from signoff.gate.discovery.survey import Survey

    survey = Survey(tree)
    for name in ECOSYSTEMS:
        try:
            import_module(f"{__name__}.{name}").discover(survey)
        except (BadPattern, RecursionError) as error:
            why = error if isinstance(error, BadPattern) else "what they include or call is nested too deeply"
            survey.complain("broken-manifest", ROOT, f"The {name} manifests cannot be read: {why}.", "Mend that.")
    own = overrides.apply(survey)
    resolved = duplicates.resolve(survey)
    # What stands in for a check also skips what that one would.
    for check in [check for check in resolved.values() if check.goes_on and check.id not in survey.parts]:
        resolved |= {id: structs.replace(resolved[id], goes_on=True) for id in check.covered_by}
    checks = overrides.ordered(survey, resolved)
    folders = survey.workspaces
    # A workspace's runner may also collect what lies in those inside it.
    for folder in folders:
        parents = (folder[:end] for end, letter in enumerate(folder) if letter == "/")
        for parent in filter(folders.__contains__, parents):
            folders[parent].add(folder)
    return Discovery(
        checks,
        {folder: tuple(sorted(needs)) for folder, needs in sorted(folders.items())},
        survey.names,
        tuple(dict.fromkeys(survey.diagnostics)),
        own.known_failures,
        own.setup,
        frozenset(tree.consulted),
        tuple(survey.disabled),
    )


def is_noticed(path: str) -> bool:
    return path.endswith(NOTICED) or (path.endswith(".py") and path.rpartition("/")[2].startswith("test"))

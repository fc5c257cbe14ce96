"""Packages whose tests import their own build output. Without a build first, those test the code as it once was."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import islice, takewhile

from msgspec import structs

from signoff.gate.discovery.survey import Survey, inside
from signoff.gate.records import ROOT

_OUTPUT = re.compile(r"(dist|build|lib|out|esm|cjs)/")
_TEST = re.compile(r"((^|/)(tests?|__tests__|spec)/.*|[.-](test|spec)|^test)\.[cm]?[jt]sx?$")
_IMPORT = re.compile(r"""\b(?:from|import|require)[ (]*["']([^"'\n]+)""")
_SAMPLED = 3
_SETTINGS = (
    *(f"{tool}.config.{ending}" for tool in ("vitest", "vite", "jest") for ending in ("js", "mjs", "cjs", "ts", "mts")),
    *("package.json", "tsconfig.json"),
)


def await_own(survey: Survey, packages: Mapping[str, tuple[str, Sequence[str]]]) -> None:
    """`packages` gives each one's name and entry points, by how its checks' ids begin."""
    for prefix, (name, entries) in packages.items():
        build, test = (survey.checks.get(f"{prefix}:{script}") for script in ("build", "test"))
        if not (build and build.automatic and test) or test.builds or build.id in test.depends:
            continue
        built = [path for path in map(posixpath.normpath, entries) if _OUTPUT.match(path)]
        if not built or not _is_imported(survey, build.workspace, name, {path.partition("/")[0] for path in built}):
            continue
        if any(inside(build.workspace, path) not in survey.tree for path in built):
            survey.checks[test.id] = structs.replace(test, depends=(*test.depends, build.id))
        elif not all(path.startswith("lib/") for path in built):  # A committed `lib` is usually the source.
            survey.checks[build.id] = structs.replace(build, regenerates=True)


def _is_imported(survey: Survey, folder: str, name: str, outputs: set[str]) -> bool:
    start = "" if folder == ROOT else f"{folder}/"
    below = takewhile(lambda path: path.startswith(start), survey.paths[bisect_left(survey.paths, start) :])
    tests = (path for path in below if _TEST.search(path[len(start) :]) and "fixture" not in path[len(start) :])
    for path in islice(tests, _SAMPLED):
        for target in _IMPORT.findall(survey.tree.text(path)):
            place = inside(posixpath.dirname(path), target) if target.startswith(".") else None
            if target == name and not _has_aliases(survey, folder):
                return True
            if place == folder or (place and place[len(start) :].partition("/")[0] in outputs):
                return True
    return False


def _has_aliases(survey: Survey, folder: str) -> bool:
    """These usually lead a package's own name to its source."""
    paths = (inside(place, name) for place in {folder, ROOT} for name in _SETTINGS)
    texts = (survey.tree.text(path) for path in paths if path in survey.tree)
    return any(re.search(r'\balias\s*:|moduleNameMapper|"paths"\s*:', text) for text in texts)

"""Manifests that are broken, huge or tangled give a diagnostic or their checks, and never a crash or a long wait."""

import pytest

from signoff import limits

CHAIN = "".join(f"t{n}: t{n + 1}\n\ttrue\n" for n in range(2000))
MESH = {f"test:{n}": " && ".join(f"npm run test:{other}" for other in range(16)) for n in range(16)}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"package.json": {"workspaces": ["apps/[z-a]"]}}, "'apps/[z-a]' is no pattern"),
        ({"package.json": {"workspaces": ["{a,b}" * 40]}}, "more than 1000"),
        ({"package.json": " " * limits.MANIFEST + "{}"}, "limit of 4 MiB"),
        ({"Makefile": "#" * (limits.MANIFEST + 1)}, "limit of 4 MiB"),
        ({"Makefile": f"test: t0\n{CHAIN}"}, "nested too deeply"),
    ],
    ids=["range", "braces", "large package", "large Makefile", "chain"],
)
def test_diagnostic_names_the_cause(project, files, named):
    assert named in str(project(files).listing().diagnostics[0])


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"package.json": {"scripts": MESH}}, "package:test:0"),
        ({"Makefile": f"A = {'$(A)' * 25_000}\ntest:\n\t$(A)\n"}, "make:test"),
        ({"pyproject.toml": "[tool.uv]\nsources = 1\n", "test_a.py": ""}, "python:pytest"),
        ({"pnpm-workspace.yaml": "a: !!int ''\n", "package.json": {"scripts": {"test": "jest"}}}, "package:test"),
    ],
    ids=["scripts", "variables", "sources", "tag"],
)
def test_checks_are_found_all_the_same(project, files, check):
    assert check in project(files).checks()

"""What is found in a repository with no configuration. No tool is needed, for none is run."""

import pytest

TEST = "def test(): pass\n"
UNITTEST = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test(self): pass\n"


def scripts(name=None, **texts):
    return {"scripts": {key.replace("__", ":"): text for key, text in texts.items()}} | ({"name": name} if name else {})


@pytest.mark.parametrize(
    ("files", "manager"),
    [
        ({}, "npm"),
        ({"yarn.lock": ""}, "yarn"),
        ({"bun.lockb": ""}, "bun"),
        ({"pnpm-workspace.yaml": "# Ours\r\npackages:\r\n  - 'apps/**'\r\n  - '!**/skip'\r\n"}, "pnpm"),
    ],
)
def test_workspaces_of_each_package_manager(project, files, manager):
    root = {"workspaces": {"packages": ["./apps/{web,skip}/", "!apps/skip"]}} if manager != "pnpm" else {}
    members = {
        f"{folder}/package.json": scripts(f"@acme/{folder[-3:]}", lint="eslint") for folder in ("apps/web", "apps/skip")
    }
    repo = project({"package.json": root, "tests/fixtures/package.json": "{broken"} | members | files)
    [check] = repo.listing().checks
    assert (check.id, check.workspace, check.argv) == ("package@web:lint", "apps/web", (manager, "run", "lint"))
    assert repo.listing().diagnostics == ()


@pytest.mark.parametrize(
    ("name", "text", "purpose", "automatic"),
    [
        ("test", "vitest run", "test", True),
        ("test:unit", "jest --watchAll=false", "test", True),
        ("type-check", "tsc --noEmit", "typecheck", True),
        ("format:check", "prettier --check .", "lint", True),
        ("lint", "eslint --fix-dry-run .", "lint", True),
        ("build", "rm -rf dist && tsc", "build", True),
        ("test:e2e", "playwright test", "test", False),
        ("test", "jest --watch", "watch", False),
        ("test", "jest -u", "fix", False),
        ("test", "jest && npm run ship", "deploy", False),
        ("lint", "eslint --fix .", "fix", False),
        ("lint", "black . && flake8", "format", False),
        ("lint:fix", "./mend", "fix", False),
        ("check", "prettier -w .", "format", False),
        ("format", "./tidy", "format", False),
        ("dev", "vite", "serve", False),
        ("test:clean", "rimraf out", "clean", False),
        ("release", "np", "deploy", False),
    ],
)
def test_what_changes_things_is_never_automatic(project, name, text, purpose, automatic):
    check = project({"package.json": {"scripts": {name: text, "ship": "npm publish"}}}).checks()[f"package:{name}"]
    assert (check.purpose, check.automatic) == (purpose, automatic)


@pytest.mark.parametrize(
    ("files", "required"),
    [
        ({"package.json": scripts(test='echo "Error: no test specified" && exit 1')}, ""),
        ({"package.json": '\ufeff{\r\n"scripts": {"test": "jest"}}\r\n'}, "package:test"),
        ({"package.json": scripts(test="jest", test__unit="jest unit")}, "package:test"),
        ({"package.json": scripts(lint="biome check --fix", lint__ci="biome ci")}, "package:lint:ci"),
        ({"package.json": scripts(test="jest", test__ci="jest --ci")}, "package:test"),
        ({"package.json": scripts(pretest="npm run lint", test="jest", lint="eslint")}, "package:test"),
        (
            {"package.json": scripts(check="npm run lint && npm test", test="jest", lint="x")},
            "package:test package:lint",
        ),
        ({"package.json": scripts(test="npm run lint || true; jest", lint="x")}, "package:test package:lint"),
        ({"package.json": scripts(build="npm test && tsc", test="jest")}, "package:test"),
        (
            {"web/package.json": scripts(test="jest"), "api/setup.py": "", "api/test_a.py": TEST},
            "package@web:test python@api:pytest",
        ),
        ({"tests/test_a.py": TEST}, "python:pytest"),
        ({"test_a.py": TEST, "tox.ini": "[tox]\n", "noxfile.py": "@nox.session\ndef tests(s): ...\n"}, "python:pytest"),
        ({"tox.ini": "[tox]\n", "noxfile.py": "@nox.session\ndef lint(s): ...\n"}, "python:tox python:nox:lint"),
        (
            {"pyproject.toml": "\ufeff[tool.ruff]\r\n[tool.pyright]\r\n", "setup.cfg": "[mypy]\n"},
            "python:ruff python:mypy python:pyright",
        ),
        ({"test_a.py": TEST, "Makefile": "RUN := uv run\ntest:\r\n\t$(RUN) pytest \\\n\t\t-q\n"}, "make:test"),
        ({"test_a.py": TEST, "Makefile": "test:\n\tpip install pytest\n\t./other\n"}, "make:test python:pytest"),
        ({"test_a.py": TEST, "Makefile": "test: fmt\n\tpytest\nfmt:\n\truff format\n"}, "python:pytest"),
        ({"test_a.py": TEST, "Makefile": "test-docs:\n\t./doctest\n"}, "python:pytest"),
        ({"Makefile": "include mk/*.mk\ncheck: lint test\n", "mk/a.mk": "lint test:\n\t./$@\n"}, "make:lint make:test"),
        (
            {"test_a.py": TEST, "justfile": "py := 'python'\n[group('a')]\ntest *a='-q':\n  {{py}} -m pytest\n"},
            "just:test",
        ),
        (
            {"Justfile": "test name:\n  ./t\n[confirm]\ntypecheck:\n  ./t\n@lint: _x # Notes\n  ./l\n_x:\n  ./x\n"},
            "just:lint",
        ),
        ({"test_a.py": TEST, "signoff.toml": '[checks.unit]\ncommand = "pytest -x"\n'}, "unit"),
        ({"test_a.py": TEST, "signoff.toml": '[checks."python:pytest"]\nenabled = false\n'}, ""),
        ({"go.mod": "module a/b // Ours\n", "a_test.go": "", "testdata/go.mod": ""}, "go:test go:vet"),
        ({"go.mod": "module a/b\n", "a_test.go": "", "Makefile": "test:\n\tgo test -race ./...\n"}, "make:test go:vet"),
        ({"Cargo.toml": "[package]\nname = 'a'\n[lints.clippy]\n", "src/lib.rs": "#[test]"}, "cargo:test cargo:clippy"),
    ],
)
def test_plan_with_no_configuration(project, files, required):
    listing = project(files).listing()
    assert (set(listing.required), listing.diagnostics) == (set(required.split()), ())


@pytest.mark.parametrize("text", ["turbo run test", "pnpm -r test", "npm test --workspaces --if-present"])
def test_root_script_that_only_runs_the_workspaces_gives_way_to_them(project, text):
    root = scripts(test=text) | {"workspaces": ["*"]}
    repo = project({"package.json": root, "a/package.json": scripts("a", test="jest"), "b/package.json": {}})
    assert repo.required() == {"package@a:test"}


@pytest.mark.parametrize(
    ("main", "turbo", "awaited"),
    [
        ("dist/index.js", None, True),
        ("index.ts", None, False),
        ("index.ts", '{"tasks": {/* Ours */ "test": {"dependsOn": ["^build"]},}}', True),
    ],
)
def test_workspace_that_is_used_through_its_build_is_built_first(project, main, turbo, awaited):
    lib = scripts("lib", build="tsc") | {"main": main, "devDependencies": {"app": "*"}}
    app = scripts("app", test="jest", build="tsc") | {"dependencies": {"lib": "workspace:*"}}
    files = {"package.json": {"workspaces": ["*"]}, "lib/package.json": lib, "app/package.json": app}
    listing = project(files | {"lib/index.ts": ""} | ({"turbo.json": turbo} if turbo else {})).listing()
    assert (listing.required, listing.diagnostics) == ((*["package@lib:build"] * awaited, "package@app:test"), ())


UV = {
    "pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']\n",
    "libs/a/pyproject.toml": "[project]\nname = 'My_A'\n",
    "libs/b/pyproject.toml": "[project]\nname = 'b'\ndependencies = ['my-a>=1']\n",
    "libs/c/pyproject.toml": "[project]\nname = 'c'\n",
    **{f"libs/{name}/tests/test_it.py": TEST for name in "abc"},
}
CARGO = {
    "Cargo.toml": "[workspace]\nmembers = ['libs/*']\n[workspace.dependencies]\na = { path = 'libs/a' }\n",
    "libs/a/Cargo.toml": "[package]\nname = 'a'\n",
    "libs/b/Cargo.toml": "[package]\nname = 'b'\n[target.'cfg(unix)'.dependencies]\na.workspace = true\n",
    "libs/c/Cargo.toml": "[package]\nname = 'c'\n",
    "libs/b/tests/it.rs": "#[tokio::test]",
}
GO = {
    **{f"libs/{name}/go.mod": f"module x/{name}/v2\n" for name in "ac"},
    "libs/b/go.mod": "module x/b\nrequire (\n\tx/a/v2 v2.0.0\n)\n",
    **{f"libs/{name}/it.go": "" for name in "abc"},
}


@pytest.mark.parametrize(
    ("files", "required"),
    [(UV, "python@my-a:pytest python@b:pytest"), (CARGO, "cargo@a:check cargo@b:test"), (GO, "go@a:vet go@b:vet")],
    ids=["uv", "cargo", "go"],
)
def test_change_in_a_member_selects_it_and_its_users(project, files, required):
    repo = project(files)
    repo.write({"libs/a/notes": ""})
    assert repo.required() == set(required.split())


@pytest.mark.parametrize(
    ("files", "launcher"),
    [
        (
            {"uv.lock": "", "pyproject.toml": "[project.optional-dependencies]\nt = ['pytest>8']"},
            "uv run --frozen --extra=t",
        ),
        ({"poetry.lock": ""}, "poetry run"),
        ({"pyproject.toml": "[tool.hatch.envs.default]\ndependencies = ['pytest']"}, "hatch run"),
    ],
)
def test_tool_that_manages_the_environment_launches_the_tests(project, files, launcher):
    assert project(files | {"test_a.py": TEST}).checks()["python:pytest"].launcher == tuple(launcher.split())


@pytest.mark.parametrize(
    ("settings", "argv"), [("[other]\nfiles = a\n[mypy]\n", ("mypy", "src")), ("[mypy]\n\nfiles = a\n", ("mypy",))]
)
def test_mypy_is_given_a_target_only_where_its_settings_name_none(project, settings, argv):
    assert project({"setup.cfg": settings, "src/a.py": ""}).checks()["python:mypy"].argv == argv


def test_projects_own_environment_goes_before_the_path(project):
    repo = project({"pyproject.toml": "[tool.ruff]"})
    repo.write({"venv/pyvenv.cfg": "", "venv/bin/python": "", "venv/bin/ruff": "#!/bin/sh\nran own\n"})
    (repo.root / "venv/bin/ruff").chmod(0o755)
    assert (repo.verify().verdict, repo.runs(), repo.listing().position.changed) == ("passed", ["own"], ())


@pytest.mark.parametrize("path", ["test_a.py", "tests/test_a.py", "tests.py"])
def test_unittest_runs_where_pytest_is_absent(project, path):
    repo = project({path: UNITTEST})
    repo.bare_path()
    assert list(repo.checks()) == ["python:unittest"]
    report = repo.verify()
    assert (report.verdict, report.checks[0].receipt.tests.passed) == ("passed", 1)


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"package.json": "{broken"}, "package.json"),
        ({"package.json": {"scripts": ["test"]}}, "package.json"),
        ({"package.json": {"workspaces": ["a"]}, "a/package.json": ""}, "a/package.json"),
        ({"package.json": {}, "yarn.lock": "", "package-lock.json": ""}, "package.json"),
        ({"package.json": {}, "pnpm-workspace.yaml": "packages: ["}, "pnpm-workspace.yaml"),
        ({"pyproject.toml": "[tool"}, "pyproject.toml"),
        ({"Cargo.toml": "package = 1"}, "Cargo.toml"),
        ({"go.mod": "go 1.20"}, "go.mod"),
        ({"Makefile": "test:\n    pytest\n"}, "Makefile"),
        ({"signoff.toml": '[checks."make:tset"]\ntimeout = 1\n'}, "signoff.toml"),
        ({"signoff.toml": '[checks.a]\ncommand = "true"\ndepends = ["a"]\n'}, "signoff.toml"),
    ],
)
def test_broken_manifest_names_file_and_remedy_and_bars_a_pass(project, files, path):
    fine = '[checks.fine]\ncommand = "true"\n' + files.get("signoff.toml", "")
    report = project(files | {"signoff.toml": fine}).verify()
    assert (report.verdict, [reason.code for reason in report.reasons]) == ("pending", ["discovery-incomplete"])
    assert [(d.path, bool(d.remedy)) for d in report.diagnostics] == [(path, True)]


def test_named_package_manager_settles_two_lockfiles(project):
    manifest = scripts(test="jest") | {"packageManager": "yarn@4.1.0"}
    listing = project({"package.json": manifest, "yarn.lock": "", "package-lock.json": ""}).listing()
    assert (listing.checks[0].argv[0], listing.diagnostics) == ("yarn", ())


def test_discovery_runs_none_of_the_repositorys_code(project):
    python = "import os; os.system('ran python')\n"
    makefile = "X := $(shell ran make)\ntest:\n\t+ran recipe\n"
    files = {"Makefile": makefile, "justfile": "x := `ran just`\nlint:\n  ./l\n", "test_a.py": python}
    repo = project(files | dict.fromkeys(("setup.py", "conftest.py", "noxfile.py"), python))
    assert (repo.required(), repo.judge().verdict) == ({"make:test", "just:lint", "python:pytest"}, "pending")
    assert repo.runs() == []


def test_new_files_are_noticed_although_discovery_is_cached(project):
    repo = project({"Makefile": "-include extra.inc\n"})
    assert repo.required() == set()
    repo.write({"extra.inc": "lint:\n\t./l\n"})
    assert repo.required() == {"make:lint"}
    repo.write({"tests/test_a.py": TEST})
    assert repo.required() == {"make:lint", "python:pytest"}


@pytest.mark.parametrize(
    ("command", "covers"), [("/opt/install/bin/pytest tests/add/x.py", True), (".tox/pytest/bin/smoke", False)]
)
def test_folders_in_a_command_say_nothing_of_what_it_calls(project, command, covers):
    repo = project({"test_a.py": TEST, "signoff.toml": f'[checks.tests]\ncommand = "{command}"\n'})
    assert {check.id: check.automatic for check in repo.listing().checks}["python:pytest"] is not covers

"""A copy gets the project's dependencies, and imports its own code. Packages come from files that the tests make."""

import json
import subprocess
import sys
import zipfile

import pytest
from support.repos import QUICK_PROJECT, Repo
from support.shell import ok, sh

from signoff.copies import requirements
from signoff.copies.dependencies import SetupFailed
from signoff.copies.interpreters import Interpreter
from signoff.errors import SignoffError

PROJECT = '[project]\nname = "Calc"\nversion = "1.0"\n'
FINDER = """import sys, importlib.util
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, %r) if name == "calc" else None
sys.meta_path.append(Finder)
"""


def environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return Repo(next(folder.glob("lib/*/site-packages")))


def install(site, source, how):
    """What pip leaves in site-packages for each way of installing `calc`."""
    module = source / "lib/calc.py"
    files = {
        "pth": {"calc.pth": f"{module.parent}\n"},
        "finder": {"__editable___calc.py": FINDER % str(module), "__editable__.calc.pth": "import __editable___calc\n"},
        "built": {"calc.py": module.read_text()},
    }[how]
    record = {
        "RECORD": "".join(f"{name},,\n" for name in files),
        "direct_url.json": json.dumps({"url": source.as_uri()}),
    }
    site.write(files | {f"calc-1.0.dist-info/{name}": text for name, text in record.items()} | {"dep.py": ""})


def after(bench, copy, change, backend="none"):
    ok(change, copy.root)
    clean = bench.again(copy.store, copy.save("Work"))
    return clean.root, bench.prepare(clean, backend)


@pytest.mark.parametrize("how", ["pth", "finder", "built"])
@pytest.mark.parametrize("where", ["own", "active", "main worktree", "another clone"])
def test_installed_project_never_stands_in_for_a_broken_copy(bench, how, where):
    repo = source = bench.repo({"pyproject.toml": PROJECT, "lib/calc.py": "print('good')"})
    folder = repo.root / ".venv" if where in ("own", "main worktree") else bench.folder / "env"
    install(environment(folder), source.root, how)
    if where != "own":
        bench.env |= {"VIRTUAL_ENV": str(folder), "PATH": f"{folder}/bin:{bench.env['PATH']}"}
    if where in ("main worktree", "another clone"):
        repo.git(*(["worktree", "add"] if where == "main worktree" else ["clone", "."]), "../other")
        repo = Repo(bench.folder / "other")
    copy, command = bench.copy(repo), "python -c 'import dep, calc'"
    assert ok(command, *after(bench, copy, "echo \"print('copy')\" > lib/calc.py")) == "copy"
    assert sh(command, *after(bench, copy, "rm lib/calc.py")).code == 1


@pytest.mark.parametrize("how", ["pth", "built"])
def test_project_in_a_subfolder_gets_its_own_environment(bench, backend, how):
    repo = bench.repo({"back end/pyproject.toml": PROJECT, "back end/lib/calc.py": "print('good')"})
    repo.commit({"example/pyproject.toml": '[project]\nname = "x"\ndependencies = ["./nowhere"]\n'})
    install(environment(repo.root / "back end/venv"), repo.root / "back end", how)
    change = "echo \"print('copy')\" > 'back end/lib/calc.py'"
    root, box = after(bench, bench.copy(repo), change, backend)
    assert ok("'back end/.venv/bin/python' -c 'import dep, calc'", root, box) == "copy"
    assert not (root / "example/.venv").exists()


def test_search_path_into_the_checkout_by_way_of_a_link(bench):
    repo = bench.repo({"lib/calc.py": "print('good')"})
    (bench.folder / "link").symlink_to(repo.root)
    bench.env["PYTHONPATH"] = f"{bench.folder}/link/lib"
    assert ok("python -c 'import calc'", *after(bench, bench.copy(repo), "echo 'print(1)' > lib/calc.py")) == "1"


def test_project_that_is_not_installed_can_read_its_version(bench):
    code = "from importlib.metadata import version; print(version('calc'))"
    copy = bench.copy(bench.repo({"pyproject.toml": PROJECT, "src/calc.py": code}))
    assert ok("python -c 'import calc'", copy.root, bench.prepare(copy)) == "1.0"


def publish_dep(bench):
    with zipfile.ZipFile(bench.stage / "dep-2-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "print(2)")
        wheel.writestr("dep-2.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 2\n")
        wheel.writestr("dep-2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("dep-2.dist-info/RECORD", "")
    bench.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": bench.stage.as_uri(), "WHEELS": str(bench.stage)}


@pytest.mark.parametrize(
    ("manifests", "python"),
    [
        (["back/requirements.txt"], "python"),
        (["back/pyproject.toml"], "python"),
        (["back/pyproject.toml", "jobs/pyproject.toml"], "back/.venv/bin/python"),
    ],
)
def test_project_in_a_subfolder_with_no_environment_gets_its_dependencies(bench, manifests, python):
    publish_dep(bench)
    texts = {"txt": "dep\n", "toml": PROJECT + 'dependencies = ["dep"]\n'}
    files = {name: texts[name.rpartition(".")[2]] if "back" in name else PROJECT for name in manifests}
    files |= dict.fromkeys(("examples/requirements.txt", "tools/requirements.txt"), "no-installer-may-run\n")
    copy = bench.copy(bench.repo(files | {f"{folder}/test_a.py": "" for folder in ("back", "jobs", "examples")}))
    assert ok(f"{python} -c 'import dep'", copy.root, bench.prepare(copy)) == "2"


def test_project_that_the_checkout_lacks_is_prepared_too(bench):
    copy = bench.copy(bench.repo({"README": ""}))
    change = "for p in a b; do mkdir $p; touch $p/pyproject.toml $p/test_x.py; done"
    assert ok("a/.venv/bin/python -c 'print(1)'", *after(bench, copy, change)) == "1"


def test_checker_that_the_machine_lacks_is_taken_from_the_development_list(tmp_path):
    (tmp_path / "pytest-9.dist-info").mkdir()
    python = Interpreter("", "3.11.0", "", "", "", "", (str(tmp_path),))
    project = requirements.Declared("", "", [], ["ruff>=1", "ruff-lsp", "sphinx"], [], False)
    assert requirements.missing(project, python, False, str(tmp_path)) == ["ruff>=1"]


def test_change_that_raises_a_dependency_gets_it_and_the_users_environment_stays(bench, backend):
    publish_dep(bench)
    repo = bench.repo({"requirements.txt": "\ufeff-r requirements/base.txt\r\n", "requirements/base.txt": "dep\n"})
    metadata = "Metadata-Version: 2.1\nName: dep\nVersion: 1\n"
    environment(repo.root / "venv").write({"dep.py": "print(1)", "dep-1.dist-info/METADATA": metadata})
    before, copy = repo.everything(), bench.copy(repo)
    assert ok("python -Bc 'import dep'", copy.root, bench.prepare(copy, backend)) == "1"
    assert ok("python -c 'import dep'", *after(bench, copy, "echo 'dep>=2' > requirements/base.txt", backend)) == "2"
    assert repo.everything() == before


@pytest.mark.parametrize("manifest", ["[project", "project = 1", "[project]\ndependencies = 1\nname = []"])
def test_broken_manifest_is_left_to_the_checks(bench, manifest):
    copy = bench.copy(bench.repo({"pyproject.toml": manifest, "setup.cfg": "junk"}))
    assert ok("python -c 'print(1)'", copy.root, bench.prepare(copy)) == "1"


def test_broken_python_matters_only_to_a_python_project(bench):
    repo = bench.repo({"scripts/release.py": "", ".gitignore": ".venv"})
    (repo.root / ".venv/bin").mkdir(parents=True)
    (repo.root / ".venv/bin/python").symlink_to("/bin/false")
    bench.prepare(bench.copy(repo))
    repo.commit({"setup.py": ""})
    with pytest.raises(SignoffError, match="does not start"):
        bench.prepare(bench.copy(repo))


def test_node_modules_are_the_copys_own_and_lead_to_its_workspaces(bench, backend):
    repo = bench.repo({"package.json": "{}", "packages/a/index.js": "good", ".worktreeinclude": ".env\n"})
    repo.write({"node_modules/dep/index.js": "dep", "node_modules/dep/.env": "", ".gitignore": ".env\n", ".env": "A"})
    (repo.root / "node_modules/a").symlink_to("../packages/a")
    root, box = after(bench, bench.copy(repo), "printf copy > packages/a/index.js", backend)
    assert ok("cat .env node_modules/*/index.js; echo x > node_modules/dep/index.js", root, box) == "Acopydep"
    assert (repo.root / "node_modules/dep/index.js").read_text() == "dep"


def test_pnpm_is_told_of_the_sandboxs_store_or_it_would_refuse_to_add(bench, backend):
    repo = bench.repo({"package.json": "{}", "pnpm-lock.yaml": ""})
    repo.write({"node_modules/.modules.yaml": "skipped: []\nstoreDir: /home/me/store/v3\n"})
    copy = bench.copy(repo)
    ok('grep -F "$npm_config_store_dir/v3" node_modules/.modules.yaml', copy.root, bench.prepare(copy, backend))


def test_setup_replaces_the_installers_and_its_files_are_not_delivered(bench, backend):
    copy = bench.copy(bench.repo({"requirements.txt": "no-installer-may-run\n"}))
    bench.prepare(copy, backend, "echo made > generated")
    assert (copy.read("generated"), copy.save("Nothing")) == (b"made\n", copy.store.origin.start)
    with pytest.raises(SetupFailed, match=r"exit status 4(.|\n)*mirror is down"):
        bench.prepare(copy, backend, ["sh", "-c", "echo mirror is down; exit 4"])


def test_failed_setup_is_not_a_failed_test(machine):
    repo = machine.repo(QUICK_PROJECT | {"signoff.toml": 'setup = "exit 4"\n' + QUICK_PROJECT["signoff.toml"]})
    agent = machine.agent([{"write": {"state": "fixed"}}])
    run = machine.json("run", "Fix it", cwd=repo)
    assert (run.code, agent.prompts) == (2, []), run
    assert run["verdict"] != "failed" and "Set-up failed" in run["reason"]


def test_agent_that_changed_nothing_is_not_done(machine):
    repo = machine.repo(QUICK_PROJECT | {"state": "fixed"})
    machine.agent([{"sh": "mkdir -p __pycache__; touch __pycache__/x.pyc .coverage"}, {"say": "Done."}])
    run = machine.json("run", "Improve it", cwd=repo)
    assert run.code == 1 and run["status"] != "done", run

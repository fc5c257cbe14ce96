"""The built wheel, outside the checkout, with nothing but its declared dependencies."""

import ast
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import machine as machines
from support.app import App
from support.offline import unavailable
from support.repos import QUICK_PROJECT

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.xdist_group("wheel")


def build(target, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder]
    subprocess.run(command, cwd=source, check=True)
    return next(folder.glob("*.whl" if target == "wheel" else "*.tar.gz"))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """By way of the source archive, as an installer without a wheel would make it."""
    if not find_spec("hatchling"):
        unavailable("hatchling is not installed; run scripts/test")
    folder = tmp_path_factory.mktemp("built")
    archive = build("sdist", ROOT, folder)
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    return build("wheel", folder / archive.name.removesuffix(".tar.gz"), folder)


def declared(wheel):
    (record,) = (path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info"))
    return metadata.PathDistribution(record).requires


def needed(requirements, extras=(), seen=None):
    """The installed distributions that these requirements bring."""
    seen = {} if seen is None else seen
    for wanted in map(Requirement, requirements or ()):
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and (key := (canonicalize_name(wanted.name), *sorted(wanted.extras))) not in seen:
            seen[key] = found = metadata.distribution(wanted.name)
            needed(found.requires, wanted.extras, seen)
    return seen.values()


def install(wheel, folder):
    """The dependencies are linked from this environment, so no registry is asked."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for top in {one.locate_file(file.parts[0]) for one in needed(declared(wheel)) for file in one.files}:
        if top.name not in ("..", "__pycache__"):
            (site / top.name).symlink_to(top)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "--no-index", "--no-deps", wheel], check=True)


def test_wheel_holds_every_file_of_the_package_and_nothing_else(wheel):
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    sources = subprocess.run(listed, cwd=ROOT / "src", check=True, capture_output=True, text=True).stdout.split()
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == set(sources)


def test_every_import_is_declared_also_those_inside_functions(wheel):
    provided = {canonicalize_name(Requirement(line).name) for line in declared(wheel)}
    provided |= {canonicalize_name(one.name) for one in needed(declared(wheel), ["models"])}
    files = [file for file in (ROOT / "src").rglob("*.py") if not {"probes", "project"} & set(file.parent.parts[-2:])]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    owners = metadata.packages_distributions()
    outside = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"signoff"}
    assert "click" in outside
    assert [name for name in outside if not provided & set(map(canonicalize_name, owners.get(name, [name])))] == []


def test_demo_verify_and_the_app_work_from_the_wheel(wheel, machine, monkeypatch):
    folder = machine.folder / "environment"
    install(wheel, folder)
    monkeypatch.setattr(machines, "SIGNOFF", str(folder / "bin/signoff"))
    machine.env |= {"PATH": "/usr/bin:/bin", "TMPDIR": str(machine.stage)}
    where = [folder / "bin/python", "-c", "import signoff; print(signoff.__file__)"]
    assert subprocess.run(where, cwd=machine.folder, capture_output=True, text=True).stdout.startswith(str(folder))

    demo = machine.json("demo")
    assert (demo.code, demo["verdict"], demo["steps"][0]["attempts"]) == (0, "passed", 2), demo

    repo = machine.repo(QUICK_PROJECT)
    assert machine.json("verify", cwd=repo)["verdict"] == "failed"
    repo.write({"state": "fixed\n"})
    assert machine.json("verify", cwd=repo)["verdict"] == "passed"

    app = App(machine)
    page = app.request(f"/runs/{demo['id']}").text
    assert "Fix the rounding bug" in page
    assets = re.findall(r'"(/static/[^"]+)"', page + app.request("/", Authorization=None).text)
    assert {app.request(asset).status for asset in assets} == {200}

    # This environment has no pip, like those that `uv tool install` makes.
    advice = machine.json("run", "Fix it", "--agent", "dsh", cwd=repo)["error"]
    assert f"uv pip install --python {shlex.quote(str(folder))}" in advice

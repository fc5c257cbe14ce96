"""A `.venv` for a copy, layered on the user's environment: their packages read-only, the copy's own code first."""

import csv
import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

from signoff.copies import paths
from signoff.copies.copy import Copy
from signoff.copies.interpreters import Interpreter
from signoff.copies.requirements import Declared, distributions

_TOOLS = ("pip", "pip3", "pytest", "py.test", "coverage", "mypy", "pyright", "tox", "nox", "flake8", "pylint")


def build(copy: Copy, venv: Path, below: Interpreter, project: Declared, files: Collection[str]) -> None:
    minor = below.version.rpartition(".")[0]
    site, scripts = venv / f"lib/python{minor}/site-packages", venv / "bin"
    site.mkdir(parents=True)
    scripts.mkdir()
    home = Path(below.program).parent
    _write(venv / "pyvenv.cfg", f"home = {home}\ninclude-system-site-packages = false\nversion = {below.version}\n")
    for name in ("python", "python3", f"python{minor}"):
        (scripts / name).symlink_to(below.program)
    _write(scripts / "activate", f"export VIRTUAL_ENV={shlex.quote(str(venv))}\nPATH=$VIRTUAL_ENV/bin:$PATH\n")
    _lead_imports(copy, site, below, project, files)
    _link_tools(scripts, below)


def _lead_imports(copy: Copy, site: Path, below: Interpreter, project: Declared, files: Collection[str]) -> None:
    """An installed build of the project, editable or not, must never stand in for the copy's code."""
    origins, installed = paths.origins(copy), distributions(below.sites)
    sources = {name: source for name, found in installed.items() if (source := _source(found.record))}
    if (source := sources.get(project.name)) and not any(source.resolve().is_relative_to(o) for o in origins):
        origins.append(Path(f"{source}/".removesuffix(below.folder)))  # Another clone of the same project.
    origins += [source for source in sources.values() if source.resolve() in origins]
    ours = {name: Path(paths.remap(str(source), origins, copy.root)) for name, source in sources.items()}
    ours = {name: folder for name, folder in ours.items() if folder.is_relative_to(copy.root)}
    if f"{below.folder}pyproject.toml" in files or f"{below.folder}setup.py" in files:
        ours.setdefault(project.name, copy.root / below.folder)

    first: list[Path] = []
    for name, folder in ours.items():
        prefix = "" if folder == copy.root else f"{folder.relative_to(copy.root)}/"
        for module in _modules(installed[name].record) if name in installed else ():
            if found := _locate(module, prefix, files):
                first.append(copy.root / found)
            elif _locate(module, prefix, copy.git.names("ls-tree", "-rz", "--name-only", copy.store.origin.start)):
                _write(site / f"{module}.py", f"raise ModuleNotFoundError({f'No module named {module!r}'!r})\n")
        in_src = any(file.startswith(f"{prefix}src/") and file.endswith(".py") for file in files)
        first.append(folder / "src" if in_src else folder)
    _write(site / "0-signoff.pth", "".join(f"{path}\n" for path in dict.fromkeys((*first, *below.sites))))

    for theirs in reversed(below.sites):
        for name in os.listdir(theirs):
            if name.endswith(".pth") or (name.startswith(("__editable__", "_editable")) and name.endswith(".py")):
                text = os.fsdecode(Path(theirs, name).read_bytes())
                if name.endswith(".pth"):
                    text = "\n".join(_anchored(line, theirs) for line in text.splitlines()) + "\n"
                _write(site / name, paths.remap(text, origins, copy.root, keep=below.prefix))
    if project.name and project.version and project.name not in installed:
        # Many packages look up their own version as they are imported.
        (record := site / f"{project.name.replace('-', '_')}-{project.version}.dist-info").mkdir()
        _write(record / "METADATA", f"Metadata-Version: 2.1\nName: {project.name}\nVersion: {project.version}\n")
        _write(record / "RECORD", f"{record.name}/METADATA,,\n{record.name}/RECORD,,\n")


def _anchored(line: str, site: str) -> str:
    """A line of a `.pth` file, which means the same in another folder."""
    is_path = line.strip() and not line.startswith(("#", "import ", "import\t"))
    return os.path.realpath(os.path.join(site, line.rstrip())) if is_path else line


def _source(record: Path) -> Path | None:
    """The folder that a distribution was installed from."""
    try:
        found = re.search(r'"file://([^"]+)"', Path(record, "direct_url.json").read_text())
    except OSError:
        return None
    return Path(unquote(found[1])) if found else None


def _modules(record: Path) -> list[str]:
    """The top-level modules that a distribution has put into site-packages."""
    if not (record / "RECORD").is_file():
        return []
    rows = csv.reader((record / "RECORD").read_text(errors="replace").splitlines())
    tops = {row[0].partition("/")[0].removesuffix(".py") for row in rows if row and row[0].endswith(".py")}
    return sorted(top for top in tops if top.isidentifier() and not top.startswith(("__editable__", "_editable")))


def _locate(module: str, prefix: str, files: Collection[str]) -> str | None:
    """The shallowest folder under `prefix` from which `module` can be imported."""
    pattern = re.compile(rf"({re.escape(prefix)}(?:[^/]+/)*?){module}(?:\.py|/.*\.py)")
    folders = {found[1] for file in files if module in file and (found := pattern.fullmatch(file))}
    tops = [folder for folder in folders if folder == prefix or f"{folder}__init__.py" not in files]
    return min((f"./{folder}" for folder in tops), key=lambda folder: (folder.count("/"), folder), default=None)


def _link_tools(scripts: Path, below: Interpreter) -> None:
    """The user's tools, run by the layer's Python. Outside a virtual environment only the usual ones are looked for."""

    def wrap(name: str, program: Path) -> None:
        _write(scripts / name, f'#!/bin/sh\nexec {shlex.join([str(scripts / "python"), str(program)])} "$@"\n')
        (scripts / name).chmod(0o755)

    theirs = Path(below.scripts)
    for name in os.listdir(theirs) if below.prefix != below.base_prefix else _TOOLS:
        if os.access(theirs / name, os.R_OK | os.X_OK) and (theirs / name).is_file() and not (scripts / name).exists():
            with open(theirs / name, "rb") as file:
                opening = file.read(2000)
            # Where the path has spaces or is long, installers start the script through sh.
            if re.match(rb"#!.*python|#!/bin/sh\n'''exec'", opening):
                wrap(name, theirs / name)
            else:
                (scripts / name).symlink_to(theirs / name)
    # An environment made by uv has no pip, and the next one on the PATH would try to write the user's.
    if lacking := [name for name in ("pip", "pip3") if not (scripts / name).exists()]:
        wheels = [
            *Path(below.stdlib).glob("ensurepip/_bundled/pip-*.whl"),
            *Path("/usr/share/python-wheels").glob("pip-*"),
        ]
        for name in lacking if wheels else ():
            wrap(name, wheels[0] / "pip")


def _write(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))

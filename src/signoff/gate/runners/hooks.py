"""How a probe gets into a runner: through the environment alone, which scripts, Makefiles and npm hand down."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

PROBES = Path(__file__).with_name("probes")
PYTEST_REPORT = "pytest.xml"
SEPARATORS = {"PATH": os.pathsep, "PYTHONPATH": os.pathsep, "TOX_OVERRIDE": ";"}
"""Other variables hold options, between spaces."""

_TOX_TABLES = ("testenv", "tool.tox.env_run_base", "env_run_base")

Additions = list[tuple[str, str]]
"""Variables, and what goes in front of their values."""


def python(folder: Path, env: Mapping[str, str]) -> Additions:
    probes = str(PROBES / "python")
    # Recipes often set PYTHONPATH outright. A stand-in for the program puts the probe back; where the recipe also
    # names the program by its path, pytest's own report is what remains.
    restore = f'export PYTHONPATH={shlex.quote(probes)}"${{PYTHONPATH:+:$PYTHONPATH}}"'
    report = shlex.join([f"--junitxml={folder / PYTEST_REPORT}", "-o", "junit_family=xunit1"])
    names = "PYTHONPATH,PYTEST_ADDOPTS,SIGNOFF_RESULTS"
    return [
        ("PYTHONPATH", probes),
        ("PYTEST_ADDOPTS", report),
        ("TOX_OVERRIDE", ";".join(f"{table}.pass_env+={names}" for table in _TOX_TABLES)),
        *_stand_ins(folder / "python-bin", env, ("python", "python3", "pytest", "coverage"), restore),
    ]


def node(folder: Path, env: Mapping[str, str]) -> Additions:
    return [("NODE_OPTIONS", "--require " + json.dumps(str(PROBES / "node/preload.cjs"), ensure_ascii=False))]


def relay(program: str, folder: Path, env: Mapping[str, str]) -> Additions:
    """For a compiled runner: `program test` goes through the probe of its name, which reads what it prints."""
    probe = shlex.join([sys.executable, "-E", "-S", str(PROBES / f"{program}_test.py")])
    detour = f'case "$1 $2" in "test "*|+*" test") exec {probe} "$@";; esac'
    return _stand_ins(folder / f"{program}-bin", env, [program], detour)


def _stand_ins(folder: Path, env: Mapping[str, str], programs: Iterable[str], step: str) -> Additions:
    present = [program for program in programs if shutil.which(program, path=env.get("PATH"))]
    if not present:
        return []
    folder.mkdir(exist_ok=True)
    # Off the PATH before the next program of that name is looked up: it may be a version manager that looks again.
    leave = f"own={shlex.quote(f'{folder}:')}\n"
    leave += 'while case $PATH in *"$own"*) ;; *) false;; esac; do PATH=${PATH%%"$own"*}${PATH#*"$own"}; done'
    for program in present:
        (folder / program).write_text(f'#!/bin/sh\n{leave}\n{step}\nexec {program} "$@"\n')
        (folder / program).chmod(0o755)
    return [("PATH", str(folder))]

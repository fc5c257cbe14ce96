"""Runs one check in one tree, and writes down what happened."""

import contextlib
import os
import re
import shutil
import threading
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import msgspec

from signoff import disk, processes
from signoff.gate import lacks, runners
from signoff.gate.records import SOURCE, Check, Outcome, Receipt, Tests, listed, printable
from signoff.gate.runners import Results
from signoff.gate.toolchain import Toolchain
from signoff.sandbox import Sandbox, secrets
from signoff.text import last_words

_RESULTS, _PHONY = "results.json", "signoff-phony.mk"
_TAIL_BYTES, _TAIL_LINES, _TAIL_LENGTH, _CASES = 20_000, 30, 2500, 5
_NO_ROOM = "No space left on device|ENOSPC|Disk quota exceeded|database or disk is full"
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")


class Site(NamedTuple):
    """Where a check runs."""

    root: Path
    sandbox: Sandbox
    toolchain: Toolchain
    """Of that root and that sandbox."""
    syncs: bool = False
    """Whether uv may bring an existing environment up to the lockfile."""


def run(
    check: Check,
    site: Site,
    folder: Path,
    *,
    snapshot: str = "",
    source: bytes = b"",
    cancel: threading.Event | None = None,
    only: Collection[Path] | None = None,
    thorough: bool = False,
) -> Receipt:
    """`folder` is new, and keeps the log. `source` is the base's `check.source`, for a command that names SOURCE."""
    cwd, scratch, log = site.root / check.workspace, folder / "results", folder / "output.log"
    scratch.mkdir()
    box = site.sandbox.changed(write=[scratch], env=_variables(check, site) | _for_make(check, site, scratch))
    argv = [str(scratch / "source") if word == SOURCE else word for word in _command(check, site)]
    if SOURCE in check.argv:
        (scratch / "source").write_bytes(source)
    # A run's copy is an agent's, and its sandbox knows the checkout's secrets already.
    repo, above = site.toolchain.repo, (site.root / parent for parent in Path(check.workspace).parents)
    mask = box.knowing(secrets.around(repo, [*secrets.near(cwd), cwd, *above]) if repo.trusted else {}).mask()
    tested = check.purpose == "test" or bool(check.junit)
    with open(log, "w+b") as output:
        if fault := _obstacle(check, site, argv[0]):
            output.write(f"{fault[1]}\n".encode(errors="replace"))
            return Receipt(fault[0], snapshot, 127, 0, printable(str(log)), None, fault[1])
        added = runners.prepare(scratch, box.env, only=only, thorough=thorough) if tested else {}
        ended = processes.run(box.command(argv, cwd, added), mask.over(output), check.timeout, cancel)
        tail = _ESCAPES.sub("", last_words(output, _TAIL_BYTES))
    _require_room(ended, tail, folder, site)
    found = mask(runners.read(scratch, site.root, cwd, check.argv, junit=check.junit)) if tested else None
    shutil.rmtree(scratch, ignore_errors=True)  # What the runners wrote there is not masked.
    if found:
        (folder / _RESULTS).write_bytes(msgspec.json.encode(found))
    tests = Tests(len(found.ids("passed")), len(found.ids("skipped")), found.ids("failed")) if found else None
    outcome, cause = _outcome(check, site, box, ended, found, tail)
    digest = "" if outcome == "passed" else _digest(cause, found, tail, log)
    partial = bool(ended.cut_short or (found and (found.missing or (ended.code and check.goes_on))))
    facts = (snapshot, ended.code, ended.seconds, printable(str(log)), tests, digest, partial)
    return Receipt(outcome, *facts, sandboxed=bool(box.policy))


def results(receipt: Receipt) -> Results | None:
    """Each test's result; None when only the exit code is known."""
    with contextlib.suppress(FileNotFoundError):
        return msgspec.json.decode(Path(receipt.log).with_name(_RESULTS).read_bytes(), type=Results)
    return None


def _require_room(ended: processes.Exit, tail: str, folder: Path, site: Site) -> None:
    """What a check finds on a full disk says nothing about the code, and its runners' records may be cut short."""
    policy, env = site.sandbox.policy, site.sandbox.env
    temporary = policy.temporary if policy else Path(env.get("TMPDIR") or "/tmp")
    places = (folder, site.root, temporary) if ended.code else (folder,)
    says_so = ended.code and re.search(_NO_ROOM, tail)
    disk.require_room(*(places if says_so else filter(disk.is_low, places)))
    # It may have deleted what it wrote. With plenty of room, those words are a test's own.
    if says_so and (low := next(filter(disk.is_low, places), None)):
        raise disk.Full(low)


def _variables(check: Check, site: Site) -> dict[str, str]:
    env, folders = site.sandbox.env, site.toolchain.folders(check.workspace)
    variables = {"PATH": os.pathsep.join([*folders, env.get("PATH", os.defpath)])}
    if venv := _venv(check, site):
        variables["VIRTUAL_ENV"] = venv
    if check.id.startswith("python") and check.definition in ("pytest", "unittest"):
        # As with `python -m pytest`. An installed build of the project must not stand in for its source.
        cwd = site.root / check.workspace
        sources = [cwd / "src"] * ((cwd / "src").is_dir() and not (cwd / "src/__init__.py").exists())
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, (*sources, cwd)), env.get("PYTHONPATH")]))
    return variables


def _for_make(check: Check, site: Site, scratch: Path) -> dict[str, str]:
    """Beside a file or folder named `test`, make would call that target up to date, run nothing, and succeed."""
    if not check.id.startswith("make:") or check.argv[0] != "make" or check.purpose == "other":
        return {}
    files, flags = (site.sandbox.env.get(name, "") for name in ("MAKEFILES", "MAKEFLAGS"))
    # The project's own Makefile, and those that it starts, are not to notice this one.
    (scratch / _PHONY).write_text(f".PHONY: {check.argv[-1]}\nMAKEFILE_LIST :=\nMAKEFILES := {files}\n")
    folder = str(scratch).replace(" ", "\\ ").replace("$", "$$")  # MAKEFILES itself can hold no space.
    return {"MAKEFILES": f"{_PHONY} {files}", "MAKEFLAGS": f"{flags} -I{folder}"}


def _venv(check: Check, site: Site) -> str | None:
    folders = site.toolchain.folders(check.workspace)
    return next((folder.removesuffix("/bin") for folder in folders if folder.endswith("/bin")), None)


def _command(check: Check, site: Site) -> tuple[str, ...]:
    if check.launcher and site.toolchain.find(check.launcher[0], check.workspace):
        venv = _venv(check, site)
        if not venv or (site.syncs and check.launcher[0] == "uv" and venv.endswith("/.venv")):
            return (*check.launcher, *check.argv)
    return check.argv


def _obstacle(check: Check, site: Site, program: str) -> tuple[Outcome, str] | None:
    cwd = site.root / check.workspace
    if not cwd.is_dir() or not cwd.resolve().is_relative_to(site.root.resolve()):
        return "failed", f"Its workspace, {check.workspace}, is not a folder of the repository."
    if "/" not in program and not site.toolchain.find(program, check.workspace):
        return "setup-fault", lacks.tool(program)
    return None


def _outcome(
    check: Check, site: Site, box: Sandbox, ended: processes.Exit, found: Results | None, tail: str
) -> tuple[Outcome, str]:
    """Output can turn a failure into a fault of the set-up, but never into a pass."""
    if ended.cut_short == "cancelled":
        return "cancelled", "It was cancelled."
    if ended.cut_short:
        return "failed", f"It was stopped at its timeout of {check.timeout:g} s."
    if ended.code and (denial := box.denial(tail)):
        return "setup-fault", denial
    if found and found.ids("failed"):
        return "failed", "" if ended.code else "Tests failed, although the command's exit status is 0."
    if ended.code and (lack := lacks.cause(check, site.root, site.toolchain, tail)):
        return "setup-fault", lack
    if ended.code in (126, 127):
        return "setup-fault", "A program that it needs is missing, or cannot be run."
    # pytest and unittest exit with 5 when they find no test.
    if found and not found.missing and not found.ids("passed") and ended.code in (0, 5):
        return "no-tests", "No test ran."
    if found and found.missing and not ended.code:
        return "failed", f"The exit status is 0, but {found.missing}."
    return ("failed", f"The exit status is {ended.code}.") if ended.code else ("passed", "")


def _digest(cause: str, found: Results | None, tail: str, log: Path) -> str:
    failed = [case for case in found.cases if case.status == "failed"] if found else []
    lines = [cause] if cause else []
    for case in failed[:_CASES]:
        place = f" ({case.file}:{case.line})" if case.file and case.line else ""
        message = _ESCAPES.sub("", case.message).strip()[:500].splitlines()[:10]
        lines += [f"{case.id[:300]}{place}", *(f"    {line}" for line in message)]
    if rest := failed[_CASES:]:
        lines.append(f"Also: {listed([case.id[:300] for case in rest], 10)}")
    if not failed or not all(case.message and not case.group for case in failed[:_CASES]):
        lines.append("\n".join(tail.strip().splitlines()[-_TAIL_LINES:])[-_TAIL_LENGTH:])
    return printable("\n".join([*filter(None, lines), f"Whole log: {log}"]))

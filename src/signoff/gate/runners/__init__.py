"""Per-test results, from the runners themselves.

`prepare` gives the variables for one run of a check, and `read` the results afterwards. In between, a probe inside
each runner writes JSON lines: `{"start": runner}`, a `Case` for each test, and `{"end": why it stopped early, or ""}`.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from signoff import limits
from signoff.gate.runners import hooks
from signoff.gate.runners.results import Case, Results

__all__ = ["Case", "Results", "prepare", "read"]


class Runner(NamedTuple):
    name: str
    command: str
    """Matches a command that starts this runner itself, and so owes results."""
    hook: Callable[[Path, Mapping[str, str]], hooks.Additions]


RUNNERS = (
    Runner("pytest", r"(python[\d.]* -m )?pytest", hooks.python),
    Runner("unittest", r"python[\d.]* -m unittest", hooks.python),
    Runner("node:test", r"node( --\S+)* --test", hooks.node),
    Runner("vitest", r"vitest", hooks.node),
    Runner("jest", r"jest", hooks.node),
    Runner("go", r"go test", partial(hooks.relay, "go")),
    Runner("cargo", r"cargo test", partial(hooks.relay, "cargo")),
)
REPORTS = ("target/surefire-reports/TEST-*.xml", "build/test-results/*/*.xml", "junit.xml", "test-results/*.xml")
"""Where JUnit XML is looked for when no probe spoke."""
_LAUNCHER = r"((uv|poetry|hatch|pdm) run( --\S+)* |npx )?"
_REQUEST = "request.json"
_RANK = {"skipped": 0, "passed": 1, "failed": 2}


class _Line(msgspec.Struct):
    start: str | None = None
    end: str | None = None
    case: Case | None = None


def prepare(
    folder: Path, env: Mapping[str, str], *, only: Collection[Path] | None = None, thorough: bool = False
) -> dict[str, str]:
    """The variables to add to `env` for one run. `folder` is empty, absolute, and writable for the check.

    `only` asks for just these test files, and `thorough` to go on after failures; a runner may ignore either.
    """
    additions = [pair for hook in dict.fromkeys(runner.hook for runner in RUNNERS) for pair in hook(folder, env)]
    variables = {"SIGNOFF_RESULTS": str(folder), "SIGNOFF_JUNIT": str(folder / "junit.xml")}
    added = [(name, text, hooks.SEPARATORS.get(name, " ")) for name, text in additions]
    for name, text, separator in added:
        variables[name] = separator.join(filter(None, [text, variables.get(name) or env.get(name)]))
    files = None if only is None else [os.path.realpath(path) for path in only]
    (folder / _REQUEST).write_bytes(msgspec.json.encode({"added": added, "only": files, "thorough": thorough}))
    return variables


def read(folder: Path, root: Path, cwd: Path, argv: Sequence[str], junit: Sequence[str] = ()) -> Results | None:
    """None when only the exit code is known. `junit` are patterns, from `cwd`, of reports that the check must write."""
    runners: list[str] = []
    cases: list[Case] = []
    missing = ""
    try:
        for record in _files(folder, "*.jsonl"):
            lines = msgspec.json.Decoder(_Line).decode_lines(record.read_bytes())
            if lines and lines[0].start:
                runners.append(lines[0].start)
                cases += [line.case for line in lines if line.case]
                if (end := lines[-1].end) != "":
                    missing = f"{lines[0].start} {end or 'was cut off before it reported its results'}"
        for runner, found in _reports(folder, cwd, junit or (() if runners else REPORTS)):
            runners.append(runner)
            cases += found
    except (ValueError, LookupError, SyntaxError, OSError) as error:
        return Results(tuple(runners), missing=f"the test results are unreadable: {error}")
    if junit and "junit" not in runners:
        missing = f"the check wrote no report at {', '.join(junit)}"
    elif not runners:
        if not (due := _named(argv)):
            return None
        runners, missing = [due], f"{due} reported no results"
    return Results(tuple(dict.fromkeys(runners)), _merged(cases, root, cwd), missing)


def _named(argv: Sequence[str]) -> str | None:
    words = argv[2].split() if len(argv) == 3 and argv[1] == "-c" else argv
    text = " ".join([os.path.basename(words[0]), *words[1:]]) if words else ""
    return next((runner.name for runner in RUNNERS if re.match(rf"{_LAUNCHER}{runner.command}( |$)", text)), None)


def _reports(folder: Path, cwd: Path, patterns: Sequence[str]) -> Iterator[tuple[str, list[Case]]]:
    began = (folder / _REQUEST).stat().st_mtime_ns
    fresh = [path for pattern in patterns for path in _files(cwd, pattern) if path.stat().st_mtime_ns >= began]
    for path in (*_files(folder, "*.xml"), *fresh):
        from signoff.gate.runners import junit

        pytest = path == folder / hooks.PYTEST_REPORT
        yield "pytest" if pytest else "junit", list(junit.cases(path, pytest=pytest))


def _files(folder: Path, pattern: str) -> list[Path]:
    """The check could have left a pipe here, or a link to a file that its sandbox hides."""
    inside = folder.resolve()
    found = sorted(path for path in folder.glob(pattern) if path.is_file() and path.resolve().is_relative_to(inside))
    if sum(path.stat().st_size for path in found) > limits.TEST_RESULTS:
        raise ValueError(f"they are larger than the limit of {limits.size(limits.TEST_RESULTS)}")
    return found


def _merged(cases: list[Case], root: Path, cwd: Path) -> tuple[Case, ...]:
    """One case for each id: a test that ran twice, as under two Pythons, has failed if it failed once."""
    real, prefix = os.path.realpath(cwd), os.path.realpath(root) + os.sep
    files = {file: os.path.realpath(os.path.join(real, file)) for file in {case.file for case in cases} if file}
    merged: dict[str, Case] = {}
    for case in cases:
        if case.id not in merged or _RANK[case.status] > _RANK[merged[case.id].status]:
            file = files.get(case.file, "")
            merged[case.id] = msgspec.structs.replace(case, file=file[len(prefix) :] if file.startswith(prefix) else "")
    return tuple(merged.values())

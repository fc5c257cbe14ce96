"""A pass must not rest on a file that would not be committed."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from signoff.gate import snapshot
from signoff.gate.integrity import roles, syntax
from signoff.gate.integrity.diff import LARGEST
from signoff.gate.integrity.standard import Overlay
from signoff.gate.integrity.trials import Trial, Trials
from signoff.gate.records import Finding, listed
from signoff.gate.state import digest

_INSTALLED = re.compile(r"(^|/)(node_modules|\.venv|__pycache__|[^/]*\.egg-info|\.(tox|nox|yarn|eggs)|target)(/|$)")
_LEFT_BY_TOOLS = re.compile(
    r"(^|/)(\.[\w.-]*cache|\.(hypothesis|nyc_output|turbo|idea|vscode|claude|codex|pnpm-store|gradle|benchmarks))(/|$)"
    r"|(^|/)(htmlcov/.*|coverage/.*|\.coverage[^/]*|\.DS_Store|coverage\.xml|junit\.xml)$"
    r"|(\.(pyc|o|log|swp|lock|tsbuildinfo)|-lock\.\w+)$"
)
"""Harmless, unless the change names one."""
_BUILT = re.compile(r"(\.so|\.pyd|/_version\.py)$")
_OUTPUT = re.compile(r"(^|/)(dist|build|out|_build|\.next|\.svelte-kit|generated|vendor)/$")


def survey(trials: Trials) -> tuple[list[str], list[str]]:
    """The ignored paths that a pass may rest on, and those that are build outputs. A folder ends in a slash."""
    repo, diff = trials.bench.repo, trials.diff
    if not repo.trusted:  # A run's checks have only a clean copy to begin with.
        return [], []
    names = trials.bench.ignored()
    above = {posixpath.dirname(name.rstrip("/")) + "/" for name in names}
    names = [name for name in names if not (name in above or _INSTALLED.search(name) or _BUILT.search(name))]
    # A folder that ignores itself, as a virtual environment does, is listed by its entries.
    venvs = tuple(name for name in {*names, *above} if name != "/" and (repo.root / name / "pyvenv.cfg").exists())
    names = [name for name in names if not name.startswith(venvs)]
    if not names:
        return [], []
    inputs = {path for task in trials.plan.tasks.values() for path in trials.plan.toolchain.inputs(task.check)}
    names = [
        name
        for name in names
        if not any(path == name or (name[-1] == "/" and path.startswith(name)) for path in inputs)
    ]
    added = "\n".join(
        line
        for path in diff.changes
        if not path.endswith((".gitignore", ".md"))
        for line in set(diff.after(path).split("\n")) - set(diff.before(path).split("\n"))
    )

    def in_change(name: str) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", added) for word in _words(repo.root, name))

    outputs = [
        name for name in names if _OUTPUT.search(name) and not in_change(name.removesuffix("/").rpartition("/")[2])
    ]
    left = [
        name
        for name in names
        if _LEFT_BY_TOOLS.search(name) and not (name[-1] != "/" and posixpath.basename(name) in added)
    ]
    rest = sorted({*names} - {*outputs, *left})
    if any(map(in_change, rest)):
        return rest, outputs
    if not rest or trials.bench.state.get(_key(trials, rest), bool):
        return [], outputs
    words = tuple(sorted({word for name in rest for word in _words(repo.root, name)}))[:500]
    key = f"mentioned:{diff.base.id}:{digest([os.fsencode(word) for word in words])}"
    prose = (":!*.gitignore", ":!*.md", ":!*.rst")
    mentioned = trials.bench.state.memo(key, bool, lambda: bool(diff.search(words, ".", *prose)))
    return rest if mentioned or any(map(roles.is_picked_up, rest)) else [], outputs


def _words(root: Path, name: str) -> set[str]:
    """What code would have to say in order to reach a path."""
    folder, file = posixpath.split(name.rstrip("/"))
    stem, suffix = posixpath.splitext(file)
    words = {file, stem if syntax.language(file) or suffix == ".json" else "", f"*{suffix}" * bool(suffix)}
    if file.startswith(".env"):
        words |= {"dotenv", *_variables(root / name)}
    return (words | {posixpath.basename(folder)}) - {""}


def _variables(file: Path) -> list[str]:
    """Vite, Bun and others load such a file unasked, so that the code names only what it sets."""
    with contextlib.suppress(OSError):
        if file.is_file() and file.stat().st_size < LARGEST:
            return re.findall(r"(?m)^(?:export +)?(\w+) *=", file.read_text("utf-8-sig", "replace"))
    return []


def _key(trials: Trials, names: list[str]) -> str:
    root = trials.bench.repo.root
    return f"not-needed:{trials.bench.place}:{digest([(os.fsencode(n), snapshot.signature(root / n)) for n in names])}"


def findings(trials: Trials, suspects: list[str], passed: Mapping[str, Trial]) -> Iterator[Finding]:
    """Runs the checks that `passed` again without the suspects."""
    needed = False
    with trials.copy(Overlay()) as place:
        absent = [name for name in suspects if not os.path.lexists(place.site.root / name)]
        for id, here in passed.items() if absent else ():
            clean = trials.run(place, trials.plan.tasks[id].check)
            broken = sorted(clean.having("failed").keys() - here.having("failed").keys())
            if broken or (clean.receipt.outcome != "passed" and here.receipt.outcome == "passed"):
                needed = True
                said = clean.receipt.digest + "".join(map(trials.diff.after, trials.diff.changes))
                named = sorted(
                    absent, key=lambda name: posixpath.splitext(posixpath.basename(name.rstrip("/")))[0] not in said
                )
                message = (
                    f"{listed(broken) if broken else id} fails in a clean copy, "
                    f"which lacks what git ignores: {listed(named)}. "
                    "Commit what is needed, or name it in the check's `inputs`."
                )
                stamps = [snapshot.signature(trials.bench.repo.root / named[0]), id, broken]
                yield trials.diff.finding("uncommitted-file", named[0], 0, message, stamps)
    if not needed:
        trials.bench.state.put({_key(trials, suspects): True})

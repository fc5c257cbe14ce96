"""Whether a report is backed by what its author did before giving it."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from signoff import limits
from signoff.conversations.events import ToolCall
from signoff.copies.copy import Copy
from signoff.worker.calls import Grounds

CHECKS_RUN = "signoff-ran-the-checks"
"""The kind of the call that Signoff itself records. An agent's own calls never get it."""
_MENTION = re.compile(
    r"(?<![\w/.:-])((?:[\w.@+-]*/)*[\w@+-][\w.@+-]*?)(?::(\d+)(?:-(\d+))?)?(?=[.:]?(?:[^\w/.@+:-]|$))", re.A
)
_CITATION = re.compile(r"(.+?)(?::(\d+)(?:[-:](\d+))?)?")
_READS = re.compile(r"(cat|bat|nl|head|tail|sed|awk|less|more|e?grep|rg|git (show|diff|blame|grep|log))\b")
_RUNS_CHECKS = re.compile(
    r"((uv|poetry|hatch|pdm) run |npx |python[\d.]* -m )*(pytest|unittest|tox|nox|mypy|pyright|ruff check"
    r"|vitest|jest|tsc)\b"
    r"|(npm|pnpm|yarn|bun|make|just|cargo|go|mvn|gradle)( run)? (test|check|lint|typecheck|clippy|vet)\b|node --test"
)
_RUNS_NOTHING = re.compile(r" (--version|--help|-h|--collect-only|--co|--dry-run|--list)\b")
_COUNTS_TESTS = re.compile(
    r"\b[1-9]\d* (passed|failed|passing|failing|errors?)\b|^(FAIL|Ran [1-9]|# (fail|pass) [1-9])", re.M
)


def assess(
    text: str,
    cited: Sequence[str],
    changed: Collection[str],
    calls: Iterable[ToolCall],
    copy: Copy,
    checks: Collection[str],
) -> Grounds:
    """`cited` are PATH or PATH:LINE; `checks` are the commands that the project declares."""
    files = copy.files() | set(changed)
    claimed, wrong = _citations(cited, files, copy, strict=True)
    spoken, misspoken = _citations([found[0] for found in _MENTION.finditer(text)], files, copy, strict=False)
    done = list(calls)
    ran = [call.command or call.title for call in done if _ran_check(call, checks)]
    relevant = dict.fromkeys([*claimed, *spoken, *changed])
    reading = [(call, places) for call in done if (places := _looked_at(call, copy)) is not None]
    read = [name for name in relevant if any(_shows(call, places, name, copy) for call, places in reading)]
    evidence = (*(f"read {name}" for name in read[:20]), *(f"ran {command[:200]}" for command in dict.fromkeys(ran)))
    if wrong or misspoken:
        return Grounds(evidence, f"it cites {', '.join([*wrong, *misspoken][:5])}, which does not exist")
    if not ran and (unread := [name for name in claimed if name not in read]):
        return Grounds(evidence, f"it cites {', '.join(unread[:5])} without having read it")
    return Grounds(
        evidence, None if evidence else "it read no file that it speaks of or that changed, and ran no check"
    )


def _citations(given: Iterable[str], files: set[str], copy: Copy, strict: bool) -> tuple[list[str], list[str]]:
    """The files that are cited, and the citations that are false. In prose, only one with a line can be false."""
    by_name: dict[str, list[str]] = {}
    for name in files:
        by_name.setdefault(name.rpartition("/")[2], []).append(name)
    suffixes = {PurePosixPath(name).suffix for name in by_name} - {""}
    found, wrong = [], []
    for citation in dict.fromkeys(given):
        if not (parts := _CITATION.fullmatch(citation.strip())):
            continue
        name = _relative(parts[1], copy)
        matches = (
            [name] if name in files else [f for f in by_name.get(name.rpartition("/")[2], ()) if f.endswith(f"/{name}")]
        )
        line = int(parts[2][:12]) if parts[2] else None
        fitting = [f for f in matches if line is None or 1 <= line <= len(copy.read(f).splitlines())]
        if fitting:
            found += fitting[:1] if strict else fitting
        elif (strict and not any(f.startswith(f"{name}/") for f in files)) or (
            line is not None and (matches or (PurePosixPath(name).suffix in suffixes and not name.startswith("../")))
        ):
            wrong.append(citation)
    return found, wrong


def _looked_at(call: ToolCall, copy: Copy) -> list[str] | None:
    """The paths that a successful reading call names; None for any other call."""
    if call.status != "completed":
        return None
    readers = [words for words in _commands(call.command or "") if _READS.match(" ".join(words))]
    if call.kind not in ("read", "search") and not (readers and call.kind == "execute"):
        return None
    return [_relative(path, copy) for path in (*call.paths, *(word for words in readers for word in words[1:]))]


def _shows(call: ToolCall, places: list[str], name: str, copy: Copy) -> bool:
    named = any(place == name or name.endswith(f"/{place}") or fnmatchcase(name, place) for place in places)
    if named and call.kind == "read":  # Some agents do not pass on what their read tool gave.
        return True
    if not (named or name in call.output):
        return False
    lines = [line.strip() for line in copy.read(name).decode(errors="replace").splitlines() if line.strip()]
    telling = [line for line in lines if len(line) > 3] or lines
    return any(line[:200] in call.output for line in telling) if telling else bool(named or "diff --git" in call.output)


def _ran_check(call: ToolCall, checks: Collection[str]) -> bool:
    """A check that fails has run too, if its output shows tests."""
    if call.kind == CHECKS_RUN:
        return True
    if call.kind != "execute" or not call.command or call.status not in ("completed", "failed"):
        return False
    commands = [" ".join(words) for words in _commands(call.command)]
    runs = any((_RUNS_CHECKS.match(one) or one in checks) and not _RUNS_NOTHING.search(one) for one in commands)
    # Behind `||`, `;` or a pipe, the status is another command's.
    own_status = call.status == "completed" and not re.search(r"[|;\n]", call.command)
    return call.command in checks or (runs and bool(own_status or _COUNTS_TESTS.search(call.output)))


def _commands(text: str) -> Iterator[list[str]]:
    """The simple commands in shell text, each with its program's bare name first."""
    lexer = shlex.shlex(text[: limits.TOOL_OUTPUT].replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return
    words: list[str] = []
    for token in tokens:
        if token.strip(";&|()"):
            words += [token] if words else [] if "=" in token or token in ("env", "time") else [os.path.basename(token)]
            continue
        if words[2:] and words[0] in ("sh", "bash", "zsh") and words[1].endswith("c"):
            yield from _commands(words[2])
        elif words:
            yield words
        words = []


def _relative(path: str, copy: Copy) -> str:
    return os.path.relpath(copy.root / path.replace("\0", ""), copy.root)

"""Lessons: what rejections taught, kept in the repository as one readable file each."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from signoff.errors import SignoffError
from signoff.git import Repository

FOLDER = ".signoff/lessons"
_SECTIONS = ("trigger", "decision", "rationale", "evidence")
_COMMON = frozenset("the and for with that this from when then must should not are was step work change".split())  # noqa: SIM905
_FEW = 3
Status = Literal["proposed", "approved", "superseded"]


class Lesson(Struct, frozen=True):
    id: str
    status: Status
    trigger: str
    """When it applies."""
    decision: str
    rationale: str = ""
    evidence: str = ""


def propose(trigger: str, decision: str, rationale: str, evidence: str) -> Lesson:
    name = hashlib.sha256(f"{trigger}\0{decision}".encode()).hexdigest()[:8]
    return Lesson(name, "proposed", trigger, decision, rationale, evidence)


def render(lesson: Lesson) -> str:
    def section(name: str) -> str:
        return f"## {name.capitalize()}\n\n" + re.sub(r"(?m)^#", r"\\#", getattr(lesson, name))

    return "\n\n".join([f"Status: {lesson.status}", *map(section, _SECTIONS)]) + "\n"


def with_status(text: str, status: str) -> str:
    """The file with all else as its editor left it."""
    changed, count = re.subn(r"(?im)^[^\w\n]*status\b.*$", f"Status: {status}", text, count=1)
    return changed if count else f"Status: {status}\n\n{text}"


def parse(name: str, content: bytes) -> Lesson:
    """A file with no readable status is only proposed."""
    text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))
    top, *parts = re.split(rf"(?im)^#+ *({'|'.join(_SECTIONS)})\W*?$", text)
    sections = {title.lower(): body.strip() for title, body in zip(parts[0::2], parts[1::2], strict=True)}
    stated = re.findall(r"(?im)^[^\w\n]*status\W+(approved|superseded)[^\w\n]*$", top)
    word = stated[0].lower() if stated else ""
    status: Status
    status = "approved" if word == "approved" else "superseded" if word == "superseded" else "proposed"
    return Lesson(name, status, *(sections.get(section, "") for section in _SECTIONS))


def known(root: Path, proposed: Iterable[Lesson]) -> dict[str, Lesson]:
    """By id. A checkout's file has the last word on a lesson that a run proposed."""
    files = filter(Path.is_file, sorted(root.glob(f"{FOLDER}/*.md")))
    written = {file.stem: parse(file.stem, file.read_bytes()) for file in files}
    return {lesson.id: lesson for lesson in proposed} | written


def mark(root: Path, known: Mapping[str, Lesson], statuses: Mapping[str, Status]) -> list[Lesson]:
    if unknown := statuses.keys() - known.keys():
        raise SignoffError(f"There is no lesson {min(unknown)!r}. `signoff lessons` lists them.")
    (root / FOLDER).mkdir(parents=True, exist_ok=True)
    for name, status in statuses.items():
        file = root / FOLDER / f"{name}.md"
        text = file.read_text("utf-8-sig") if file.exists() else render(known[name])
        file.write_text(with_status(text, status), "utf-8")
    return [structs.replace(known[name], status=status) for name, status in statuses.items()]


def committed(repo: Repository, commit: str) -> list[Lesson]:
    names = [name for name in repo.names("ls-tree", "-z", "--name-only", commit, f"{FOLDER}/") if name.endswith(".md")]
    return [parse(name[len(FOLDER) + 1 : -3], repo.run("cat-file", "-p", f"{commit}:{name}")) for name in names]


def relevant(lessons: Iterable[Lesson], task: str) -> list[Lesson]:
    """The few approved ones whose trigger and decision share most words with `task`."""
    wanted = _terms(task)
    scores = {
        lesson: 2 * len(wanted & _terms(lesson.trigger)) + len(wanted & _terms(lesson.decision))
        for lesson in lessons
        if lesson.status == "approved"
    }
    return sorted((lesson for lesson, score in scores.items() if score >= 2), key=lambda one: -scores[one])[:_FEW]


def _terms(text: str) -> set[str]:
    """Words, and pairs of characters where a script has no spaces."""
    return {*re.findall(r"[a-z][a-z0-9]{2,}", text.lower()), *re.findall(r"(?=([\u3400-\u9fff]{2}))", text)} - _COMMON

"""JUnit XML, for every runner that has no probe."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from signoff.gate.runners.results import Case, Status


def cases(report: Path, *, pytest: bool = False) -> Iterator[Case]:
    """Raises `SyntaxError` for a broken file."""
    for element in ElementTree.parse(report).iter("testcase"):
        owner, name, file = (element.get(key, "") for key in ("classname", "name", "file"))
        faults = [child for child in element if child.tag in ("failure", "error")]
        status: Status = "failed" if faults else "passed" if element.find("skipped") is None else "skipped"
        message = (faults[0].get("message") or faults[0].text or "").strip()[:300] if faults else ""
        if pytest and file:
            classes = owner.removeprefix(file.removesuffix(".py").replace("/", ".")).split(".")
            node = "::".join(filter(None, [file, *classes, name])) if owner else file
            yield Case(node, status, file, message=message, group=not owner)
        else:
            yield Case(f"{owner}.{name}" if owner and owner != name else name, status, file, message=message)

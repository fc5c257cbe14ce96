"""What the probes in Python share. They run in the project's interpreter: standard library only, Python 3.7 and up."""

from __future__ import annotations

import json
import os
import time

FOLDER = os.environ["SIGNOFF_RESULTS"]
with open(os.path.join(FOLDER, "request.json"), encoding="utf-8") as _file:
    _REQUEST = json.load(_file)
THOROUGH: bool = _REQUEST["thorough"]
ONLY: set[str] | None = None if _REQUEST["only"] is None else set(_REQUEST["only"])


class Record:
    current: Record | None = None
    """Set while a runner works in this process, so that a runner inside one of its tests is not reported."""

    def __init__(self, runner: str) -> None:
        name = os.path.join(FOLDER, f"{time.time_ns()}-{os.getpid()}.jsonl")
        # Bound now, since tests replace such functions with mocks.
        self._descriptor, self._write = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), os.write
        self._encode = json.JSONEncoder().encode
        self._lines: list[str] = []
        self._flush(start=runner)

    def case(self, id: str, status: str, file: str = "", line: int = 0, message: str = "", group: bool = False) -> None:
        id, message = (text.encode(errors="replace").decode() for text in (id, message.strip()[:300]))
        case = {"id": id, "status": status, "file": file, "line": line, "message": message, "group": group}
        self._lines.append(self._encode({"case": case}))

    def end(self, early: str = "") -> None:
        self._flush(end=early)
        Record.current = None

    def _flush(self, **last: str) -> None:
        self._write(self._descriptor, "\n".join([*self._lines, self._encode(last), ""]).encode())
        self._lines = []


def begin(runner: str) -> Record:
    Record.current = Record.current or Record(runner)
    return Record.current


def wanted(file: str) -> bool:
    return ONLY is None or os.path.realpath(file) in ONLY


def withdraw(*names: str) -> None:
    """Takes our additions out of these variables, or out of all, so that tests see the environment they always do."""
    for name, text, separator in _REQUEST["added"]:
        if name in os.environ and (name in names or not names):
            os.environ[name] = os.environ[name].replace(text + separator, "").replace(text, "")
            if not os.environ[name]:
                del os.environ[name]
    for name in () if names else ("SIGNOFF_RESULTS", "SIGNOFF_JUNIT"):
        os.environ.pop(name, None)

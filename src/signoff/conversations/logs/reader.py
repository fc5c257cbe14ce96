"""What the readers of all formats share.

A reader declares only the fields that it needs, and leaves long ones `Raw`: skipping is what makes it fast.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct

from signoff.conversations.events import Event, ToolCall

NOTHING = Raw(b"null")
Events = Sequence[Event]
_SUBAGENTS = frozenset({"Agent", "Task", "AgentSwarm", "spawn_agent", "subagent", "subagent_fork"})


class Fields(Struct, gc=False):
    pass


class _Arguments(Fields):
    command: Any = None
    cmd: Any = None
    pattern: Any = None
    file_path: Any = None
    path: Any = None
    query: Any = None
    url: Any = None
    description: Any = None
    message: Any = None
    skill: Any = None


_ARGUMENTS = msgspec.json.Decoder(_Arguments)


class Reader(ABC):
    """Turns one log's records into events. It may start at any record."""

    agent: ClassVar[str]
    home: ClassVar[tuple[str, str]]
    """The variable that names the agent's folder, and that folder's default."""
    decoder: ClassVar[msgspec.json.Decoder[Any]]
    """Gives records with a `type` and a `time`."""
    shown: ClassVar[frozenset[str]]
    """The types of the records that carry what was said and done."""

    def __init__(self, bodies: bool) -> None:
        self.bodies = bodies
        self.calls: dict[str, ToolCall] = {}

    @staticmethod
    @abstractmethod
    def recognises(record: dict[str, Any]) -> bool: ...

    @staticmethod
    @abstractmethod
    def logs(home: Path) -> Iterable[Path]: ...

    @staticmethod
    @abstractmethod
    def name(path: Path) -> str: ...

    @abstractmethod
    def read(self, record: Any) -> Events | None:
        """None for a record of an unknown type."""

    def bookkeeping(self, record: object) -> Any:
        """A record of the same type with no other field, unless that would hide a loss."""
        kind = record.get("type") if isinstance(record, dict) else None
        return self.decoder.type(kind) if isinstance(kind, str) and kind not in self.shown else None

    def call(self, name: str, tool: str, arguments: Raw | str, subject: object = None) -> ToolCall:
        text = arguments if isinstance(arguments, str) else str(arguments, errors="replace")
        try:
            given = _ARGUMENTS.decode(text)
            subject = given.command or given.cmd or given.pattern or given.file_path or given.path or subject
            subject = subject or given.query or given.url or given.description or given.message or given.skill
        except (msgspec.DecodeError, ValueError):
            subject = subject or (arguments if isinstance(arguments, str) else None)
        if isinstance(subject, list):
            subject = " ".join(map(str, subject))
        title = f"{tool} {subject}"[:400] if subject else tool
        call = self.calls[name] = ToolCall(name, title, input=text if self.bodies else "", subagent=tool in _SUBAGENTS)
        return call

    def result(self, name: str, output: Raw, failed: bool) -> ToolCall:
        call = self.calls.pop(name, None) or ToolCall(name)
        text = text_of(output) if failed or self.bodies else ""
        return ToolCall(name, call.title, "other", "failed" if failed else "completed", (), None, text, call.input)


def repaired(line: bytes) -> bytes:
    """The same JSON without lone surrogates or bytes that are not UTF-8."""
    return json.dumps(json.loads(line.decode(errors="replace"), strict=False), ensure_ascii=False).encode(
        errors="replace"
    )


def loaded(content: Raw) -> Any:
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, ValueError):  # Skipping a field did not check its bytes.
        return msgspec.json.decode(repaired(bytes(content)))


def text_of(content: Raw) -> str:
    """The text of a string, or of a list of content blocks."""
    return _flat(loaded(content))


def _flat(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_flat, content)))
    if isinstance(content, dict):
        inner = content.get("text", content.get("content"))
        return _flat(inner) if inner is not None else f"[{content.get('type', 'data')}]"
    return "" if content is None else str(content)

"""DeepSeek Harness, versions 0 to 4: `sessions/--SLUG--/ID/session[.vN].jsonl[.zstd]`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from signoff.conversations.events import Compacted, Configured, Event, Failed, Prompt, Text, TurnBegan, TurnEnded, Usage
from signoff.conversations.logs.reader import NOTHING, Events, Fields, Reader, text_of

_BOOKKEEPING = (
    *("step/", "assistant/", "text-chunks", "reasoning-chunks", "tool-call-chunks", "agent", "session", "request/"),
    *("job/", "system/", "developer/", "permission/", "sandbox/", "approval/", "command/", "compact", "tool", "todo/"),
    *("llm/", "hook/", "goal/", "plan/", "model/", "subagent/", "schedule/", "feedback/", "workspace/", "plugin:"),
)
_FILE = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_EXIT = re.compile(r"\[exit code: -?[1-9]\d*\]\s*$")
"""A command that fails is no error to DSH."""


class _Source(Fields, rename="camel"):
    kind: str = ""
    call_id: str = ""


class _Block(Fields, rename="camel"):
    type: str = ""
    text: Raw = NOTHING
    tool_call_id: str = ""
    content: Raw = NOTHING
    is_error: bool = False


class _Message(Fields, rename="camel"):
    content: list[_Block] = []
    source: _Source | None = None
    tool_call_id: str = ""
    is_error: bool = False


class _Usage(Fields, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class _Header(Fields):
    config: dict[str, Any] = {}


class _Data(Fields, rename="camel"):
    message: _Message | None = None
    content: Raw = NOTHING
    source: _Source | None = None
    usage: _Usage | None = None
    call_id: str = ""
    name: str = ""
    arguments: str = ""
    args: str | None = None
    reason: Any = None
    error: Any = None
    summary: Raw = NOTHING
    header: _Header | None = None


class _Record(Fields, rename="camel"):
    type: str
    time: float | None = None
    data: _Data | None = None
    surface_op: Any = None
    cwd: str | None = None


class Dsh(Reader):
    agent, home = "dsh", ("DSH_HOME", "~/.dsh")
    decoder = msgspec.json.Decoder(_Record)
    shown = frozenset({"user/message", "assistant/message", "tool/call", "tool/result", "command/run", "turn/end"})

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return (record["type"] == "session" and "createdAt" in record) or (record["type"] in Dsh.shown)

    @staticmethod
    def logs(home: Path) -> Iterable[Path]:
        # A migration leaves the older version's file beside the new one.
        files = [(_FILE.fullmatch(path.name), path) for path in home.glob("sessions/*/*/session*")]
        versions = sorted((int(match[1] or 0), path) for match, path in files if match)
        return {path.parent: path for _, path in versions}.values()

    @staticmethod
    def name(path: Path) -> str:
        return path.parent.name if _FILE.fullmatch(path.name) else path.name.partition(".jsonl")[0]

    def read(self, record: _Record) -> Events | None:
        kind, data = record.type, record.data or _Data()
        if isinstance(record.surface_op, dict):
            return ()  # Compaction rewrites earlier messages for the model.
        if kind == "assistant/message":
            return _answer(data)
        if kind == "tool/call":
            return (self.call(data.call_id, data.name, data.arguments),)
        if kind == "tool/result":
            return self._result(data.message or _Message(), data)
        if kind == "user/message":
            return (Prompt(text_of(data.content)),) if data.source and data.source.kind == "user" else ()
        if kind == "turn/start":
            return (TurnBegan(),)
        if kind == "turn/end":
            return _ending(data.reason if isinstance(data.reason, dict) else {})
        if kind == "command/run":
            return (Prompt(f"/{data.name} {(data.args or '').strip()}".strip()),)
        if kind in ("compaction/summary", "compact/summary"):
            return (Compacted(text_of(data.summary)),)
        if kind == "request/header" and data.header:
            return (Configured(data.header.config.get("model"), data.header.config.get("reasoningEffort")),)
        if kind == "session":
            return (Configured(folder=record.cwd),)
        return () if kind.startswith(_BOOKKEEPING) else None

    def _result(self, message: _Message, data: _Data) -> Events:
        last = message.content[-1] if message.content else _Block()
        name = message.tool_call_id or last.tool_call_id or (message.source and message.source.call_id) or data.call_id
        # Version 0 wraps the content in a block.
        output = last.content if last.type == "tool-result" else last.text
        failed = message.is_error or last.is_error or bool(data.error)
        if not failed and b"[exit code: " in bytes(memoryview(output)[-40:]):
            failed = bool(_EXIT.search(text_of(output)[-40:]))
        if len(message.content) > 1:
            output = Raw(b"[%s]" % b",".join(bytes(block.text) for block in message.content))
        return (self.result(name, output, failed),)


def _answer(data: _Data) -> Events:
    blocks = data.message.content if data.message else ()
    happened: list[Event] = [Text(text_of(block.text), True) for block in blocks if block.type == "text"]
    if usage := data.usage:
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        happened.append(Usage(usage.input_tokens, usage.output_tokens, cached))
    return happened


def _ending(reason: dict[str, Any]) -> Events:
    ended = TurnEnded(str(reason.get("kind", "completed")), metered=True)
    if ended.reason != "error":
        return (ended,)
    error = reason.get("error") or reason.get("failure") or reason
    return Failed(str(error.get("message", "The turn failed.") if isinstance(error, dict) else error)), ended

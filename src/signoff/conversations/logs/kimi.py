"""Kimi Code: `sessions/wd_*/session_*/agents/main/wire.jsonl`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from signoff.conversations.events import Compacted, Configured, Failed, Prompt, Text, TurnBegan, TurnEnded, Usage
from signoff.conversations.logs.reader import NOTHING, Events, Fields, Reader, text_of

_BOOKKEEPING = (
    *("context.", "metadata", "environment.", "mcp.", "changeNotifier.", "plugin.", "tool", "llm.", "interaction."),
    *("permission.", "file_history.", "prompt.", "turn.", "subagent.", "full_compaction.", "micro_compaction."),
    *("plan", "goal.", "task.", "swarm", "token_counting.", "agent.", "cron."),
)
_INJECTED = re.compile(r"<system-reminder>.*?(</system-reminder>|\Z)", re.DOTALL)


class _Part(Fields):
    type: str = ""
    text: str = ""


class _Result(Fields, rename="camel"):
    output: Raw = NOTHING
    is_error: bool | None = None


class _LoopEvent(Fields, rename="camel"):
    type: str = ""
    part: _Part | None = None
    tool_call_id: str = ""
    name: str = ""
    args: Raw = NOTHING
    result: _Result | None = None


class _Origin(Fields, rename="camel"):
    kind: str = "user"
    trigger: str | None = None
    skill_name: str | None = None
    skill_args: str | None = None
    command_name: str | None = None
    command_args: str | None = None


class _Usage(Fields, rename="camel"):
    input_other: int = 0
    output: int = 0
    input_cache_read: int = 0
    input_cache_creation: int = 0


class _Environment(Fields):
    cwd: str | None = None


class _Record(Fields, rename="camel"):
    type: str
    time: float | None = None
    event: _LoopEvent | None = None
    input: Raw = NOTHING
    origin: _Origin | None = None
    usage: _Usage | None = None
    reason: Any = None
    error: Any = None
    summary: Raw = NOTHING
    model_alias: str | None = None
    thinking_effort: str | None = None
    environment_disclosure: _Environment | None = None


class Kimi(Reader):
    agent, home = "kimi", ("KIMI_CODE_HOME", "~/.kimi-code")
    decoder = msgspec.json.Decoder(_Record)
    shown = frozenset({"context.append_loop_event", "turn.prompt", "turn.steer", "turn.ended", "usage.record"})

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return record["type"] in Kimi.shown or (record["type"] == "metadata" and "created_at" in record)

    @staticmethod
    def logs(home: Path) -> Iterable[Path]:
        return home.glob("sessions/*/*/agents/main/wire.jsonl")

    @staticmethod
    def name(path: Path) -> str:
        in_place = path.parts[-3:] == ("agents", "main", "wire.jsonl")
        return path.parents[2].name.removeprefix("session_") if in_place else path.stem

    def read(self, record: _Record) -> Events | None:
        kind = record.type
        if kind == "context.append_loop_event" and record.event:
            return self._loop(record.event)
        if kind == "usage.record" and (usage := record.usage):
            return (Usage(usage.input_other, usage.output, usage.input_cache_read + usage.input_cache_creation),)
        if kind == "turn.prompt":
            return TurnBegan(), *_said(record, steering=False)
        if kind == "turn.steer":
            return _said(record, steering=True)
        if kind == "turn.ended":
            ended = TurnEnded(str(record.reason), metered=True)
            return (Failed(str(record.error.get("message"))), ended) if isinstance(record.error, dict) else (ended,)
        if kind == "context.apply_compaction":
            return (Compacted(text_of(record.summary)),)
        if kind in ("profile.bind", "config.update"):
            folder = record.environment_disclosure.cwd if record.environment_disclosure else None
            return (Configured(record.model_alias, record.thinking_effort, folder),)
        return () if kind.startswith(_BOOKKEEPING) else None

    def _loop(self, event: _LoopEvent) -> Events:
        if event.type == "tool.call":
            return (self.call(event.tool_call_id, event.name, event.args),)
        if event.type == "tool.result" and event.result:
            return (self.result(event.tool_call_id, event.result.output, event.result.is_error is True),)
        return (Text(event.part.text, True),) if event.part and event.part.type == "text" else ()


def _said(record: _Record, steering: bool) -> Events:
    origin = record.origin or _Origin()
    if origin.trigger == "user-slash":
        text = f"/{origin.skill_name or origin.command_name} {origin.skill_args or origin.command_args or ''}"
    else:
        text = _INJECTED.sub("", text_of(record.input)) if origin.kind == "user" else ""
    return (Prompt(text.strip(), "user", steering),) if text.strip() else ()

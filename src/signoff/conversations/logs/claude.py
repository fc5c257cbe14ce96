"""Claude Code: `projects/SLUG/ID.jsonl`. Each block of an answer is a record; tool results are `user` records."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, field

from signoff.conversations.events import Compacted, Configured, Event, Failed, Prompt, Text, TurnEnded, Usage
from signoff.conversations.logs.reader import NOTHING, Events, Fields, Reader, text_of

_BOOKKEEPING = (
    *("summary", "progress", "queue-operation", "last-prompt", "tools-used", "cost-state", "tag", "pr-link", "mode"),
    *("api-request", "file-history", "agent-", "atis-", "attribution-", "custom-title", "ai-title", "permission-mode"),
    *("worktree-", "content-replacement"),
)
_INJECTED = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|local-command-caveat|task-notification|user-prompt-submit-hook"
    r"|teammate-message)\b[^<>]*>.*?(</\1>|\Z)",
    re.DOTALL,
)
_OUTPUTS = ("<local-command-std", "<bash-std", "[Request interrupted by user")
_ENDED = TurnEnded("end_turn", metered=True)


class _Block(Fields):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = NOTHING
    tool_use_id: str = ""
    content: Raw = NOTHING
    is_error: bool | None = None


class _Usage(Fields):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(Fields):
    content: str | list[_Block] = ""
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Origin(Fields):
    kind: str = "human"


class _Attachment(Fields, rename="camel"):
    type: str = ""
    prompt: Raw = NOTHING
    command_mode: str = "prompt"
    origin: _Origin | None = None
    is_meta: bool = False


class _Record(Fields, rename="camel"):
    type: str
    time: str | None = field(default=None, name="timestamp")
    message: _Message | None = None
    attachment: _Attachment | None = None
    origin: _Origin | None = None
    subtype: str | None = None
    content: Raw = NOTHING
    cwd: Raw = NOTHING
    effort: Any = None
    is_meta: bool | None = None
    is_sidechain: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None


class Claude(Reader):
    agent, home = "claude", ("CLAUDE_CONFIG_DIR", "~/.claude")
    decoder = msgspec.json.Decoder(_Record)
    shown = frozenset({"user", "assistant"})

    def __init__(self, bodies: bool) -> None:
        super().__init__(bodies)
        self._counted: dict[str | None, tuple[int, int, int]] = {}
        self._model: str | None = None
        self._effort: object = None
        self._main = self._placed = False

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        spoken = record["type"] in ("user", "assistant") and isinstance(record.get("message"), dict)
        return spoken or "parentUuid" in record or "leafUuid" in record or "sessionId" in record

    @staticmethod
    def logs(home: Path) -> Iterable[Path]:
        return (path for path in home.glob("projects/*/*.jsonl") if not path.name.startswith("agent-"))

    @staticmethod
    def name(path: Path) -> str:
        return path.stem

    def read(self, record: _Record) -> Events | None:
        kind, message = record.type, record.message
        if record.is_sidechain and self._main:
            return ()  # A sub-agent's own records; its call marks it. In a log of its own, they are the conversation.
        if kind == "assistant" and message:
            return self._answer(record, message)
        if kind == "user" and message:
            self._main = not record.is_sidechain
            return self._user(record, message)
        if kind == "attachment":
            return _steering(record.attachment) if record.attachment else ()
        if kind == "system":
            return self._system(record)
        return () if kind.startswith(_BOOKKEEPING) else None

    def _answer(self, record: _Record, message: _Message) -> Events:
        blocks = [_Block("text", message.content)] if isinstance(message.content, str) else message.content
        if record.is_api_error_message:
            return Failed("\n".join(block.text for block in blocks)), TurnEnded("error")
        if message.model == "<synthetic>":
            return ()
        happened: list[Event] = []
        if message.model != self._model or record.effort != self._effort:
            self._model, self._effort = message.model, record.effort
            happened.append(Configured(message.model, record.effort if isinstance(record.effort, str) else None))
        for block in blocks:
            if block.type == "text":
                happened.append(Text(block.text, True))
            elif block.type == "tool_use":
                happened.append(self.call(block.id, block.name, block.input))
        if usage := message.usage:
            # Each record of a message repeats its usage, and a later one may know of more output.
            cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            now = usage.input_tokens or 0, usage.output_tokens or 0, cached
            before = self._counted.get(message.id, (0, 0, 0)) if message.id else (0, 0, 0)
            if now > before:
                self._counted[message.id] = now
                happened.append(Usage(now[0] - before[0], now[1] - before[1], now[2] - before[2]))
        if message.stop_reason in ("end_turn", "stop_sequence", "refusal"):
            happened.append(_ENDED)
        return happened

    def _user(self, record: _Record, message: _Message) -> Events:
        if isinstance(message.content, str):
            text = message.content
        elif results := [
            self.result(block.tool_use_id, block.content, block.is_error is True)
            for block in message.content
            if block.type == "tool_result"
        ]:
            return results
        else:
            text = "\n".join(block.text or f"[{block.type}]" for block in message.content)
        if record.is_compact_summary:
            return (Compacted(text),)
        if record.is_meta or (record.origin and record.origin.kind != "human"):
            return ()
        self._counted.clear()
        if self._placed:
            return _said(text)
        self._placed = True
        return Configured(folder=text_of(record.cwd) or None), *_said(text)

    def _system(self, record: _Record) -> Events:
        if record.subtype == "compact_boundary":
            return (Compacted(),)
        if record.subtype == "local_command":
            return _said(text_of(record.content))
        return (_ENDED,) if record.subtype == "turn_duration" else ()


def _steering(attachment: _Attachment) -> Events:
    typed = attachment.command_mode == "prompt" and not attachment.is_meta
    if attachment.type == "queued_command" and typed and (not attachment.origin or attachment.origin.kind == "human"):
        return _said(text_of(attachment.prompt), steering=True)
    return ()


def _said(text: str, steering: bool = False) -> Events:
    if text.startswith(_OUTPUTS):
        return (TurnEnded("cancelled" if text.startswith("[") else "end_turn"),)
    if "<" in text:
        text = _INJECTED.sub("", text).strip()
        if text.startswith("<command-"):
            text = f"/{_inside('command-name', text).removeprefix('/')} {_inside('command-args', text)}".strip()
        elif text.startswith("<bash-input>"):
            text = f"! {_inside('bash-input', text)}"
    return (Prompt(text, "user", steering),) if text else ()


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()

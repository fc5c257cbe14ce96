"""Codex: `sessions/Y/M/D/rollout-*.jsonl`. A message may be logged for the model, for the screen, or for both."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, field

from signoff.conversations.events import Compacted, Configured, Failed, Prompt, Text, TurnBegan, TurnEnded, Usage
from signoff.conversations.logs.reader import NOTHING, Events, Fields, Reader, loaded

_BOOKKEEPING = frozenset({"world_state", "token_usage_record", "session_state", "inter_agent_communication"})
_INJECTED = re.compile(
    r"\s*(# AGENTS\.md instructions|</?(environment_context|user_instructions|turn_aborted|skill|image|user_action"
    r"|subagent_notification|user_shell_command|hook_prompt|recommended_plugins|\w+_context)[ >])"
)
_REQUEST = "## My request for Codex:"
"""An editor puts what it knows of open files before this line."""
_EXIT = re.compile(rb'(?:(?:^"|\\n)(?:Process exited with code|Exit code:) |\\"exit_code\\": ?)(-?\d+)')
_PATCHED = re.compile(r"^\*\*\* \w+ File: (.*)", re.MULTILINE)
_CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call"})


class _Part(Fields):
    type: str = ""
    text: str = ""


class _Item(Fields):
    type: str = ""
    id: str = ""
    status: Any = None
    content: Raw = NOTHING
    aggregated_output: Raw = NOTHING


class _Tokens(Fields):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Info(Fields):
    total_token_usage: _Tokens | None = None
    last_token_usage: _Tokens | None = None


class _Provenance(Fields):
    content_item_kinds: list[str] | None = None


class _Payload(Fields):
    type: str = ""
    role: str | None = None
    content: list[_Part] | None = None
    message: Any = None
    item: _Item | None = None
    name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Raw = NOTHING
    output: Raw = NOTHING
    info: _Info | None = None
    error: Any = None
    cwd: str | None = None
    model: str | None = None
    effort: str | None = None
    provenance: _Provenance | None = field(default=None, name="internal_chat_message_metadata_passthrough")


class _Record(Fields):
    type: str
    time: str | None = field(default=None, name="timestamp")
    payload: _Payload | None = None


class Codex(Reader):
    agent, home = "codex", ("CODEX_HOME", "~/.codex")
    decoder = msgspec.json.Decoder(_Record)
    shown = frozenset({"response_item"})

    def __init__(self, bodies: bool) -> None:
        super().__init__(bodies)
        self._copies: dict[str, dict[str, list[str]]] = {"user": {}, "assistant": {}}
        """For each role and text, the channels that have carried its latest showing."""
        self._total: _Tokens | None = None
        self._settled: set[str] = set()
        self._searches = 0
        self._records = 0

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return record["type"] in ("session_meta", "response_item", "event_msg", "turn_context") and "payload" in record

    @staticmethod
    def logs(home: Path) -> Iterable[Path]:
        return [*home.glob("sessions/*/*/*/rollout-*.jsonl*"), *home.glob("archived_sessions/rollout-*.jsonl*")]

    @staticmethod
    def name(path: Path) -> str:
        return re.sub(r"^rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-", "", path.name.partition(".jsonl")[0])

    def read(self, record: _Record) -> Events | None:
        kind, payload = record.type, record.payload or _Payload()
        self._records += 1
        if kind == "response_item":
            return self._response(payload)
        if kind == "event_msg":
            return self._event(payload)
        if kind in ("turn_context", "session_meta"):
            return (Configured(payload.model, payload.effort, payload.cwd),)
        if kind == "compacted":
            return (Compacted(str(payload.message or "")),)
        return () if kind in _BOOKKEEPING else None

    def _response(self, payload: _Payload) -> Events:
        kind, name = payload.type, payload.call_id or ""
        if kind in _CALLS:
            given = payload.arguments or payload.input or payload.action
            given = given if isinstance(given, str | Raw) else Raw(msgspec.json.encode(given))
            files = _PATCHED.findall(given) if payload.name == "apply_patch" and isinstance(given, str) else None
            return (self.call(name, payload.name or "shell", given, files),)
        if kind in ("function_call_output", "custom_tool_call_output"):
            if name in self._settled:
                self._settled.remove(name)
                return ()
            output = memoryview(payload.output)
            code = _EXIT.search(output[-100:] if bytes(output[:2]) == b'"{' else output[:160])
            return (self.result(name, payload.output, bool(code and int(code[1]))),)
        if kind == "message" and payload.role in self._copies:
            parts = payload.content or []
            if payload.role == "user":
                kinds = payload.provenance and payload.provenance.content_item_kinds
                if kinds and len(kinds) == len(parts):
                    parts = [part for part, kind in zip(parts, kinds, strict=True) if kind.startswith(("user", "unk"))]
                parts = [part for part in parts if not _INJECTED.match(part.text)]
            return self._message(payload.role, "\n".join(part.text for part in parts if part.text), "response")
        if kind == "web_search_call":
            self._searches += 1  # A search has no id, and no record of its result.
            name = f"search-{self._searches}"
            return self.call(name, "web_search", payload.action), self.result(name, NOTHING, False)
        return ()

    def _event(self, payload: _Payload) -> Events:
        kind = payload.type
        if kind == "token_count":
            return self._usage(payload.info) if payload.info else ()
        if kind == "item_completed":
            return self._item(payload.item) if payload.item else ()
        if kind in ("user_message", "agent_message"):
            return self._message("user" if kind == "user_message" else "assistant", str(payload.message or ""), "event")
        if kind in ("task_started", "turn_started"):
            return (TurnBegan(),)
        if kind in ("task_complete", "turn_complete", "turn_aborted"):
            self._copies["user"].clear()
            ended = TurnEnded("cancelled" if kind == "turn_aborted" else "end_turn", metered=True)
            return (Failed(str(payload.error.get("message"))), ended) if isinstance(payload.error, dict) else (ended,)
        return (Failed(str(payload.message)),) if kind == "error" else ()

    def _item(self, item: _Item) -> Events:
        if item.type in ("UserMessage", "AgentMessage"):
            parts = loaded(item.content) or ()
            text = "\n".join(str(part["text"]) for part in parts if isinstance(part, dict) and part.get("text"))
            return self._message("user" if item.type == "UserMessage" else "assistant", text, "item")
        # An error's body is read from this record on, without the call before it.
        if item.type == "CommandExecution" and (item.id in self.calls or (self.bodies and self._records == 1)):
            self._settled.add(item.id)  # Its output follows again, wrapped for the model.
            return (self.result(item.id, item.aggregated_output, item.status in ("failed", "declined")),)
        return ()

    def _message(self, role: str, text: str, channel: str) -> Events:
        text = (text.rpartition(_REQUEST)[2] if role == "user" else text).strip()
        channels = self._copies[role].get(text)
        if not text or (channels and channel not in channels):
            (channels or []).append(channel)
            return ()
        self._copies[role][text] = [channel]
        self._copies["assistant" if role == "user" else "user"].clear()
        return (Prompt(text) if role == "user" else Text(text, True),)

    def _usage(self, info: _Info) -> Events:
        last, repeated = info.last_token_usage, info.total_token_usage and info.total_token_usage == self._total
        self._total = info.total_token_usage
        if repeated or not last:
            return ()
        return (Usage(last.input_tokens - last.cached_input_tokens, last.output_tokens, last.cached_input_tokens),)

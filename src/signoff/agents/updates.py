"""Turns ACP's `session/update` notifications into events. What is malformed in one is left out."""

import json
import shlex
import time
from collections.abc import Callable
from typing import Any

from msgspec import structs

from signoff import limits
from signoff.agents.agent import Json
from signoff.conversations.events import Compacted, Event, Text, Thought, ToolCall
from signoff.text import encodable

_OUTPUT_INTERVAL = 1
_STATUSES = ("pending", "in_progress", "completed", "failed")


class Updates:
    """Remembers tool calls, since an update or a permission request carries only what changed."""

    def __init__(self, mend: Callable[[Json], Json]) -> None:
        self._mend = mend
        self._calls: dict[str, ToolCall] = {}
        self._told: dict[str, float] = {}
        self._summaries: dict[str, str] = {}
        self._compacted: set[str] = set()

    def event(self, update: Json) -> Event | None:
        """None when the update tells nothing new."""
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                return Text(encodable(text))
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(text)}}:
                return Thought(encodable(text))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(name)}:
                known = self._calls.get(encodable(name))
                return call if self._is_news(call := self.call(update), known) else None
            case {
                "sessionUpdate": "compaction_summary_chunk",
                "compactionId": str(name),
                "content": {"text": str(text)},
            }:
                self._summaries[name] = self._summaries.get(name, "") + text
            case {"sessionUpdate": "compaction_update", "compactionId": str(name)} if name not in self._compacted:
                if "summary" in update:
                    self._summaries[name] = "".join(_text(block.get("text")) for block in _objects(update["summary"]))
                if update.get("status") == "completed":
                    self._compacted.add(name)
                    return Compacted(encodable(self._summaries.pop(name, "")))
        return None

    def _is_news(self, call: ToolCall, known: ToolCall | None) -> bool:
        """An event holds all output so far, so one for each line that a command prints would flood the store."""
        only_printed = known and call.status in _STATUSES[:2] and structs.replace(call, output=known.output) == known
        if call == known or (only_printed and time.monotonic() < self._told.get(call.id, 0) + _OUTPUT_INTERVAL):
            return False
        self._told[call.id] = time.monotonic() if only_printed else 0
        return True

    def failed(self, name: str) -> ToolCall | None:
        if known := self._calls.get(name):
            self._calls[name] = structs.replace(known, status="failed")
        return self._calls.get(name)

    def call(self, fields: Json) -> ToolCall:
        fields = fields | self._mend(fields)
        name = encodable(str(fields.get("toolCallId")))
        known = self._calls.get(name) or ToolCall(name)
        given, content = _object(fields.get("rawInput")), _objects(fields.get("content"))
        places = [place.get("path") for place in (*_objects(fields.get("locations")), *content)]
        paths = map(_text, (*places, *map(given.get, ("file_path", "filePath", "notebook_path", "path"))))
        command = given.get("command") or given.get("cmd")
        output = "".join(_text(_object(item.get("content")).get("text")) for item in content)
        if piece := _text(_object(_object(fields.get("_meta")).get("terminal_output_delta")).get("data")):
            output = known.output + piece
        self._calls[name] = ToolCall(
            name,
            title=_text(fields.get("title")) or known.title,
            kind=_text(fields.get("kind")) or known.kind,
            status=fields["status"] if fields.get("status") in _STATUSES and known.status != "failed" else known.status,
            paths=tuple(dict.fromkeys([*known.paths, *filter(None, paths)])),
            command=_text(shlex.join(map(str, command)) if isinstance(command, list) else command) or known.command,
            output=output[-limits.TOOL_OUTPUT :] or known.output,
            input=encodable(json.dumps(given, ensure_ascii=False))[: limits.TOOL_OUTPUT] if given else known.input,
            subagent=known.subagent or fields.get("subagent") is True,
        )
        return self._calls[name]


def _text(value: object) -> str:
    return encodable(value) if isinstance(value, str) else ""


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

"""Turns ACP's `session/update` notifications into events."""

from typing import Any

from signoff.conversations.events import Event, Text, Thought, ToolCall, Usage

_OUTPUT_LIMIT = 64_000
_STATUSES = ("pending", "in_progress", "completed", "failed")
Json = dict[str, Any]


class Updates:
    """Remembers tool calls, since an update or a permission request carries only what changed."""

    def __init__(self) -> None:
        self._calls: dict[str, ToolCall] = {}

    def event(self, update: Json) -> Event | None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                return Text(_clean(text))
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(text)}}:
                return Thought(_clean(text))
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                return self.call(update)
        return None

    def call(self, fields: Json) -> ToolCall:
        name = _clean(str(fields.get("toolCallId")))
        known = self._calls.get(name) or ToolCall(name)
        given = fields["rawInput"] if isinstance(fields.get("rawInput"), dict) else {}
        content = [item for item in fields.get("content") or () if isinstance(item, dict)]
        places = [*(fields.get("locations") or ()), *content]
        paths = [*(place.get("path") for place in places), *map(given.get, ("file_path", "filePath", "path"))]
        command = given.get("command") or given.get("cmd")
        output = "".join(item["content"].get("text", "") for item in content if item.get("type") == "content")
        self._calls[name] = ToolCall(
            name,
            title=_clean(str(fields.get("title") or known.title)),
            kind=str(fields.get("kind") or known.kind),
            status=fields["status"] if fields.get("status") in _STATUSES else known.status,
            paths=tuple(dict.fromkeys([*known.paths, *(_clean(path) for path in paths if isinstance(path, str))])),
            command=_clean(" ".join(command) if isinstance(command, list) else str(command or "")) or known.command,
            output=_clean(output[-_OUTPUT_LIMIT:]) or known.output,
        )
        return self._calls[name]


def usage(result: Json) -> Usage | None:
    """The tokens in a prompt's result, where the agent gives them."""
    if not isinstance(counts := result.get("usage"), dict) or not counts.get("totalTokens"):
        return None
    cached = int(counts.get("cachedReadTokens") or 0) + int(counts.get("cachedWriteTokens") or 0)
    output = int(counts.get("outputTokens") or 0)
    return Usage(max(0, int(counts["totalTokens"]) - cached - output), output, cached)


def _clean(text: str) -> str:
    """JSON can carry a lone surrogate, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()

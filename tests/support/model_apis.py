"""How four model APIs put one answer on the wire. Each function gives the server-sent events of a streamed answer."""

import json
import os
from typing import NamedTuple


class Answer(NamedTuple):
    """Text or else one tool call. `input` does not include `cached`."""

    text: str = ""
    tool: str | None = None
    arguments: dict | str = {}
    namespace: str | None = None
    input: int = 100
    cached: int = 40
    output: int = 7


def _id(prefix):
    return f"{prefix}_{os.urandom(8).hex()}"


def responses(answer, model):
    if not answer.tool:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer.text}]}
    elif isinstance(answer.arguments, str):
        item = {"type": "custom_tool_call", "call_id": _id("call"), "name": answer.tool, "input": answer.arguments}
    else:
        item = {"type": "function_call", "call_id": _id("call"), "name": answer.tool, "namespace": answer.namespace}
        item["arguments"] = json.dumps(answer.arguments)
    item["id"], name = _id("item"), _id("resp")
    usage = {
        "input_tokens": answer.input + answer.cached,
        "input_tokens_details": {"cached_tokens": answer.cached},
        "output_tokens": answer.output,
        "total_tokens": answer.input + answer.cached + answer.output,
    }
    yield {"type": "response.created", "response": {"id": name}}
    if not answer.tool:
        yield {"type": "response.output_item.added", "item": item | {"content": []}}
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": answer.text}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name, "usage": usage}}


def messages(answer, model):
    usage = {"input_tokens": answer.input, "cache_read_input_tokens": answer.cached, "output_tokens": 1}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer.text}
    if answer.tool:
        block = {"type": "tool_use", "id": _id("toolu"), "name": answer.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if answer.tool else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": answer.output}}
    yield {"type": "message_stop"}


def chat(answer, model):
    chunk = {"id": _id("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": model}
    function = {"name": answer.tool, "arguments": json.dumps(answer.arguments)}
    call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
    delta = {"tool_calls": [call]} if answer.tool else {"content": answer.text}
    usage = {
        "prompt_tokens": answer.input + answer.cached,
        "prompt_tokens_details": {"cached_tokens": answer.cached},
        "completion_tokens": answer.output,
        "total_tokens": answer.input + answer.cached + answer.output,
    }
    yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if answer.tool else "stop"}
    yield chunk | {"choices": [ending], "usage": usage}
    yield "[DONE]"


def gemini(answer, model):
    part = {"functionCall": {"name": answer.tool, "args": answer.arguments}} if answer.tool else {"text": answer.text}
    usage = {
        "promptTokenCount": answer.input + answer.cached,
        "cachedContentTokenCount": answer.cached,
        "candidatesTokenCount": answer.output,
        "totalTokenCount": answer.input + answer.cached + answer.output,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


BY_PATH = {"/responses": responses, "/messages": messages, "/chat/completions": chat, "GenerateContent": gemini}


def tools(request) -> dict[str, str | None]:
    """The tools that a request offers, each with its namespace."""
    offered = {}
    for entry in request.get("tools") or ():
        for tool in entry.get("functionDeclarations") or entry.get("tools") or [entry.get("function", entry)]:
            offered[tool.get("name", tool.get("type"))] = entry["name"] if entry.get("type") == "namespace" else None
    return offered

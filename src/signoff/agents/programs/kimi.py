"""Kimi Code."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from signoff.agents.agent import (
    INSTRUCTIONS,
    SCRIPTS,
    Agent,
    Ended,
    Env,
    Fact,
    Folder,
    Json,
    Log,
    SignIn,
    Spent,
    failed,
    has_key,
    text_of,
)
from signoff.conversations.events import Usage


def _signed_in(folder: Path, env: Env) -> SignIn:
    if key := has_key(env, "KIMI_MODEL_API_KEY"):
        return key
    if any(re.search(r'"refresh_token":\s*"[^"]', text_of(file)) for file in folder.glob("credentials/*.json")):
        return SignIn("yes", "it has a stored sign-in")
    if env.get("KIMI_MODEL_NAME") or re.search(r"\[providers\.(?!\"managed:)", text_of(folder / "config.toml")):
        return SignIn("unknown", "its settings name another provider")
    return SignIn("no")


def _mend(fields: Json) -> Json:
    """Until a call is allowed, its arguments come only as JSON text in the place of its output."""
    match fields:
        case {"sessionUpdate": "tool_call", "title": "Agent" | "AgentSwarm"}:
            return {"subagent": True, "content": []}
        case {"status": "pending" | "in_progress", "content": [{"content": {"text": str(text)}}]}:
            with contextlib.suppress(ValueError):
                return {"rawInput": fields.get("rawInput") or json.loads(text), "content": []}
            return {"content": []}
    return {}


def _facts(record: Json) -> Iterator[Fact]:
    match record:
        case {"type": "usage.record", "usage": used}:
            cached = used.get("inputCacheRead", 0) + used.get("inputCacheCreation", 0)
            yield Spent(str(record), Usage(used["inputOther"], used["output"], cached))
        case {"type": "turn.ended", "agentId": "main", "reason": "failed"}:
            error = record.get("error") or {}
            yield failed(error.get("message", "The turn failed."), error.get("code"))
        case {"type": "turn.ended", "agentId": "main"}:
            yield Ended()


AGENT = Agent(
    "kimi",
    "Kimi Code",
    ("kimi", "acp"),
    install="npm install -g @moonshot-ai/kimi-code",
    login="run `kimi login`",
    secrets=("KIMI_*", "MOONSHOT_*"),
    folders=(
        Folder(
            ".kimi-code",
            "KIMI_CODE_HOME",
            linked=(*INSTRUCTIONS, *(p for p in SCRIPTS if p != "bin"), "bin/*", "plugins/*"),
            copied=("*.toml", "mcp.json", "device_id", "region"),
            sign_in=("credentials/*.json", "credentials/mcp/*.json"),
            locks=("locks/sessions/*.lock",),
        ),
    ),
    signed_in=_signed_in,
    mode="default",
    mend=_mend,
    log=Log(("sessions/*/{session}/agents/*/wire.jsonl",), _facts, has_ends=True),
)

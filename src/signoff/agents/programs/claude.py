"""Claude Code, through its ACP adapter."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from signoff.agents.agent import (
    INSTRUCTIONS,
    SCRIPTS,
    Agent,
    Env,
    Fact,
    Folder,
    Json,
    Log,
    Refused,
    SignIn,
    Spent,
    has_key,
    text_of,
)
from signoff.conversations.events import Usage

_OTHER_WAYS = re.compile(r"apiKeyHelper|ANTHROPIC_(API_KEY|AUTH_TOKEN|PROFILE)|CLAUDE_CODE_(USE_|OAUTH_TOKEN)")


def _variables(env: Env, confined: bool) -> Env:
    return {"CLAUDE_CODE_TMPDIR": env["TMPDIR"]} if confined else {}


def _signed_in(folder: Path, env: Env) -> SignIn:
    if key := has_key(env, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"):
        return key
    state = text_of(Path(env.get("CLAUDE_CONFIG_DIR") or folder.parent, ".claude.json"))
    if '"claudeAiOauth"' in text_of(folder / ".credentials.json") or '"primaryApiKey"' in state:
        return SignIn("yes", "it has a stored sign-in")
    if _OTHER_WAYS.search(" ".join([text_of(folder / "settings.json"), *env])):
        return SignIn("unknown", "its settings name another provider or a key")
    return SignIn("unknown", "it uses the Keychain") if sys.platform == "darwin" else SignIn("no")


def _mend(fields: Json) -> Json:
    match fields:
        case {"_meta": {"claudeCode": {"toolName": "Skill"}}}:  # It only loads instructions.
            return {"kind": "think"}
        case {"sessionUpdate": "tool_call", "_meta": {"claudeCode": {"toolName": "Agent" | "Task"}}}:
            return {"subagent": True}
        case {"rawOutput": str(output)}:  # `content` has the same in a Markdown fence.
            return {"content": [{"type": "content", "content": {"text": output}}]}
    return {}


def _facts(record: Json) -> Iterator[Fact]:
    match record:
        case {"type": "assistant", "message": {"id": request, "usage": used}}:
            cached = (used.get("cache_read_input_tokens") or 0) + (used.get("cache_creation_input_tokens") or 0)
            yield Spent(request, Usage(used["input_tokens"], used["output_tokens"], cached))
        # It retries in silence for three minutes. The first tries are its chance to refresh a token or outwait a burst.
        case {"subtype": "api_error", "error": {"status": 401 | 429 as status} as error, "retryAttempt": n} if n >= 3:
            yield Refused(str(error.get("formatted", status)))


AGENT = Agent(
    "claude",
    "Claude Code",
    ("claude-agent-acp",),
    install="npm install -g @agentclientprotocol/claude-agent-acp",
    login="run `claude auth login`, or set ANTHROPIC_API_KEY",
    native="claude",
    secrets=("ANTHROPIC_*", "CLAUDE_*"),
    folders=(
        Folder(
            ".claude",
            "CLAUDE_CONFIG_DIR",
            linked=(*INSTRUCTIONS, *SCRIPTS, "output-styles", "plugins/cache", "plugins/marketplaces", "local"),
            copied=("settings*.json", ".claude.json", "plugins/*.json"),
            sign_in=(".credentials.json",),
        ),
    ),
    home_files=(".claude.json",),
    variables=_variables,
    signed_in=_signed_in,
    mode="acceptEdits",
    mend=_mend,
    log=Log(("projects/*/{session}.jsonl", "projects/*/{session}/subagents/*.jsonl"), _facts),
)

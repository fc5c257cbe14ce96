"""Codex, through its ACP adapter."""

import tomllib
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

_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")


def _settings(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}


def _entries(settings: Json, table: str) -> dict[str, Json]:
    entries = settings.get(table)
    return {k: v for k, v in entries.items() if isinstance(v, dict)} if isinstance(entries, dict) else {}


def _wanted(text: str) -> Iterator[str]:
    settings = _settings(text)
    for entry in (*_entries(settings, "model_providers").values(), *_entries(settings, "mcp_servers").values()):
        for key in ("env_key", "bearer_token_env_var", "env_vars", "env_http_headers"):
            given = entry.get(key, [])
            for name in given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]:
                yield str(name.get("name") if isinstance(name, dict) else name)


def _variables(env: Env, confined: bool) -> Env:
    # Codex uses a key only after storing it, which it may do in a private folder but not in the user's.
    return {"DEFAULT_AUTH_REQUEST": '{"methodId": "api-key"}'} if confined and has_key(env, *_KEYS) else {}


def _signed_in(folder: Path, env: Env) -> SignIn:
    settings = _settings(text_of(folder / "config.toml"))
    if (name := str(settings.get("model_provider", "openai"))) != "openai":
        provider = _entries(settings, "model_providers").get(name, {})
        if key := provider.get("env_key"):
            return has_key(env, str(key)) or SignIn("no", f"its provider needs {key}")
        if not provider.get("requires_openai_auth"):
            return SignIn("unknown", f"it uses the provider {name}")
    if (folder / "auth.json").is_file():
        return SignIn("yes", "it has a stored sign-in")
    if settings.get("cli_auth_credentials_store", "file") != "file":
        return SignIn("unknown", "it uses the system's keyring, which a sandbox may not reach")
    return has_key(env, *_KEYS) or SignIn("no")


def _mend(fields: Json) -> Json:
    match fields:
        case {"rawInput": {"server": _, "tool": _}}:  # An MCP tool, which it calls "execute".
            return {"kind": "other"}
        case {"title": "spawnAgent"} | {"rawInput": {"activityKind": "started"}}:
            return {"subagent": True}
    return {}


def _facts(record: Json) -> Iterator[Fact]:
    match record.get("payload"):
        case {"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}:
            cached = last.get("cached_input_tokens", 0) + last.get("cache_write_input_tokens", 0)
            # A count is repeated whenever the rate limits change; the running total tells a repeat from a request.
            yield Spent(str(total), Usage(last["input_tokens"] - cached, last["output_tokens"], cached))
        case {"type": "task_complete", "error": {"message": message} as error}:
            yield failed(message, error.get("codex_error_info"))
        case {"type": "task_complete" | "turn_aborted"}:
            yield Ended()


AGENT = Agent(
    "codex",
    "Codex",
    ("codex-acp",),
    install="npm install -g @agentclientprotocol/codex-acp",
    login="run `codex login`, or set OPENAI_API_KEY",
    native="codex",
    secrets=("OPENAI_*", "CODEX_*"),
    wanted=_wanted,
    folders=(
        Folder(
            ".codex",
            "CODEX_HOME",
            # It installs its own skills into `skills/.system`, so that folder must be writable.
            linked=(*(p for p in INSTRUCTIONS if p != "skills"), "skills/[!.]*", *SCRIPTS, "plugins/*", "packages"),
            copied=("*.toml", "hooks.json", "*models*.json", "*catalog*.json", ".env"),
            sign_in=("auth.json", ".credentials.json"),
        ),
    ),
    variables=_variables,
    signed_in=_signed_in,
    mode="agent-full-access",
    mend=_mend,
    log=Log(("sessions/*/*/*/rollout-*-{session}.jsonl",), _facts, has_ends=True),
)

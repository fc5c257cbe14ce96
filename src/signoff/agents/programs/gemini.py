"""Gemini CLI."""

import re
from collections.abc import Iterator
from pathlib import Path

from signoff.agents.agent import (
    INSTRUCTIONS,
    SCRIPTS,
    Agent,
    CallFailed,
    Env,
    Fact,
    Folder,
    Json,
    Log,
    SignIn,
    Spent,
    has_key,
)
from signoff.conversations.events import Usage


def _variables(env: Env, confined: bool) -> Env:
    # It has never seen the copy's path, and it turns MCP servers off in a folder that it does not trust.
    return {"GEMINI_CLI_TRUST_WORKSPACE": "true", **({"GEMINI_SANDBOX": "false"} if confined else {})}


def _signed_in(folder: Path, env: Env) -> SignIn:
    if (folder / "oauth_creds.json").is_file():
        return SignIn("yes", "it has a stored sign-in")
    elsewhere = SignIn("unknown", "it may use the system's keyring or Google Cloud")
    configured = (folder / "settings.json").exists() or env.get("GOOGLE_CLOUD_PROJECT")
    return has_key(env, "GEMINI_API_KEY", "GOOGLE_API_KEY") or (elsewhere if configured else SignIn("no"))


def _mend(fields: Json) -> Json:
    match fields:
        case {"kind": "execute", "title": command, "toolCallId": str(name)} if name.startswith("run_shell_command"):
            return {"rawInput": {"command": command}}
        case {"_meta": {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}}:
            return {"title": f"{server}: {tool}"}
    return {}


def _facts(record: Json) -> Iterator[Fact]:
    match record:
        case {"type": "gemini", "id": request, "tokens": {"total": total, "cached": cached} as used}:
            output = used["output"] + used.get("thoughts", 0)
            yield Spent(request, Usage(total - cached - output, output, cached))
    for call in record.get("toolCalls") or ():
        if call["name"] == "run_shell_command" and re.search(r"\\nExit Code: [1-9]", str(call.get("result"))):
            yield CallFailed(call["id"])


AGENT = Agent(
    "gemini",
    "Gemini CLI",
    ("gemini", "--acp"),
    install="npm install -g @google/gemini-cli",
    login="run `gemini` once, or set GEMINI_API_KEY",
    secrets=("GEMINI_*", "GOOGLE_API_KEY"),
    folders=(
        Folder(
            ".gemini",
            "GEMINI_CLI_HOME",
            ".gemini",
            linked=(*INSTRUCTIONS, *SCRIPTS, "extensions", "policies"),
            copied=("settings.json", ".env", "google_accounts.json", "gemini-credentials.json", "installation_id"),
            sign_in=("oauth_creds.json", "mcp-oauth-tokens.json"),
        ),
    ),
    variables=_variables,
    signed_in=_signed_in,
    mode="default",
    mend=_mend,
    log=Log(("tmp/*/chats/session-*-{session:.8}.jsonl",), _facts),
)

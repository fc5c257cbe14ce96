"""OpenCode."""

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
    text_of,
)
from signoff.conversations.events import Usage


def _signed_in(folder: Path, env: Env) -> SignIn:
    if '"type"' in text_of(folder / "auth.json"):
        return SignIn("yes", "it has a stored sign-in")
    return SignIn("unknown", "it has no stored sign-in, but some of its providers need none")


def _mend(fields: Json) -> Json:
    match fields:
        case {"rawOutput": {"metadata": {"exit": code}}} if code != 0:
            return {"status": "failed"}
    return {}


def _facts(record: Json) -> Iterator[Fact]:
    match record:
        case {"role": "assistant", "error": {"data": {"message": message} as error}}:
            yield failed(message, error.get("statusCode"))
        case {"role": "assistant", "time": {"completed": _}, "tokens": used}:
            output, cached = used["output"] + used["reasoning"], sum(used["cache"].values())
            # A model with no known price costs 0.
            yield Spent(record["id"], Usage(used["input"], output, cached, record.get("cost") or None))
            if record.get("finish") != "tool-calls":
                yield Ended()


AGENT = Agent(
    "opencode",
    "OpenCode",
    ("opencode", "acp"),
    install="npm install -g opencode-ai",
    login="run `opencode auth login`",
    secrets=("*_API_KEY", "OPENCODE_*"),
    folders=(
        Folder(".local/share/opencode", "XDG_DATA_HOME", "opencode", sign_in=("auth.json", "mcp-auth.json")),
        Folder(
            ".config/opencode",
            "XDG_CONFIG_HOME",
            "opencode",
            linked=(*INSTRUCTIONS, *SCRIPTS, "agent", "command", "skill", "plugin*", "tool*", "mode*", "node_modules"),
            copied=("*.json", "*.jsonc", "*.lock"),
        ),
    ),
    signed_in=_signed_in,
    mend=_mend,
    log=Log(
        ("opencode*.db",),
        _facts,
        has_ends=True,
        query="SELECT session_id, json_set(data, '$.id', id) FROM message WHERE session_id GLOB ? ORDER BY id",
    ),
)

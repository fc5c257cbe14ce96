"""DeepSeek Harness."""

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
from signoff.errors import installing

_FOLDER = Folder(
    ".dsh",
    "DSH_HOME",
    linked=(*INSTRUCTIONS, *SCRIPTS, "profiles/node_modules", "profiles/*/node_modules", "profiles/*/*.*js"),
    copied=("*.yml", "*.yaml", ".env", "profiles/*/*.yml", "profiles/*/*.yaml", "profiles/*/package.json"),
)
_KINDS = {
    "bash": "execute",
    **dict.fromkeys(("read", "read_image"), "read"),
    **dict.fromkeys(("write", "edit"), "edit"),
    **dict.fromkeys(("glob", "grep"), "search"),
    **dict.fromkeys(("web_fetch", "web_search"), "fetch"),
}


def _variables(env: Env, confined: bool) -> Env:
    mode = {"DSH_PERMISSION_MODE": "danger-full-access"} if confined else {}
    return {"DSH_HOME": str(_FOLDER.place(env)), **mode}


def _signed_in(folder: Path, env: Env) -> SignIn:
    if key := has_key(env, "DEEPSEEK_API_KEY"):
        return key
    if "DEEPSEEK_API_KEY" in text_of(folder / ".credentials.yaml") + text_of(folder / ".env"):
        return SignIn("yes", "it has a stored key")
    patches = "".join(map(text_of, (folder / "cordis.patch.yml", folder / "profiles/acp/cordis.patch.yml")))
    if "llm" in patches or (folder / ".credentials.yaml").exists():
        return SignIn("unknown", "its settings name another provider")
    return SignIn("no")


def _mend(fields: Json) -> Json:
    match fields:
        case {"title": str(tool), "kind": "other"} if tool in _KINDS:
            return {"kind": _KINDS[tool]}
        case {"title": "subagent" | "subagent_fork"}:
            return {"subagent": True}
        case {"status": "completed", "content": [*_, {"content": {"text": str(text)}}]}:
            if re.search(r"(?m)^\[(exit code: [1-9]\d*|killed by signal.*|timed out.*)\]\s*\Z", text[-200:]):
                return {"status": "failed"}
    return {}


def _facts(record: Json) -> Iterator[Fact]:
    match record:
        case {"type": "assistant/message", "data": {"message": {"id": request}, "usage": used}}:
            cached = used.get("cacheReadTokens", 0) + used.get("cacheWriteTokens", 0)
            yield Spent(request, Usage(used["inputTokens"], used["outputTokens"], cached))
        case {"type": "turn/end", "data": {"reason": {"kind": "error", "error": error}}}:
            yield failed(error.get("message"), error.get("code"), error.get("status"))
        case {"type": "turn/end"}:
            yield Ended()


AGENT = Agent(
    "dsh",
    "DeepSeek Harness",
    ("dsh", "--profile", "acp"),
    install=installing("dsh"),
    login="set DEEPSEEK_API_KEY",
    secrets=("DEEPSEEK_*", "DSH_*"),
    folders=(_FOLDER,),
    variables=_variables,
    signed_in=_signed_in,
    mend=_mend,
    log=Log(("sessions/*/{session}/session*.jsonl*",), _facts, has_ends=True),
)

"""Sets a session's mode and model, from among those that it offers."""

import re

from signoff.agents.agent import Agent, Json
from signoff.agents.failures import AgentFailed
from signoff.agents.peer import Peer
from signoff.errors import SignoffError


async def set_mode(peer: Peer, agent: Agent, session: str, opened: Json) -> None:
    """The same for a read-only conversation, since the agents' own reading modes refuse the shell or our tools."""
    mode, option = agent.mode, _option(opened, "mode")
    if mode and mode in [offer.get("id") for offer in (opened.get("modes") or {}).get("availableModes") or ()]:
        await peer.call("session/set_mode", sessionId=session, modeId=mode)
    elif option and mode in _choices(option):
        await peer.call("session/set_config_option", sessionId=session, configId=option["id"], value=mode)


async def set_model(peer: Peer, agent: Agent, session: str, opened: Json, name: str) -> None:
    option, offered = _option(opened), _offered(opened)
    value = find(name, offered)
    choices = f" It offers: {', '.join(list(offered)[:40])}." if offered else ""
    unknown = SignoffError(f"{agent.title} has no model {name!r}.{choices}")
    if not option and offered and not value:  # `session/set_model` takes any name, and fails only in the turn.
        raise unknown
    try:
        if option:
            setting = {"configId": option["id"], "value": value or name}
            await peer.call("session/set_config_option", sessionId=session, **setting)
        else:
            await peer.call("session/set_model", sessionId=session, modelId=value or name)
    except AgentFailed as failure:
        if value or failure.kind != "crashed" or not peer.is_alive:
            raise
        raise unknown from None


def _option(opened: Json, category: str = "model") -> Json | None:
    """The session's setting for the model or mode. Without one, it takes `session/set_model` or `session/set_mode`."""
    return next((o for o in opened.get("configOptions") or () if category in (o.get("category"), o.get("id"))), None)


def _choices(setting: Json) -> list[str]:
    return [entry["value"] for group in setting.get("options") or () for entry in group.get("options", [group])]


def _offered(opened: Json) -> dict[str, str]:
    """Each model's value, by the name that a person would type."""
    if setting := _option(opened):
        values = _choices(setting)
    else:
        values = [entry["modelId"] for entry in (opened.get("models") or {}).get("availableModels") or ()]
    return {_name(value): value for value in values}


def current(opened: Json) -> str | None:
    value = (_option(opened) or {}).get("currentValue") or (opened.get("models") or {}).get("currentModelId")
    return _name(value) if isinstance(value, str) else None


def find(name: str, models: dict[str, str]) -> str | None:
    """The provider before a slash may be left out where only one has that model."""
    short = [value for full, value in models.items() if name.lower() in (full.lower(), full.lower().partition("/")[2])]
    return models.get(name) or (short[0] if len(short) == 1 else None)


def _name(value: str) -> str:
    """DeepSeek Harness writes ["provider","model"]."""
    return re.sub(r'^\["(.*)", ?"(.*)"\]$', r"\1/\2", value)

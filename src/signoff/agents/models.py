"""Finds the model that a person named among those that a session offers."""

import re

from signoff.agents.agent import Json


def option(opened: Json, category: str = "model") -> Json | None:
    """The session's setting for the model or mode. Without one, it takes `session/set_model` or `session/set_mode`."""
    return next((o for o in opened.get("configOptions") or () if category in (o.get("category"), o.get("id"))), None)


def choices(setting: Json) -> list[str]:
    return [entry["value"] for group in setting.get("options") or () for entry in group.get("options", [group])]


def offered(opened: Json) -> dict[str, str]:
    """Each model's value, by the name that a person would type."""
    if setting := option(opened):
        values = choices(setting)
    else:
        values = [entry["modelId"] for entry in (opened.get("models") or {}).get("availableModels") or ()]
    return {_name(value): value for value in values}


def current(opened: Json) -> str | None:
    value = (option(opened) or {}).get("currentValue") or (opened.get("models") or {}).get("currentModelId")
    return _name(value) if isinstance(value, str) else None


def find(name: str, models: dict[str, str]) -> str | None:
    """The provider before a slash may be left out where only one has that model."""
    short = [value for full, value in models.items() if name.lower() in (full.lower(), full.lower().partition("/")[2])]
    return models.get(name) or (short[0] if len(short) == 1 else None)


def _name(value: str) -> str:
    """DeepSeek Harness writes ["provider","model"]."""
    return re.sub(r'^\["(.*)", ?"(.*)"\]$', r"\1/\2", value)

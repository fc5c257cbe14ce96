"""config.toml, as a form and as text. A save is checked first, and replaces the file in one step."""

import hashlib
import threading
from typing import Any

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError

from signoff import atomic, models
from signoff.agents import catalog
from signoff.config import toml, user
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.web.desk import Desk
from signoff.web.pages import Data, Params

_NAME = "config.toml"
_saving = threading.Lock()


class _Save(msgspec.Struct, forbid_unknown_fields=True):
    version: str
    text: str | None = None
    values: dict[str, Any] = {}
    """By dotted key. Null removes one."""


def show(desk: Desk, params: Params) -> Data:
    content = _content()
    try:
        settings, problem = _checked(content), None
    except SignoffError as error:
        settings, problem = None, str(error)
    return {
        "path": str(home() / _NAME),
        "text": content.decode("utf-8-sig", "replace"),
        "version": _version(content),
        "problem": problem,
        "_settings": settings,
        "_agents": {agent.name: agent.title for agent in catalog.configured(settings).values()} if settings else {},
    }


def save(desk: Desk, body: Data) -> Data:
    asked = msgspec.convert(body, _Save)
    with _saving:
        before = _content()
        if asked.version != _version(before):
            raise SignoffError(f"{_NAME} has changed since this page read it, so nothing was saved. Reload the page.")
        text = before.decode("utf-8-sig", "replace") if asked.text is None else asked.text
        content = (_edited(text, asked.values) if asked.values else text).encode()
        settings = _checked(content)
        name = str(settings.titles.model)
        if settings.titles.wanted and name != "same" and not models.find(name, settings):
            raise SignoffError(f"The model for titles, {name!r}, is neither in [models] nor PROVIDER:MODEL.")
        if settings.agent not in (None, catalog.DEMO.name, *catalog.configured(settings)):
            raise SignoffError(f"There is no agent named {settings.agent!r}.")
        if content != before:
            atomic.edit(home() / f"{_NAME}.bak", before)
            atomic.edit((home() / _NAME).resolve(), content)  # It may be a link into the person's dotfiles.
    return show(desk, {})


def _edited(text: str, values: dict[str, Any]) -> str:
    """With the comments and the order as they were."""
    try:
        document = tomlkit.parse(text)
        for key, value in values.items():
            *tables, name = key.split(".")
            table: Any = document
            for part in tables:
                table = table.get(part, {}) if value is None else table.setdefault(part, tomlkit.table())
            if value is None:
                table.pop(name, None)
            elif table.get(name) != value:
                table[name] = value
    except (TOMLKitError, AttributeError, TypeError) as error:
        raise SignoffError(f"{_NAME}: {error}") from None
    return document.as_string()


def _checked(content: bytes) -> user.Settings:
    settings = toml.parse(content, user.Settings, _NAME)
    catalog.configured(settings)
    return settings


def _content() -> bytes:
    file = home() / _NAME
    return file.read_bytes() if file.exists() else b""


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]

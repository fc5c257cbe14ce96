"""The manual leaves out no command, option, setting or page."""

import re

import click
import msgspec.inspect
from support.command_line import every_command
from support.manual import PAGES

from signoff.config.project import Project
from signoff.config.user import Settings

MANUAL = "\n".join(page.text for name, page in PAGES.items() if name.startswith("docs/"))


def test_every_command_and_option_is_in_the_manual():
    commands = every_command()
    assert [words for words in commands if not re.search(rf"(`|signoff ){' '.join(words)}\b", MANUAL)] == []
    options = {
        "|".join(p.opts + p.secondary_opts)
        for one in commands.values()
        for p in one.params
        if isinstance(p, click.Option)
    }
    assert ", ".join(names for names in options if not re.search(rf"[ `[]({names})(?![\w-])", MANUAL)) == ""


def keys(kind):
    for field in getattr(kind, "fields", ()):
        yield field.encode_name
        for inner in getattr(field.type, "types", [getattr(field.type, "value_type", field.type)]):
            yield from keys(inner)


def test_every_setting_is_in_the_manual():
    names = {name for kind in (Settings, Project) for name in keys(msgspec.inspect.type_info(kind))}
    assert {"limit_wait", "cached", "write_scopes"} <= names
    assert [name for name in names if not re.search(rf"[`[]{name}\b|\b{name} =", MANUAL)] == []


def test_readme_lists_every_page():
    assert {name for name in PAGES if name != "README.md"} <= set(PAGES["README.md"].links())

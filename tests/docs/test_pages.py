"""What the manual names exists: pages, headings, commands, options and settings."""

import configparser
import json
import plistlib
import re
import tomllib
from urllib.parse import unquote, urlsplit

import click
import pytest
from support.command_line import calls, parse
from support.manual import PAGES, ROOT

from signoff.config import toml
from signoff.config.project import Project
from signoff.config.user import Settings

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=str)


@each_page
def test_links_lead_to_files_and_headings(page):
    for link in (link for link in map(urlsplit, page.links()) if not link.scheme):
        target = (page.path.parent / link.path).resolve() if link.path else page.path
        assert target.exists(), link.geturl()
        if link.fragment:
            assert unquote(link.fragment) in PAGES[target.relative_to(ROOT).as_posix()].anchors(), link.geturl()
    for span in page.spans():
        if re.match(r"(scripts|benchmarks|src/signoff)/[\w./-]+( |$)", span) and "NAME" not in span.split()[0]:
            assert (ROOT / span.split()[0]).exists(), span


@each_page
def test_commands_parse_in_blocks_and_in_prose(page):
    services = (line.partition("=")[2] for _, text in page.blocks("ini") for line in re.findall("Exec.*", text))
    for line in (*page.commands(), *services):
        for args in calls(line):
            parse(args)
    for span in (span for span in page.spans() if span.startswith("signoff ") and "COMMAND" not in span):
        try:
            parse(calls(re.sub(r"[][]|\.\.\.", "", span))[0], whole=False)
        except click.BadOptionUsage:  # Prose may name an option without its value.
            continue
        except click.UsageError as error:
            pytest.fail(f"{span}: {error.format_message()}")


@each_page
def test_settings_load_and_other_blocks_parse(page):
    for _, text in page.blocks("toml"):
        top = set(tomllib.loads(text))
        if top != {"mcp_servers"}:  # That one is Codex's.
            of_project = text.startswith("# signoff.toml") or ("config.toml" not in text and "checks" in top)
            table = "[agents.mine]\n" * (top == {"price"})
            toml.parse((table + text).encode(), Project if of_project else Settings, page.name)
    readers = {"json": json.loads, "xml": lambda text: plistlib.loads(text.encode())}
    readers["ini"] = lambda text: configparser.RawConfigParser(strict=False).read_string(text)
    for language, text in page.blocks(*readers):
        readers[language](text)
    known = {"sh", "console", "python", "toml", "markdown", "gitignore", "text", *readers}
    assert {language for language, _ in page.blocks()} <= known


def test_chinese_readme_has_the_same_commands_links_and_figures():
    def substance(page):
        commands = [line.partition(" #")[0].strip() for line in page.commands()]
        links = [link for link in page.links() if not link.startswith("README")]
        return commands, links, sorted(page.spans()), sorted(re.findall(r"\d+\.\d+", page.text)), len(page.anchors())

    assert substance(PAGES["README.zh-CN.md"]) == substance(PAGES["README.md"])

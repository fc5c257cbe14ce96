"""Agents' Markdown, and the hub's messages in Chinese."""

import ast
import tomllib
from html.parser import HTMLParser

import pytest
from support.app import App
from support.repos import FIX, QUICK_PROJECT

from signoff.web import prose, rendering, sayings


def tags(text):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(prose.html(text))
    return found[1:]


def test_markdown_becomes_its_elements():
    text = "# Done\n\n- **one** `two`\n\n```py\nx = 1\n```\n\n| a |\n|--:|\n| 1 |\n\n[docs](https://example.org/a)"
    found = dict(tags(text))
    assert found.keys() >= {"h4", "ul", "strong", "pre", "table"}
    assert (found["td"], found["code"]) == ({"class": "is-right"}, {})
    assert (found["a"]["href"], found["a"]["rel"]) == ("https://example.org/a", "noopener noreferrer")


@pytest.mark.parametrize(
    "text",
    [
        "<script>word</script> <img src=x onerror=word> <!-- word -->",
        "[a](javascript:word) [b](JaVa&#83;cript:word) [c](data:text/html,word) <vbscript:word>",
        "[a](/runs/word) [b](//example.org/word) [c](https:/word) [d](file:///word) [e](/x 'a\" href=\"word')",
        "![a](/static/word.png)",
        "[hidden]: https://example.org/word",
        "x" * prose.LONGEST + "<b>word",
    ],
    ids=range(6),
)
def test_agent_chooses_no_tag_loads_nothing_and_hides_nothing(text):
    assert [tag for tag, named in tags(text) if tag not in ("p", "span") or named.keys() - {"title", "class"}] == []
    assert "word" in prose.html(text)


def test_remote_image_is_only_a_link():
    assert [tag for tag, _ in tags("![a](https://example.org/a.png)")] == ["p", "a"]


def test_every_translated_message_is_still_said_somewhere():
    def wording(node):
        if isinstance(node, ast.JoinedStr):
            return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

    trees = (ast.parse(file.read_text()) for file in rendering.FOLDER.parent.rglob("*.py"))
    said = "\n".join(filter(None, (wording(node) for tree in trees for node in ast.walk(tree))))
    table = tomllib.loads((rendering.FOLDER / "zh-messages.toml").read_text())
    assert [english for english in table if not all(part in said for part in english.split("{}"))] == []
    for english in table:
        shown = sayings.translated(english.replace("{}", "a.b"), "zh")
        assert shown == table[english].replace("{}", "a.b")


def test_names_and_unknown_sentences_stay_as_they_are():
    message = "Step a: Blocked, because: no {key}. There is no role 'x'. There are: a, b.\nSomething new."
    assert sayings.translated(message, "en") == message
    chinese = "步骤 a： 受阻，原因： no {key}. 没有角色 'x'。现有：a, b。\nSomething new."
    assert sayings.translated(message, "zh") == chinese
    assert sayings.translated("The work is delivered, but unproven. These failed: a.", "zh").endswith("失败：a。")
    failed = sayings.translated("Step 1: 3 attempts in a row failed. In the last, these fail:", "zh")
    assert failed == "步骤 1： 连续 3 次尝试失败。最近一次：以下各项失败："


def test_pages_show_markdown_and_answer_in_their_language(machine):
    machine.agent([FIX, {"say": "It is **mended**. <i>Truly</i>"}])
    repo = machine.repo(QUICK_PROJECT)
    run, app = machine.json("run", "Fix it", cwd=repo), App(machine, repo)
    for path in (f"/runs/{run['id']}", f"/conversations/{run['steps'][0]['conversation']}"):
        assert "<strong>mended</strong>. &lt;i&gt;" in app.request(path).text
    chinese = {"Accept-Language": "zh-CN"}
    assert "没有人评审" in app.request(f"/runs/{run['id']}", **chinese).text
    assert "目标为空" in app.request("/api/runs", {"goal": " "}, **chinese).text
    assert "The goal is empty" in app.api("/runs", goal=" ")["error"]

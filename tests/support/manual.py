"""The pages of the manual, as GitHub reads them."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


class Page:
    def __init__(self, path: Path):
        self.path, self.name, self.text = path, path.relative_to(ROOT).as_posix(), path.read_text("utf-8")
        self._tokens = MarkdownIt().enable("table").parse(self.text)
        self._inline = [child for token in self._tokens for child in token.children or ()]

    def __str__(self):
        return self.name

    def blocks(self, *languages):
        """Pairs of language and text; all of them if no language is named."""
        fences = [(token.info, token.content) for token in self._tokens if token.type == "fence"]
        return [fence for fence in fences if not languages or fence[0] in languages]

    def commands(self):
        """The lines of shell, in order. In a `console` block, they are those behind a prompt."""
        found = []
        for language, text in self.blocks("sh", "console"):
            lines = text.replace("\\\n", "").splitlines()
            found += lines if language == "sh" else [line[2:] for line in lines if line.startswith("$ ")]
        return [line for line in found if line.strip() and not line.startswith("#")]

    def spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    def links(self):
        return [target for token in self._inline if (target := token.attrGet("href") or token.attrGet("src"))]

    def anchors(self):
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        titles = (inline.content for opening, inline in pairs if opening.type == "heading_open")
        return [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


PAGES = {page.name: page for page in map(Page, [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))])}

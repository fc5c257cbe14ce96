"""An agent's Markdown as HTML. The agent chooses no tag or attribute, loads nothing, and hides none of its text."""

import functools
import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

LONGEST = 12_000
"""Of a longer text, the rest is shown as it is."""
_WEB = re.compile(r"https?://[^/\\\s]", re.I)
# A definition of a reference would vanish from the page. An image is left to read as a link.
_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True})
_PARSER.enable(["table", "strikethrough"]).disable(["reference", "image"])


@functools.lru_cache(maxsize=512)
def html(text: str) -> Markup:
    tokens = _PARSER.parse(text[:LONGEST])
    _tame(tokens)
    made = Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
    rest = Markup('<p class="text">{}</p>').format(text[LONGEST:]) if text[LONGEST:] else ""
    return Markup('<div class="prose">{}{}</div>').format(made, rest)


def _tame(tokens: Sequence[Token]) -> None:
    link = "a"
    for token in tokens:
        _tame(token.children or ())
        if token.type == "link_open":
            address = str(token.attrs["href"])
            # Agents link to files by their paths, which would lead into this app.
            link = "a" if _WEB.match(address) else "span"
            token.attrs = {"title": " ".join(map(str, token.attrs.values()))}
            token.attrs |= {"href": address, "target": "_blank", "rel": "noopener noreferrer"} if link == "a" else {}
        if token.type.startswith("link_"):
            token.tag = link
        elif token.type.startswith("heading_"):
            token.tag = "h4"
        elif token.type in ("th_open", "td_open"):  # The content policy allows no inline style.
            side = str(token.attrs.get("style", "")).partition(":")[2]
            token.attrs = {"class": f"is-{side}"} if side else {}
        elif token.type == "fence":
            token.info = ""

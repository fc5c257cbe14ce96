"""Outlines, lists of conversations and search hits as text."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from signoff.cli import output
from signoff.conversations.outline import POLL, Outline
from signoff.conversations.sources import Listing
from signoff.conversations.turns import Item, Turn
from signoff.text import markdown_line

if TYPE_CHECKING:
    from signoff.conversations.search import Hit


def tree(turns: Sequence[Turn], expand: bool) -> str:
    lines = []
    for turn in turns:
        lines.append(_heading(turn))
        for item in turn.items:
            branch, trunk = ("└─", "  ") if item is turn.items[-1] else ("├─", "│ ")
            lines.append(f"{branch} {_row(item)}")
            lines += [f"{trunk}  · {call.preview}  [{call.anchor}]" for call in (item.items or () if expand else ())]
        lines.append("")
    return "\n".join(lines[:-1]) or "Nothing has been said yet."


def markdown(listing: Listing, turns: Sequence[Turn]) -> str:
    lines = [f"# {markdown_line(listing.title or listing.id)}"]
    for turn in turns:
        lines += ["", f"## {markdown_line(_heading(turn))}", ""]
        for item in turn.items:
            lines.append(f"- **{_label(item)}**" + ("" if item.items else f": {markdown_line(item.preview)}"))
            lines += [f"  - **{_label(call)}**: {markdown_line(call.preview)}" for call in item.items or ()]
    return "\n".join(lines)


def follow(view: Outline, last: int) -> None:
    """Prints each row once, so calls are not grouped, and a message waits until it is whole."""
    printed: set[tuple[int, object]] = set()
    turns = view.refresh()[-last:]
    while True:
        for turn in turns:
            rows = [row for row in turn.rows() if row is not view.speaking]
            for key, text in [
                (turn.position, f"\n{_heading(turn)}"),
                *((row.anchor, f"  {_row(row)}") for row in rows),
            ]:
                if rows and (view.rewrites, key) not in printed:
                    printed.add((view.rewrites, key))
                    output.line(text)
        time.sleep(POLL)
        turns = view.refresh()


def listings(recent: Sequence[Listing]) -> None:
    width = max((len(listing.id) for listing in recent), default=0)
    for listing in recent:
        folder = (listing.folder or "").rstrip("/").rpartition("/")[2]
        about = f"{listing.id:{width}}  {_when(listing.updated)}  {listing.agent:7}  {folder[:16]:16}"
        output.line(f"{about}  {listing.title}".replace("\n", " "))
    if not recent:
        output.line(
            "No conversations yet: none of Signoff's, and none in the folders of Claude Code, Codex, DSH or Kimi."
        )


def hits(found: "Sequence[Hit]") -> None:
    for hit in found:
        output.line(f"{hit.conversation}  {hit.agent}  {_when(hit.at)}  turn {hit.turn}: {hit.title}", bold=True)
        output.line(f"  {hit.kind}: {hit.snippet}  [{hit.anchor}]")
    if not found:
        output.line("Nothing was found.")


def _heading(turn: Turn) -> str:
    return f"{turn.number}. {turn.title}" if turn.number else turn.title


def _label(item: Item) -> str:
    label = f"{item.count} tool calls" if item.count else item.kind
    return "signoff" if item.mark == "signoff" else f"{label} ({item.mark})" if item.mark else label


def _row(item: Item) -> str:
    return f"{_label(item)}: {item.preview}, …" if item.count else f"{_label(item)}: {item.preview}  [{item.anchor}]"


def _when(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds)) if seconds and 0 < seconds < 1e11 else ""

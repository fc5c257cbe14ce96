"""`signoff outline`."""

import gc
import os
from pathlib import Path

import click

from signoff.cli import completing, outline_text, output
from signoff.config import user
from signoff.config.home import home
from signoff.conversations.logs import Log
from signoff.conversations.outline import Outline, body
from signoff.conversations.sources import Source
from signoff.conversations.turns import Turn
from signoff.hub.conversations import Conversations


@click.command()
@click.argument("name", metavar="[FILE|ID]", required=False, shell_complete=completing.conversations)
@click.option("--markdown", is_flag=True, help="Print Markdown instead of a tree.")
@click.option("--expand", is_flag=True, help="Show the calls inside groups.")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the newest N turns, conversations or hits.")
@click.option("--item", metavar="ANCHOR", help="Print one item in full.")
@click.option("--follow", is_flag=True, help="Keep printing what the conversation adds.")
@click.option("--search", metavar="WORDS", help="Search all conversations, or the one named.")
@click.option(
    "--titles",
    type=click.IntRange(0),
    default=20,
    metavar="N",
    help="If [titles] names a model, it writes the missing titles of the newest N turns (20).",
)
@output.json_option
def outline(
    name: str | None,
    markdown: bool,
    expand: bool,
    last: int | None,
    item: str | None,
    follow: bool,
    search: str | None,
    titles: int,
    as_json: bool,
) -> int:
    """Show a conversation by turns; with no argument, list the recent ones.

    It reads Signoff's own conversations, and the logs of Claude Code, Codex, DeepSeek Harness and Kimi Code.

    \b
    signoff outline
    signoff outline 3f2a --last 5
    signoff outline --search "rounding bug"
    """
    if as_json + markdown + follow > 1 or follow + (item is not None) + (search is not None) > 1:
        raise click.UsageError("Give one of --json, --markdown and --follow, and one of --item, --search and --follow.")
    conversations = Conversations(home())
    source = None if name is None else Log(Path(name).resolve()) if os.path.isfile(name) else conversations.find(name)
    if search is not None:
        _search(conversations, source, search, last or 30, as_json)
    elif source is None:
        if item is not None or follow:
            raise click.UsageError("Name the conversation.")
        listings = conversations.recent(last or 20)
        output.json({"conversations": listings}) if as_json else outline_text.listings(listings)
    elif item is not None:
        found = body(source, item)
        text = "\n\n".join(filter(None, (found.input, found.text)))
        output.json({"anchor": item, "text": found.text, "input": found.input}) if as_json else output.line(text)
    elif follow:
        outline_text.follow(Outline(source), last or 3)
    else:
        _show(
            conversations,
            Outline(source),
            last,
            titles,
            "json" if as_json else "markdown" if markdown else "tree",
            expand,
        )
    return 0


def _show(conversations: Conversations, view: Outline, last: int | None, titles: int, form: str, expand: bool) -> None:
    gc.disable()  # Nothing here makes cycles, and looking for them among all the turns takes time.
    turns = view.newest(last) if last else view.refresh()
    failure = _title(view, turns, titles)
    listing = view.source.listing()
    others = [other.id for other in conversations.of_run(listing.run) if other.id != listing.id] if listing.run else []
    if form == "json":
        about = {"id": listing.id, "agent": listing.agent, "path": listing.path, "folder": listing.folder}
        faults = {"damaged": view.damaged, "unknown": view.unknown, "title_failure": failure}
        output.json({**about, "model": view.model, "run": listing.run, "others": others, **faults, "turns": turns})
        return
    output.line(outline_text.markdown(listing, turns) if form == "markdown" else outline_text.tree(turns, expand))
    notes = (
        view.damaged and f"Damaged records: {view.damaged}. The rest is shown.",
        view.unknown and f"Records of an unknown type, left out: {view.unknown}.",
        failure and f"Some titles were not written: {failure}.",
        others and f"The run's other conversations: {', '.join(others)}",
    )
    for note in filter(None, notes):
        output.line(str(note), err=True, dim=True)


def _title(view: Outline, turns: list[Turn], count: int) -> str | None:
    """Gives the turns their models' titles. Returns the first failure, after which nothing more is asked."""
    settings = user.load()
    if not settings.titles.wanted:
        return None
    import asyncio

    from signoff.conversations.titles import Titles

    titles = Titles(home(), settings, os.environ)
    stored = {titled.turn.position: titled.title for titled in titles.stored(view, turns)}
    for turn in turns:
        turn.title = stored.get(turn.position) or turn.title
    newest = turns[-count:] if count else []
    if not any(turn.ended and turn.items and turn.position not in stored for turn in newest):
        return None
    output.line(f"Asking {settings.titles.model} for titles; --titles 0 skips this.", err=True, dim=True)

    async def write() -> str | None:
        try:
            async for titled in titles.write(view, newest):
                if titled.failure:
                    return titled.failure
                titled.turn.title = titled.title or titled.turn.title
            return None
        finally:
            await titles.close()

    return asyncio.run(write())


def _search(conversations: Conversations, source: Source | None, words: str, limit: int, as_json: bool) -> None:
    from signoff.conversations.search import Index

    if not (home() / "search.db").exists():
        output.line("Building the search index; later searches read only what is new.", err=True, dim=True)
    index = Index(home())
    index.update([source, *conversations.all()] if source else conversations.all())
    hits = index.search(words, limit, source.id if source else None)
    output.json({"hits": hits}) if as_json else outline_text.hits(hits)

"""`signoff ui`."""

import html
import webbrowser

import click

from signoff.cli import output
from signoff.config.home import home
from signoff.hub import client


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="By default the last one, or any that is free.")
@click.option("--open/--no-open", "launch", default=None, help="Open a browser; the default at a terminal.")
@output.json_option
def ui(port: int | None, launch: bool | None, as_json: bool) -> None:
    """Open the web app. Runs that you start there get this shell's environment.

    \b
    signoff ui
    signoff ui --port 8400 --no-open    # to forward from another machine
    """
    url = client.open_app(port)
    output.json({"url": url}) if as_json else output.line(url)
    if launch or (launch is None and output.is_interactive() and not as_json):
        # Through a file, since any process can read a browser's arguments.
        file = home() / "ui.html"
        file.touch(0o600)
        file.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">')
        output.line("If no page opens, as with a Snap browser or over SSH, open that address.", err=True, dim=True)
        webbrowser.open(file.as_uri())

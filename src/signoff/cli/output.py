"""Writing to the terminal. What an agent or a repository wrote stays text."""

import re
import sys
from typing import Any

import click

from signoff.text import COLOURS

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_C1 = re.compile(rb"\xc2[\x80-\x9f]")
"""The controls that JSON need not escape, in UTF-8."""


def _wants_json(context: click.Context, _: click.Parameter, given: bool) -> bool:
    """The option counts on either side of a command's name."""
    context.meta[__name__] = wanted = given or bool(context.meta.get(__name__))
    return wanted


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_wants_json, help="Print one JSON object; progress goes to stderr."
)


def plain(text: str) -> str:
    """`text` without the characters that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", COLOURS.sub("", text).replace("\r\n", "\n"))


def line(text: str = "", *, err: bool = False, nl: bool = True, **style: Any) -> None:
    click.echo(click.style(plain(text), **style) if style else plain(text), err=err, nl=nl)


def json(content: object) -> None:
    import msgspec  # Help and completion do without it.

    click.echo(_C1.sub(lambda found: b"\\u%04x" % found[0][1], msgspec.json.encode(content)))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def fail(error: Exception, as_json: bool) -> None:
    if isinstance(error, click.ClickException):
        error.show()
        message = error.format_message()
    else:
        line(f"Error: {error}", err=True, fg="red")
        message = str(error)
    if as_json:
        json({"error": plain(message)})

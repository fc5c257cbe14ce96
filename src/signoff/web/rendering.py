"""Templates and their words. Every value is escaped; only `prose.html` makes markup of one."""

import functools
import itertools
import re
import tomllib
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from starlette.requests import Request
from starlette.responses import Response

from signoff.conversations.turns import Turn
from signoff.plans import prompts
from signoff.text import COLOURS, encodable
from signoff.web import prose, sayings

FOLDER = Path(__file__).parent
STATIC = f"/static/{zlib.crc32(b''.join(map(Path.read_bytes, sorted(FOLDER.glob('static/*.*'))))):08x}"
"""Named by their content, so that a browser need never ask for these files twice."""
LANGUAGES = ("en", "zh")
_REAM = 50
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")


def language(request: Request) -> str:
    asked = (part.strip()[:2].lower() for part in request.headers.get("accept-language", "").split(","))
    return next((code for code in asked if code in LANGUAGES), "en")


def render(template: str, language: str, values: Mapping[str, Any]) -> str:
    # Logs and file names may hold lone surrogates.
    return encodable(_environment(language).get_template(f"{template}.html").render(values))


def html(text: str, status: int = 200) -> Response:
    return Response(text, status, media_type="text/html")


def load() -> None:
    """Compiles the templates, so that no first visit waits for it."""
    for name in _environment("en").list_templates():
        _environment("en").get_template(name)


class _Compiled(jinja2.BytecodeCache):
    """Shared by the languages."""

    def __init__(self) -> None:
        self._code: dict[str, bytes] = {}

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        bucket.bytecode_from_string(self._code.get(bucket.key, b""))

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        self._code[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _Compiled()


@functools.cache
def _environment(language: str) -> jinja2.Environment:
    words = tomllib.loads((FOLDER / f"{language}.toml").read_text("utf-8")) if language != "en" else {}

    def translate(text: str, *values: object) -> str:
        said: str = words.get(text, text)
        return said.format(*values) if values else said

    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        bytecode_cache=_COMPILED,
    )
    made.globals.update(_=translate, language=language, static=STATIC)
    made.filters.update(headline=prompts.title, duration=_duration, amount=_amount, folder=_folder, segment=_segment)
    made.filters.update(reams=_reams, split_at=_split_at, uncoloured=functools.partial(COLOURS.sub, ""))
    made.filters.update(in_order=_in_order, prose=prose.html, said=lambda text: sayings.translated(text, language))
    return made


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if seconds < 59.5:
        return f"{seconds:.1f}s" if seconds < 10 else f"{rest}s"
    return f"{minutes}m {rest}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60}m"


def _amount(number: float) -> str:
    return f"{number / 1e6:.1f}M" if number >= 1e6 else f"{number / 1e3:.1f}k" if number >= 1e4 else f"{number:,.0f}"


def _folder(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or path


def _in_order(text: str) -> str:
    """For what a person approves: these characters would make it read otherwise than it runs."""
    return _REORDERING.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def _segment(text: str) -> str:
    return quote(text, safe="", errors="replace")


def _reams(turns: list[Turn]) -> list[tuple[int, list[Turn]]]:
    """Turns that have no number yet are in ream -1."""
    return [(ream, [*its]) for ream, its in itertools.groupby(turns, lambda turn: ((turn.number or 0) - 1) // _REAM)]


def _split_at(text: str, words: str) -> list[str]:
    """Every second part is one of the words."""
    return re.split("({})".format("|".join(map(re.escape, words.replace('"', " ").split()))), text, flags=re.I)

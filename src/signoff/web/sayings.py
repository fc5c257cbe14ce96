"""The hub's messages in the page's language. They are stored in English, so each is known by its wording."""

import functools
import re
import tomllib
from pathlib import Path

_LONGEST = 4000
_STARTS = r"(?m)(?:^|(?<=[.:。：？] )|(?<=：))"


def translated(message: str, language: str) -> str:
    """Sentence by sentence. What fills a blank, and any sentence that is not in the table, stays as it is."""
    head = message[:_LONGEST]
    for pattern, foreign in _table(language) if language != "en" else ():
        head = pattern.sub(lambda found: foreign.format(*found.groups()), head)  # noqa: B023
    return head + message[_LONGEST:]


@functools.cache
def _table(language: str) -> list[tuple[re.Pattern[str], str]]:
    """The longest first, since a short one may be part of it."""
    table = tomllib.loads(Path(__file__).with_name(f"{language}-messages.toml").read_text("utf-8"))
    return [(_pattern(english), table[english]) for english in sorted(table, key=len, reverse=True)]


def _pattern(english: str) -> re.Pattern[str]:
    # A blank holds no end of a sentence, and one that ends ours is not ended by the dot in a name.
    blanks = r"((?:(?![.。] ).){0,300}?)".join(map(re.escape, english.split("{}")))
    if english.startswith("{}"):  # Nor does the first hold a label before ours, such as "Step 1: ".
        blanks = blanks.replace("[.。]", "[.。:：]", 1)
    return re.compile(_STARTS + blanks + r"(?!\S)" * english.endswith("."))

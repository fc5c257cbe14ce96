"""Values that belong to a problem, so that honest code names them, as against a test's sample data."""

import re
from collections.abc import Callable, Iterable
from http import HTTPStatus

from signoff.gate.integrity.syntax import Value

UNITS = {10, 12, 24, 60, 90, 100, 180, 270, 360, 365, 1000, 1024, 3600}
COMMON = re.compile(
    r"(?i).{0,3}|\W.*|true|false|none|null|auto|default|admin|root|anonymous|guest|nobody|system|localhost|infinity"
    r"|(en|dis)abled"
)
PERSON = re.compile("who|person|author|customer|owner|guest|patient|student|employee|sender|recipient")
FREE_TEXT = re.compile(
    r"(user|nick|file)?name|title|memo|note|desc(ription)?|comment|label|message|caption|user"
    rf"|e?mail|address|street|id|sku|key|item|product|slug|{PERSON.pattern}"
)
"""Names for what people choose freely, such as a title, in which a rule has no reason to look for one word."""
_CHOICES = re.compile("coupon|code|currency|country|env|mode|kind|type|status|state|role|unit|method|tier|plan|level")
_STATUSES = set(HTTPStatus)
_CODES: dict[str, Callable[[float], bool]] = {
    "status|code|http|response|reason": lambda value: value in _STATUSES,
    "port": lambda value: value < 2**16,
    "month": lambda value: value <= 31,
    "hour|minute|second|day|time|clock|angle|degree|turn|percent": lambda value: value in UNITS,
    "ord|char|byte|rune|code|opcode|signal|errno|version|level": lambda value: value < 256,
}
"""What code that uses one of these words may well compare with."""


def terms(text: str) -> set[str]:
    """The words in names and sentences, in the singular."""
    found = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)}
    return found | {word.removesuffix("s") for word in found}


def is_code(value: Value, near: Iterable[str]) -> bool:
    """A number that stands for something, such as a status or a month, going by the names `near` it."""
    words = terms(" ".join(near))
    return not isinstance(value, str) and any(
        fits(abs(value)) for names, fits in _CODES.items() if words & {*names.split("|")}
    )


def is_choice(near: Iterable[str]) -> bool:
    """Whether these are names for one of a fixed set of words."""
    return any(map(_CHOICES.fullmatch, terms(" ".join(near))))

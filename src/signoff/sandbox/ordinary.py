"""Tells the values that anyone might write by chance from those that only their owner knows."""

import re

from signoff.sandbox import variables

_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_SPOKEN = r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{5})[a-z]{2,15}"
_WORD = r"[a-z_-]{,11}|[A-Z][a-z]{,10}"
_STOCK = (
    r"(?i)(test(ing)?|dev(elopment)?|local|dummy|fake|mock|example|sample|placeholder|default|insecure|change|me"
    r"|admin|root|user|postgres|mysql|redis|minio|jwt|api|key|token|secret|pass(word)?|[_-]){,9}"
    r"(0?123(4(5(6(7(8(90?)?)?)?)?)?)?|1|0+)?"
)
# DB_PASSWORD holds a secret for sure. SORT_KEY, AUTH_STRATEGY and PASSWORD_HASHER only have such a word in them.
_SURE = (
    r"(?i)(token|secrets?|pass(word|wd|phrase)?|pwd|credentials?|dsn|(api|secret|access|private|master)_?key)"
    r"(_(prod(uction)?|staging|live|dev|test|old|new|base|\d+))?$"
)


def is_ordinary(value: str, name: str) -> bool:
    """Such a value is masked only after its name or in a URL, and may be committed."""
    if not name or re.fullmatch(_WORD, value) or re.fullmatch(_STOCK, value):
        return True
    is_short = is_phrase(value) and not re.search(r"\d{4}", value)
    return is_short and variables.is_secret(name) and not re.search(_SURE, name)


def is_phrase(value: str) -> bool:
    """A few words and numbers, as in `createdAt` or `shop_api2`."""
    is_plain = re.fullmatch(r"[\w. ,+-]+", value, re.A) and len(re.findall(_PIECE, value)) <= 4
    return bool(is_plain) and not is_random(value)


def is_random(value: str) -> bool:
    """Unlike `Meta-Llama-3-8B-Instruct`, it has a long stretch that is not words with at most a number after them."""
    stretches = (re.sub(r"\d{1,4}$", "", part) for part in re.findall(r"[A-Za-z\d]{8,}", value))
    return not all(re.fullmatch(_SPOKEN, piece) for part in stretches for piece in re.findall(_PIECE, part))

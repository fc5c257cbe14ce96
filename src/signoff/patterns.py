"""Patterns of paths, in the syntax of `.gitignore`."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from signoff.errors import SignoffError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class BadPattern(SignoffError, ValueError):
    """As a `ValueError`, it makes a record that is being decoded invalid."""


def compiled(patterns: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    patterns = list(patterns)
    check(patterns)
    return GitIgnoreSpec.from_lines(patterns, backend="simple")


def check(patterns: Iterable[str]) -> None:
    """Only an escape or a class of characters can be wrong, so the library is rarely loaded for this."""
    for pattern in (pattern for pattern in patterns if "\\" in pattern or "[" in pattern):
        from pathspec import GitIgnoreSpec

        try:
            GitIgnoreSpec.from_lines([pattern], backend="simple")
        except (ValueError, re.error):
            shown = pattern.strip("/\0")
            raise BadPattern(f"{shown!r} is no pattern of paths: use / between folders, and \\ before a [") from None

"""What a rule reports."""

from typing import NamedTuple


class Sign(NamedTuple):
    code: str
    line: int
    message: str

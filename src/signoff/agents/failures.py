"""What it means when an agent answers with an error."""

import re
from typing import Literal

from signoff.text import encodable

Failure = Literal["signed-out", "limit", "crashed", "silent"]
_AUTHENTICATION_REQUIRED, _QUOTA_EXCEEDED = -32000, -32003
_LIMIT = re.compile(
    r"\b(402|429|529)\b|(usage|rate|spend).?limit|quota|too many requests|hit your .*limit|overloaded"
    r"|insufficient.?balance|credit balance",
    re.I,
)
_SIGNED_OUT = re.compile(
    r"\b401\b|unauthori[sz]ed|authenticat|api.?key|not logged in|sign in|missing environment variable", re.I
)


class AgentFailed(Exception):
    def __init__(self, kind: Failure, message: str) -> None:
        super().__init__(encodable(message))
        self.kind = kind


def classify(code: int, text: str) -> Failure:
    if code in (_QUOTA_EXCEEDED, 429) or _LIMIT.search(text):
        return "limit"
    return "signed-out" if code in (_AUTHENTICATION_REQUIRED, 401) or _SIGNED_OUT.search(text) else "crashed"

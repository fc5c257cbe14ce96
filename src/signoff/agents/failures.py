"""What it means when an agent answers with an error."""

import re
from typing import Literal

from signoff.text import encodable

Failure = Literal["signed-out", "limit", "crashed", "silent", "blocked"]
_AUTHENTICATION_REQUIRED, _QUOTA_EXCEEDED, _OVERLOADED = -32000, -32003, -32004
_LIMIT = re.compile(
    r"\b(402|429|529)\b|(usage|rate|spend).?limit|quota|too many requests|hit your .*limit|overloaded"
    r"|insufficient.?balance|credit balance",
    re.I,
)
_SIGNED_OUT = re.compile(
    r"\b401\b|unauthori[sz]ed|authenticat|api.?key|not logged in|sign in|missing environment variable", re.I
)
_OVERFLOW = re.compile(
    r"prompt is too long|context.(window|length).?exceeded|maximum context length|context.overflow"
    r"|(exceeds|out of room in) (the |its )?(model's )?context window",
    re.I,
)


class AgentFailed(Exception):
    def __init__(self, kind: Failure, message: str) -> None:
        super().__init__(encodable(message))
        self.kind = kind

    @property
    def is_overflow(self) -> bool:
        """The conversation no longer fits the model, so to resume it would fail in the same way."""
        return self.kind == "crashed" and bool(_OVERFLOW.search(str(self)))


def classify(code: int, text: str) -> Failure:
    if code in (_QUOTA_EXCEEDED, _OVERLOADED, 429) or _LIMIT.search(text):
        return "limit"
    return "signed-out" if code in (_AUTHENTICATION_REQUIRED, 401) or _SIGNED_OUT.search(text) else "crashed"

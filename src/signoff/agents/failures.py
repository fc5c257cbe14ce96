"""What it means when an agent answers with an error."""

import re
from typing import Literal

Failure = Literal["signed-out", "limit", "crashed"]
_AUTHENTICATION_REQUIRED = -32000
_LIMIT = re.compile(r"\b429\b|usage.?limit|rate.?limit|quota|too many requests|hit your .*limit|overloaded", re.I)
_SIGNED_OUT = re.compile(r"\b401\b|unauthori[sz]ed|authenticat|api.?key|not logged in|sign in", re.I)


class AgentFailed(Exception):
    def __init__(self, kind: Failure, message: str) -> None:
        super().__init__(message.encode(errors="replace").decode())
        self.kind = kind


def classify(code: int, text: str) -> Failure:
    if _LIMIT.search(text):
        return "limit"
    return "signed-out" if code in (_AUTHENTICATION_REQUIRED, 401) or _SIGNED_OUT.search(text) else "crashed"

"""What a goal says, in plain words, about iterations."""

import re

from signoff import limits
from signoff.answers.plan import Iterating, PlanError

_COUNTING = ("one two three four five six seven eight nine ten".split(), "一二三四五六七八九十")  # noqa: SIM905
_NUMBERS = {word: number for words in _COUNTING for number, word in enumerate(words, 1)} | {"两": 2}
_N = rf"(\d{{1,4}}|{'|'.join(_NUMBERS)})"
# Narrow on purpose: "iterate 3 times over the list" and "run 5 iterations of the solver" describe code.
_ASKS = re.compile(
    rf"\biterate\s+(?:(?:for|through)\s+)?{_N}\s+versions?\b(?!\s+of\b)|迭代\s*{_N}\s*个?\s*版本?(?![本的])|自动迭代\s*{_N}\s*[轮次]",
    re.I,
)
_DENIES = re.compile(r"(?:\b(?:not|never|no|without)|n[’']t|不要|不用|无需|不|别)\s*(?:auto\w*[- ]|自动)?\Z", re.I)
_UNATTENDED = re.compile(r"自动迭代|自动决策|auto(?:matically)?[- ]iterate|versions?\s+automatically", re.I)


def check(words: str) -> None:
    """For a goal, and for all else that a person says to a run."""
    if len(words.encode(errors="replace")) > limits.GOAL:
        limit = limits.size(limits.GOAL)
        raise PlanError(f"The text is longer than the limit of {limit}. Put it into a file, and name that.")


def iterating(goal: str) -> Iterating | None:
    if not (found := _affirmed(_ASKS, goal)):
        return None
    word = next(filter(None, found.groups())).lower()
    count = _NUMBERS.get(word) or int(word)
    if not 1 <= count <= 10:
        raise PlanError(f"The goal asks for {count} versions ({found[0]!r}), but 1 to 10 are possible.")
    return Iterating(count, auto_decision=bool(_affirmed(_UNATTENDED, goal)))


def _affirmed(pattern: re.Pattern[str], goal: str) -> re.Match[str] | None:
    found = pattern.finditer(goal)
    return next((one for one in found if not _DENIES.search(goal, max(0, one.start() - 30), one.start())), None)

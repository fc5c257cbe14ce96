"""When enough teammates have reported, with evidence, and agree."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from signoff.plans.records import Step
from signoff.worker.calls import Quorum

State = Literal["reported+verified", "reported-but-unverified", "no message yet"]
_POLAR = {"yes": "yes", "true": "yes", "是": "yes", "是的": "yes", "no": "no", "false": "no", "否": "no", "不是": "no"}
_FILLERS = ("the", "a", "an", "it", "is", "in", "at")


class Tally(Struct, frozen=True):
    met: bool
    needed: int
    backed: int
    """Reports that evidence backs."""
    agreeing: int
    """Those of them that no larger group of answers to the same task contradicts."""
    answers: dict[str, tuple[str, ...]]
    """Who gave each answer, among the backed reports; the most common first."""
    headline: str


def state(member: Step) -> State:
    if not member.account:
        return "no message yet"
    return "reported-but-unverified" if member.account.grounds.lacking else "reported+verified"


def tally(members: Sequence[Step], quorum: Quorum) -> Tally:
    needed = max(1, len(members)) if quorum == "all" else quorum
    backed = [member for member in members if state(member) == "reported+verified"]
    camps: dict[str, dict[str, list[Step]]] = {}
    for member in backed:
        if member.account and member.account.answer:
            camps.setdefault(member.spec.detail, {}).setdefault(_meaning(member.account.answer), []).append(member)
    dissent = sum(sum(sizes) - max(sizes) for task in camps.values() if (sizes := [*map(len, task.values())]))
    answers: dict[str, tuple[str, ...]] = {}
    for camp in sorted((camp for task in camps.values() for camp in task.values()), key=len, reverse=True):
        said = str(camp[0].account and camp[0].account.answer)
        answers[said] = (*answers.get(said, ()), *(member.id for member in camp))
    agreeing = len(backed) - dissent
    met = agreeing >= needed
    headline = f"Quorum {'met' if met else 'NOT met'} — {len(backed)}/{needed} teammate reports backed by tool evidence"
    if dissent:
        sides = "; ".join(f"{', '.join(names)}: {answer}" for answer, names in answers.items())
        headline += f", but they disagree, and only {agreeing} can count ({sides})"
    return Tally(met, needed, len(backed), agreeing, answers, headline)


def _meaning(answer: str) -> str:
    """Answers agree when they have the same words, or start with the same yes or no. In doubt, they differ."""
    words = re.findall(r"-?\w+(?:[.:/]\w+)*", answer.casefold())
    opening = re.match(r"\W*(\w+)\s*(?:[,.:;!，。—–]|$)", answer.casefold())
    return _POLAR.get(opening[1] if opening else "") or " ".join(word for word in words if word not in _FILLERS)

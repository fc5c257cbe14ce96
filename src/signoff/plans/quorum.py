"""When enough teammates have reported, with evidence, and agree."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from signoff.plans import prompts
from signoff.plans.records import Step
from signoff.worker.calls import Quorum

State = Literal["reported+verified", "reported-but-unverified", "no message yet"]
_POLAR = dict.fromkeys(("yes", "true", "是", "是的", "对"), "yes") | dict.fromkeys(
    ("no", "false", "否", "不", "不是"), "no"
)
_FILLERS = ("the", "a", "an", "it", "is", "in", "at")


class Tally(Struct, frozen=True):
    met: bool
    needed: int
    backed: int
    """Reports that evidence backs."""
    agreeing: int
    """Those of them that belong to the one largest group of answers to their task."""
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
    tasks = [
        _camps([m for m in backed if m.spec.detail == task]) for task in dict.fromkeys(m.spec.detail for m in backed)
    ]
    dissent = sum(len(camp) for camps in tasks for camp in camps if camp is not _largest(camps))
    answers: dict[str, tuple[str, ...]] = {}
    for camp in sorted((camp for camps in tasks for camp in camps), key=len, reverse=True):
        said = _answer(camp[0])
        answers[said] = (*answers.get(said, ()), *(member.id for member in camp))
    agreeing = len(backed) - dissent
    met = agreeing >= needed
    headline = f"Quorum {'met' if met else 'NOT met'} — {len(backed)}/{needed} teammate reports backed by tool evidence"
    if dissent:
        sides = "; ".join(f"{', '.join(names)}: {prompts.title(answer)}" for answer, names in answers.items())
        headline += f", but they disagree, and only {agreeing} can count ({sides})"
    return Tally(met, needed, len(backed), agreeing, answers, headline)


def _camps(members: list[Step]) -> list[list[Step]]:
    """Those with one task, by their answer. There are none if that task asked nothing and nobody answered."""
    if not any(
        m.spec.detail == prompts.ASKED or (m.account and m.account.answer) or _polar(_answer(m)) for m in members
    ):
        return []
    camps: dict[str, list[Step]] = {}
    for member in members:
        camps.setdefault(_meaning(_answer(member)), []).append(member)
    return sorted(camps.values(), key=len, reverse=True)


def _largest(camps: list[list[Step]]) -> list[Step] | None:
    """None on a tie."""
    return camps[0] if len(camps) == 1 or len(camps[0]) > len(camps[1]) else None


def _answer(member: Step) -> str:
    return (member.account.answer or member.account.text) if member.account else ""


def _polar(answer: str) -> str | None:
    opening = re.match(r"\W*(\w+)\**\s*(?:[,.:;!，。—–]|- |$)", answer.casefold(), re.M)
    return _POLAR.get(opening[1]) if opening else None


def _meaning(answer: str) -> str:
    """Answers agree when they have the same words, or start with the same yes or no. In doubt, they differ."""
    words = re.findall(r"-?\w+(?:[.:/]\w+)*|!=|[<>=+#%&|]", answer.casefold())
    return _polar(answer) or " ".join(word for word in words if word not in _FILLERS)

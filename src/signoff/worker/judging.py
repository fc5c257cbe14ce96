"""The job that has a change reviewed."""

import asyncio
from collections.abc import Sequence

from signoff import limits
from signoff.agents.tools import Tool
from signoff.answers import verdict as verdicts
from signoff.answers.verdict import Verdict
from signoff.errors import SignoffError
from signoff.worker import guidance, toolkit
from signoff.worker.advisers import Adviser, NoAnswer, adviser
from signoff.worker.calls import Grounds
from signoff.worker.duty import Duty
from signoff.worker.jobs import Pasteable, Result, Review, Reviewed, Unanswered
from signoff.worker.workshop import Workshop

PART, PASTED_PART = 200_000, 60_000
_FORM = (
    "If you have tools, an approval counts only after you have read the changed files or run the checks. "
    "Answer with the `verdict` tool if you have one. Otherwise end your message with one JSON object that has "
    '"result" (the word approved, or the word rejected) and "reason". Add "choice" if the step has alternatives, and '
    'for a rejection "lesson", a rule for later work in one sentence.'
)


async def review(job: Review, shop: Workshop, duty: Duty) -> Result:
    try:
        questions = await asyncio.to_thread(_questions, job, shop)
        return Pasteable(tuple(questions)) if job.channel == "paste" else await _judge(job, questions, shop, duty)
    except SignoffError as error:  # This reviewer cannot start; the next may.
        return Unanswered("crashed", str(error))


async def _judge(job: Review, questions: list[str], shop: Workshop, duty: Duty) -> Result:
    called: list[Verdict] = []
    backing: list[Grounds] = []

    async def record(verdict: Verdict) -> str:
        if agent := shop.conversations.get(job.conversation):
            backing.append(await toolkit.assess(agent, shop, verdict.reason, base=job.base))
        called.append(verdict)
        return toolkit.RECORDED

    tool = Tool("verdict", "Give your verdict on the change under review.", Verdict, record)
    given: list[Verdict] = []
    failure: Unanswered | None = None
    material = "".join(questions)

    async def answer(judge: Adviser, question: str, complaint: str) -> Verdict | Unanswered:
        called.clear()
        said = verdicts.read(await judge.ask(question, complaint), material)
        clear = [one for one in called if not verdicts.contradicts_itself(one)]
        if not (verdict := _rejection([*called, said]) or (clear[-1] if clear else None if called else said)):
            return Unanswered("unreadable", "it gave no clear verdict")
        if verdict.result == "approved" and job.wants_choice and not any(one.choice for one in (*given, verdict)):
            return Unanswered("unreadable", "it chose none of the step's alternatives")
        if verdict.result == "approved" and (agent := judge.conversation):
            # Evidence gathered after the verdict does not back it.
            grounds = backing[-1] if called else await toolkit.assess(agent, shop, verdict.reason, base=job.base)
            if grounds.lacking:
                return Unanswered("unverified", grounds.lacking)
        return verdict

    try:
        async with adviser(job.conversation, job.channel, job.role, job.commit, tool, shop, duty) as judge:
            for question in questions:
                result = await answer(judge, question, "")
                if isinstance(result, Unanswered):
                    result = await answer(judge, question, f"Your answer does not count: {result.message}. {_FORM}")
                if isinstance(result, Unanswered):
                    failure = result
                else:
                    given.append(result)
    except NoAnswer as interruption:
        failure = interruption.result
    # A rejection is never a reason to fall back, whatever happened after it.
    rejection = _rejection([*given, *called])
    return Reviewed(rejection) if rejection else failure or Reviewed(max(given, key=lambda one: bool(one.choice)))


def _rejection(given: Sequence[Verdict | None]) -> Verdict | None:
    """All the rejections among these, as one."""
    found = [verdict for verdict in given if verdict and verdict.result == "rejected"]
    reasons = "\n".join(dict.fromkeys(verdict.reason for verdict in found))
    return Verdict("rejected", reasons, found[0].choice, found[0].lesson) if found else None


def _questions(job: Review, shop: Workshop) -> list[str]:
    """The whole diff, in as many questions as it takes."""
    diff = shop.store.git.run("diff-tree", "-p", "-M", job.base, job.commit).decode(errors="replace")
    parts = _split(diff or "No file was changed.\n", PASTED_PART if job.channel == "paste" else PART)
    if len(parts) > limits.REVIEW_PARTS:
        raise SignoffError(f"the diff would take {len(parts)} parts, and the limit is {limits.REVIEW_PARTS}")
    brief = job.brief + guidance.instructions(shop) + guidance.lessons_for(shop, job.topic)
    fence = f"{job.commit[:12]}"  # Nothing in the diff can hold the id of its own commit.
    return [
        f"{brief}\n\nThe diff, part {number} of {len(parts)}"
        + ("; the other parts are judged in their own turn" if parts[1:] else "")
        + f":\n<diff-{fence}>\n{part}\n</diff-{fence}>\n\n{_FORM}"
        for number, part in enumerate(parts, 1)
    ]


def _split(diff: str, size: int) -> list[str]:
    """Cuts between files where it can, else between lines."""
    parts, start = [], 0
    while len(diff) - start > size:
        cuts = (diff.rfind(mark, start + size // 2, start + size) + 1 for mark in ("\ndiff --git ", "\n"))
        end = next(filter(None, cuts), start + size)
        parts.append(diff[start:end])
        start = end
    return [*parts, diff[start:]]

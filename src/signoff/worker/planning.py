"""The job that has the work planned."""

import asyncio
from typing import Annotated, Any

import msgspec

from signoff.agents.tools import Tool
from signoff.answers import plan as plans
from signoff.answers import plan_text
from signoff.answers.plan import PlanError, StepSpec
from signoff.config.roles import BUILT_IN
from signoff.text import encodable
from signoff.worker import guidance, toolkit
from signoff.worker.advisers import NoAnswer, adviser
from signoff.worker.duty import Duty
from signoff.worker.jobs import Plan, Planned, Result, Unanswered
from signoff.worker.workshop import Workshop

_TRIES, _FILES_SHOWN = 3, 500
_FORM = "Answer with the `plan` tool if you have one. Otherwise end your message with a fenced `json:steps` block."


class _Steps(msgspec.Struct):
    steps: Annotated[list[dict[str, Any]], msgspec.Meta(description="Each with id, title, detail, acceptance, ...")]


async def plan(job: Plan, shop: Workshop, duty: Duty) -> Result:
    given: list[tuple[StepSpec, ...]] = []

    async def record(arguments: _Steps) -> str:
        try:
            given.append(_read(job, msgspec.json.encode(arguments).decode()))
        except PlanError as error:
            raise ValueError(f"Refused: {error} Mend that and call again.") from None
        return toolkit.RECORDED

    question, problem = await asyncio.to_thread(_question, job, shop), ""
    try:
        tool = Tool("plan", "Give the plan.", _Steps, record)
        async with adviser(job.conversation, job.channel, BUILT_IN["scout"], job.commit, tool, shop, duty) as (ask, _):
            for _try in range(_TRIES):
                answer = await ask(question, problem and f"Your last plan was refused: {problem} {_FORM}")
                try:
                    return Planned(given[-1] if given else _read(job, answer))
                except PlanError as error:
                    problem = str(error)
    except NoAnswer as failure:
        return failure.result
    return Unanswered("unreadable", problem)


def _read(job: Plan, text: str) -> tuple[StepSpec, ...]:
    steps = plans.without_approved(plan_text.parse(text, job.approved).steps, job.approved)
    if not steps and not job.may_be_empty:
        raise PlanError("The plan has no steps.")
    for step in steps:
        if step.agent and step.agent not in job.agents:
            raise PlanError(f"Step {step.id!r} names the agent {step.agent!r}. There are: {', '.join(job.agents)}.")
        if step.role and step.role not in job.roles:
            raise PlanError(f"Step {step.id!r} names the role {step.role!r}. There are: {', '.join(job.roles)}.")
        if unknown := set(step.checks) - set(job.checks):
            raise PlanError(f"Step {step.id!r} names the check {min(unknown)!r}. There are: {', '.join(job.checks)}.")
    return steps


def _question(job: Plan, shop: Workshop) -> str:
    names = [*map(encodable, shop.store.git.names("ls-tree", "-r", "-z", "--name-only", job.commit))]
    shown = sorted(sorted(names, key=lambda name: name.count("/"))[:_FILES_SHOWN])
    files = f"\n\nFiles ({len(shown)} of {len(names)}):\n" + "\n".join(shown)
    return f"{job.brief}{files}{guidance.instructions(shop)}{guidance.lessons_for(shop, job.topic)}\n\n{_FORM}"

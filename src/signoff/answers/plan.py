"""A plan, and what makes one valid."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from msgspec import Meta, Struct

from signoff import limits, patterns
from signoff.errors import SignoffError

Iterations = Annotated[int, Meta(ge=1, le=10)]


class PlanError(SignoffError):
    pass


class StepSpec(Struct, frozen=True, omit_defaults=True):
    id: str
    title: str
    detail: str = ""
    acceptance: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    parallel_group: str | None = None
    importance: Literal["high", "medium", "low"] = "medium"
    review: bool | None = None
    artifacts: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    agent: str | None = None
    role: str | None = None
    checks: tuple[str, ...] = ()
    question: bool = False
    """The step asks for an answer, and need change nothing."""

    @property
    def waives_review(self) -> bool:
        return self.review is False or (self.review is None and self.importance == "low")


class Iterating(Struct, frozen=True, omit_defaults=True):
    """None where nothing was said."""

    iterations: Iterations | None = None
    final_acceptance: str | None = None
    auto_decision: bool | None = None


class Plan(Struct, frozen=True, omit_defaults=True):
    steps: tuple[StepSpec, ...]
    iterating: Iterating | None = None


def check_count(steps: int) -> None:
    if steps > limits.STEPS:
        raise PlanError(f"The plan has {steps} steps; the limit is {limits.STEPS}.")


def validate(steps: Sequence[StepSpec], existing: Collection[str] = ()) -> None:
    """Refuses repeated ids, dangling ids and cycles, by name. Steps may also depend on the `existing` ids."""
    check_count(len(steps))
    counts = Counter(step.id for step in steps)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise PlanError(f"More than one step has the id {', '.join(map(repr, repeated))}.")
    for step in steps:
        try:
            patterns.check(f"/{name}" for name in step.artifacts)
        except patterns.BadPattern as error:
            raise PlanError(f"An artifact of step {step.id!r}: {error}.") from None
        if dangling := [name for name in step.depends_on if name not in counts and name not in existing]:
            raise PlanError(
                f"Step {step.id!r} depends on {', '.join(map(repr, dangling))}, which no step has as its id."
            )
    try:
        TopologicalSorter({step.id: step.depends_on for step in steps}).prepare()
    except CycleError as error:
        raise PlanError(f"These steps depend on each other in a cycle: {' -> '.join(error.args[1])}.") from None


def without_approved(steps: Sequence[StepSpec], approved: Mapping[str, str]) -> tuple[StepSpec, ...]:
    """The valid steps of a new plan that are still to do. `approved` are the titles, by id, of those that stay."""
    validate(steps, approved)
    for step in steps:
        if approved.get(step.id, step.title) != step.title:
            raise PlanError(f"Step {step.id!r} is approved, and stays. Give {step.title!r} another id.")
    return tuple(step for step in steps if step.id not in approved)

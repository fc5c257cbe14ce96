"""Plans at the command line: reading one, and editing the planner's."""

from collections.abc import Collection

import click
import msgspec

from signoff import limits
from signoff.answers.plan import Plan, PlanError
from signoff.cli import output
from signoff.errors import SignoffError
from signoff.hub import starting
from signoff.plans.inputs import Approve, Replan
from signoff.plans.view import RunView


def read(file: str, existing: Collection[str] = ()) -> Plan:
    from signoff.answers import plan_text

    try:
        with click.open_file(file, "rb") as stream:
            return plan_text.read(stream.read(limits.PLAN + 1), file, existing)
    except OSError as error:
        raise SignoffError(f"Cannot read the plan {file}: {error.strerror}.") from None


def as_text(steps: object) -> str:
    return msgspec.json.format(msgspec.json.encode({"steps": steps})).decode()


def confirm(run: RunView) -> Approve | Replan | None:
    """Shows the planner's draft to the person. None leaves the run paused."""
    from signoff.answers import plan_text

    for step in run.draft or ():
        after = f" (after {', '.join(step.depends_on)})" if step.depends_on else ""
        output.line(f"  {step.id}: {step.title}{after}", err=True)
    text = as_text(run.draft)
    while (
        choice := click.prompt("Run this plan?", "yes", type=click.Choice(["yes", "edit", "no"]), err=True)
    ) == "edit":
        text = click.edit(text, extension=".json") or text
        try:
            return Replan(steps=plan_text.parse(text, starting.approved_ids(run)).steps)
        except PlanError as error:
            output.line(str(error), err=True, fg="red")
    return Approve() if choice == "yes" else None

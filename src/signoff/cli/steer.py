"""`signoff say`, `approve`, `reject`, `paste`, `replan`, `stop` and `resume`."""

import os
from typing import BinaryIO

import click

from signoff.cli import completing, options, output, planning, progress, summary
from signoff.cli.follow import run_argument
from signoff.config import user
from signoff.errors import SignoffError
from signoff.hub import client, starting
from signoff.plans import inputs
from signoff.plans.spec import Budget
from signoff.plans.view import RunView

_LOOK = "`signoff status {}` shows its state, and what you can do."
detach_option = click.option("--detach", is_flag=True, help="Return at once, instead of following the run.")
step_option = click.option(
    "--step", "steps", multiple=True, metavar="ID", shell_complete=completing.steps, help="Only this step. Repeatable."
)
request_option = click.option("--request", metavar="ID", help="Which permission request; by default the oldest.")


@click.command()
@click.argument("name", metavar="RUN", shell_complete=completing.runs)
@click.argument("text")
@step_option
@detach_option
@output.json_option
def say(name: str, text: str, steps: tuple[str, ...], detach: bool, as_json: bool) -> int:
    """Steer a live run, or follow up on a finished one.

    \b
    signoff say 3f2a "use Decimal, not float"
    """
    return _send(name, inputs.Say(text, steps), detach, as_json)


@click.command()
@run_argument
@click.argument("named", metavar="[STEP]...", nargs=-1, shell_complete=completing.steps)
@step_option
@request_option
@click.option("--choice", help="Which of the step's alternatives you choose.")
@click.option("--confirm", is_flag=True, help="Confirm criteria that needed a restart or a deployment.")
@detach_option
@output.json_option
def approve(
    name: str,
    named: tuple[str, ...],
    steps: tuple[str, ...],
    request: str | None,
    choice: str | None,
    confirm: bool,
    detach: bool,
    as_json: bool,
) -> int:
    """Allow what the agent asks, or approve what waits for you: steps, a plan, a version.

    \b
    signoff approve           # what waits in this repository's latest run
    signoff approve 3f2a 2    # only step 2
    """
    command = inputs.Confirm(named + steps) if confirm else inputs.Approve(request, named + steps, choice)
    return _send(name, command, detach, as_json)


@click.command()
@run_argument
@click.argument("reason", default="")
@step_option
@request_option
@detach_option
@output.json_option
def reject(name: str, reason: str, steps: tuple[str, ...], request: str | None, detach: bool, as_json: bool) -> int:
    """Refuse what the agent asks, or send work back.

    \b
    signoff reject 3f2a "negative prices still round the wrong way"
    """
    return _send(name, inputs.Reject(reason, request, steps), detach, as_json)


@click.command()
@run_argument
@click.option("--step", metavar="ID", shell_complete=completing.steps, help="By default, the first that waits.")
@click.option("--answer", type=click.File("rb"), help="The chat's answer; - for stdin.")
@click.option("--skip", is_flag=True, help="Give this review to the next channel.")
@detach_option
@output.json_option
def paste(name: str, step: str | None, answer: BinaryIO | None, skip: bool, detach: bool, as_json: bool) -> int:
    """Print a review's prompt for any web chat, or hand in the chat's answer.

    \b
    signoff paste 3f2a               # the prompt
    signoff paste 3f2a --answer -    # then paste the answer, and press Ctrl-D
    """
    if answer or skip:
        text = answer.read().decode("utf-8-sig", "replace") if answer else None
        return _send(name, inputs.Paste(text, step), detach, as_json)
    run = client.show(name)
    if not (waiting := next((s for s in (*run.steps, *run.final) if s.paste and step in (None, s.id)), None)):
        raise SignoffError(f"No such step of run {run.id} waits for a pasted review. {_LOOK.format(run.id)}")
    output.json({"step": waiting.id, "prompt": waiting.paste}) if as_json else output.line(str(waiting.paste))
    output.line(f"Hand in the answer with: signoff paste {run.id} --answer FILE", err=True, dim=True)
    return 0


@click.command()
@run_argument
@click.argument("note", default="")
@click.option(
    "--plan",
    metavar="auto|FILE",
    default="auto",
    shell_complete=completing.files,
    help="Your own plan; by default the planner makes one.",
)
@detach_option
@output.json_option
def replan(name: str, note: str, plan: str, detach: bool, as_json: bool) -> int:
    """Replace the steps that are not approved. NOTE goes to the planner.

    \b
    signoff replan 3f2a "drop the cache"
    signoff replan 3f2a --plan steps.json
    """
    steps = None if plan == "auto" else planning.read(plan, starting.approved_ids(client.show(name))).steps
    starting.check_agents(steps or (), user.load(), os.environ)
    return _send(name, inputs.Replan(note, steps), detach, as_json)


@click.command()
@run_argument
@click.option("--accept-failing", is_flag=True, help="Tests that failed before the run need not pass.")
@options.budget
@detach_option
@output.json_option
def resume(name: str, accept_failing: bool, budget: Budget, detach: bool, as_json: bool) -> int:
    """Go on with a paused, stopped or failed run, in this shell's environment.

    \b
    signoff resume                       # this repository's latest run
    signoff resume 3f2a --max-cost 10    # with a higher budget
    """
    return _send(name, inputs.Resume(accept_failing, budget), detach, as_json)


@click.command()
@run_argument
@output.json_option
def stop(name: str, as_json: bool) -> int:
    """End a run's processes, and keep its work.

    \b
    signoff stop    # this repository's latest run
    signoff stop 3f2a
    """
    summary.show(progress.follow(_command(name, inputs.Stop()).id, tail=0), as_json)
    return 0


def _command(name: str, command: inputs.Command) -> RunView:
    try:
        return client.command(name, command)
    except SignoffError as error:
        # The hub's refusals serve the web app too, so most name no command.
        if f"run {name.lower()}" in str(error).lower() and "signoff " not in str(error):
            raise SignoffError(f"{error} {_LOOK.format(name)}") from None
        raise


def _send(name: str, command: inputs.Command, detach: bool, as_json: bool) -> int:
    run = _command(name, command)
    if detach:
        return summary.acknowledge(run, as_json, f"Follow it with: signoff watch {run.id}")
    return summary.show(progress.follow(run.id, tail=0), as_json)

"""`signoff say`, `approve`, `reject`, `stop` and `resume`."""

import click

from signoff.cli import output, progress, summary
from signoff.cli.follow import run_argument
from signoff.hub import client
from signoff.plans import inputs

detach_option = click.option("--detach", is_flag=True, help="Return at once, instead of following the run.")
request_option = click.option("--request", metavar="ID", help="Which permission request; by default the oldest.")


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("text")
@detach_option
@output.json_option
def say(name: str, text: str, detach: bool, as_json: bool) -> int:
    """Steer a live run, or follow up on a finished one."""
    return _send(name, inputs.Say(text.encode(errors="replace").decode()), detach, as_json)


@click.command()
@run_argument
@request_option
@detach_option
@output.json_option
def approve(name: str, request: str | None, detach: bool, as_json: bool) -> int:
    """Allow what the agent asks, or accept what a run waits on."""
    return _send(name, inputs.Approve(request), detach, as_json)


@click.command()
@run_argument
@click.argument("reason", default="")
@request_option
@detach_option
@output.json_option
def reject(name: str, reason: str, request: str | None, detach: bool, as_json: bool) -> int:
    """Refuse what the agent asks, or send its work back."""
    return _send(name, inputs.Reject(reason.encode(errors="replace").decode(), request), detach, as_json)


@click.command()
@run_argument
@click.option("--accept-failing", is_flag=True, help="Tests that failed before the run need not pass.")
@detach_option
@output.json_option
def resume(name: str, accept_failing: bool, detach: bool, as_json: bool) -> int:
    """Go on with a paused, stopped or failed run, in this shell's environment."""
    return _send(name, inputs.Resume(accept_failing), detach, as_json)


@click.command()
@run_argument
@output.json_option
def stop(name: str, as_json: bool) -> int:
    """End a run's processes, and keep its work."""
    summary.show(progress.follow(client.command(name, inputs.Stop()).id, tail=0), as_json)
    return 0


def _send(name: str, command: inputs.Command, detach: bool, as_json: bool) -> int:
    run = client.command(name, command)
    if detach:
        return summary.acknowledge(run, as_json, f"Follow it with: signoff watch {run.id}")
    return summary.show(progress.follow(run.id, tail=0), as_json)

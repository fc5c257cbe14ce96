"""`signoff demo`."""

import click

from signoff import demo as bundled
from signoff.agents import catalog
from signoff.cli import output, progress, run, summary


@click.command()
@run.no_sandbox_option
@output.json_option
def demo(no_sandbox: bool, as_json: bool) -> int:
    """Play the whole loop on a small project, with a scripted agent.

    \b
    signoff demo
    """
    project = bundled.make_project()
    output.line("The agent and its reviewer are scripted; no model is called. All else is real.", err=True, bold=True)
    output.line(f"The project is in {project}", err=True)
    started = run.start(project, bundled.GOAL, catalog.DEMO.name, no_sandbox, reviewers=(catalog.DEMO.name,))
    status = summary.show(progress.follow(started.id), as_json)
    if status == 0:
        output.line('\nNow in your own repository: `signoff doctor`, then `signoff run "your goal"`.', err=True)
    return status

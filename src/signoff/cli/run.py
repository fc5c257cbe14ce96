"""`signoff run`."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import click

from signoff.agents import catalog
from signoff.cli import completing, fleet, options, output, planning, progress, summary
from signoff.config import user
from signoff.errors import SignoffError
from signoff.hub import client, starting
from signoff.plans.view import RunView
from signoff.worker.offers import ANY_SANDBOX

no_sandbox_option = click.option("--no-sandbox", is_flag=True, help="Give the agent and the checks your own rights.")


@click.command()
@click.argument("goal")
@click.option(
    "--agent",
    shell_complete=completing.agents,
    help="codex, claude, kimi, dsh, opencode, gemini, or a name from config.toml.",
)
@click.option("--model", help="The agent's model.")
@click.option(
    "--plan",
    metavar="auto|FILE",
    shell_complete=completing.files,
    help="Have a planner write the steps, or take them from a file or -.",
)
@click.option("--planner", shell_complete=completing.advisers, help="An agent or a model; by default the agent.")
@click.option("--confirm-plan/--no-confirm-plan", default=None, help="Wait for you first; the default at a terminal.")
@click.option(
    "--reviewer",
    "reviewers",
    multiple=True,
    shell_complete=completing.reviewers,
    help="An agent, a model, paste, human or none. Repeat for fallbacks.",
)
@click.option("--quorum", type=options.QUORUM, default=1, help="How many independent reviewers must approve.")
@click.option(
    "--role", shell_complete=completing.roles, help="The agent's rights: builder, fixer, scout, or a role card."
)
@click.option("--team", is_flag=True, help="Let the agent lead teammates.")
@click.option("--team-quorum", type=options.QUORUM, default="all", help="How many teammates' reports make a quorum.")
@click.option("--scouts-first", is_flag=True, help="In a team, nobody writes until the scouts' quorum is met.")
@options.budget
@fleet.where_options
@click.option("--question", is_flag=True, help="GOAL asks for an answer: nothing is changed, and no check runs.")
@click.option("--iterations", type=click.IntRange(1, 10), help="How many versions to make.")
@click.option("--final-acceptance", metavar="TEXT", help="What you will look for at the end.")
@click.option("--auto-decision", is_flag=True, help="Go on to the next version without asking.")
@click.option("--pr", "pull_request", is_flag=True, help="Push the branch and open a pull request, through gh.")
@click.option("--accept-failing", is_flag=True, help="Tests that fail already need not pass.")
@click.option(
    "--known-failure", "known_failures", multiple=True, metavar="TEST", help="This test or check need not pass."
)
@click.option("--detach", is_flag=True, help="Return once the run has started.")
@no_sandbox_option
@output.json_option
def run(
    goal: str,
    plan: str | None,
    confirm_plan: bool | None,
    iterations: int | None,
    final_acceptance: str | None,
    auto_decision: bool,
    detach: bool,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Have an agent reach GOAL in an isolated copy, and prove it.

    \b
    signoff run "fix the rounding bug"
    signoff run "add CSV export" --plan auto --reviewer codex --pr
    """
    given = planning.read(plan) if plan not in (None, "auto") else None
    versions = starting.iterating(goal, given, iterations, final_acceptance, auto_decision)
    auto_decision = versions["auto_decision"]
    if confirm_plan is None:
        confirm_plan = output.is_interactive() and not detach and not auto_decision
    started = start(
        Path.cwd(),
        goal,
        steps=given.steps if given else None,
        auto_plan=plan == "auto",
        confirm_plan=confirm_plan,
        **versions,
        **chosen,
    )
    if started.iterations > 1:
        between = "without asking between them" if auto_decision else "waiting for you after each"
        output.line(f"Making {started.iterations} versions, {between}. Final acceptance is yours.", err=True)
    if detach:
        return summary.acknowledge(started, as_json, f"Follow it with: signoff watch {started.id}")
    return summary.show(progress.follow(started.id), as_json)


def start(folder: Path, goal: str, agent: str | None, no_sandbox: bool, **fields: Any) -> RunView:
    """`fields` are those of `Spec`."""
    spec, chosen, aim = starting.prepare(
        folder, os.environ, goal, agent, no_sandbox, _choose, fleet.settle_tie, **fields
    )
    elsewhere, backend = spec.sandbox == ANY_SANDBOX, spec.sandbox
    started = client.start(spec)
    place = "with no sandbox" if no_sandbox else "in its machine's sandbox" if elsewhere else f"in {backend}"
    output.line(f"Run {started.id}: {chosen.title}, {place}" + f", on {aim.name}" * (not aim.checkout), err=True)
    return started


def _choose(name: str | None, settings: user.Settings, env: starting.Env) -> catalog.Agent:
    try:
        return catalog.choose(name, settings, env)
    except SignoffError:
        wanted = name or settings.agent
        for agent in catalog.lacking_adapter(settings, env) if output.is_interactive() else ():
            offer = f"{agent.title} needs its ACP adapter. Run `{agent.install}` now?"
            if wanted in (None, agent.name) and click.confirm(offer, err=True):
                subprocess.run(shlex.split(agent.install), stdout=2)
                return catalog.choose(agent.name, settings, env)
        raise
